"""The fields of a timeline's line that are drawn and summed up."""

from pydantic import BaseModel, ConfigDict, Field

from vqagate.core.decision import Answerer, Certificate, Reason
from vqagate.language.claims import Claim

NO_FRAMES = "No frames"
_WITHHELD = {
    Reason.NO_VIEW: "No view",
    Reason.STALLED: NO_FRAMES,
    Reason.UNCLEAR_QUESTION: "Unclear question",
    Reason.GATE_FAILED: "The gate failed",
}


class Line(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    part: int = Field(1, ge=1)
    watch: str
    question: str
    time: float
    age_ms: float = 0.0
    expires_ms: float = 0.0
    answer: str | None = None
    answered_by: Answerer = "backbone"
    claims: list[Claim] = []
    reasons: list[str]
    probability_correct: float | None = None
    certificate: Certificate | None = None

    @property
    def life(self) -> float:
        """For how many seconds after its frame it could be shown."""
        return (self.age_ms + self.expires_ms) / 1000

    @property
    def words(self) -> str:
        """The answer's values, which do not change with its wording; or why there is none."""
        if self.answer is None:
            return next((words for it, words in _WITHHELD.items() if it in self.reasons), "Withheld")
        return "; ".join(map(str, self.claims)) or self.answer
