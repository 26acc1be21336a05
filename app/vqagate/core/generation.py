"""What a backbone shows of itself beside its words: its odds, what it finds in the frame, and where."""

from pydantic import BaseModel, ConfigDict, Field, field_validator

from vqagate.core.decision import Region, Share
from vqagate.core.selector import Selector
from vqagate.core.view import NoView

# What a signal may need of it.
TOKENS, PREMISES, REGIONS = "sight.tokens", "sight.premises", "sight.regions"
SELF_CHECK, BLIND_ANSWERS, SELECTOR = "sight.self_check", "sight.blind_answers", "sight.selector"
MIRRORED, SIGHTING = "sight.mirrored_answer", "sight.sighting"
# Any backbone gives these, when it is asked.
BY_ASKING = frozenset({PREMISES, SELF_CHECK, BLIND_ANSWERS, MIRRORED})
SIGHT = BY_ASKING | {TOKENS, REGIONS, SELECTOR, SIGHTING}
_NEGLIGIBLE = 0.001


class _Record(BaseModel):
    # A misspelt key would lose its veto.
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, extra="forbid")


class Token(_Record):
    """A piece of the reply, with the model's own odds: before temperature, top-k and top-p."""

    text: str
    logprob: float
    entropy: float | None = None  # of all that could have stood in its place, in nats
    alternatives: dict[str, Share] | None = None  # the likeliest of those, with their chances

    @field_validator("alternatives")
    @classmethod
    def _without_the_negligible(cls, chances: dict[str, float] | None) -> dict[str, float] | None:
        """Every decision stores them."""
        return chances and {text: round(it, 5) for text, it in chances.items() if it >= _NEGLIGIBLE}


class Premise(_Record):
    """A thing that the question takes for granted, and the chance that the frame shows it."""

    subject: str
    chance: Share | None = None  # None if the backbone was asked, and its reply did not tell


class Detection(_Record):
    name: str
    chance: Share  # that the frame shows it
    centres: list[tuple[Share, Share]] = []  # x and y of each one found, if its boxes were learnt


class Sighting(_Record):
    """What the specialist makes of the frame that a general model was asked about."""

    no_view: NoView | None = None
    is_familiar: bool = False
    things: list[Detection] = []
    names: dict[str, list[str]] = {}  # the operator's own for some of them


class Generation(_Record):
    """A part is None where the backbone cannot give it, or was not asked to. It is stored as `sight`."""

    tokens: list[Token] | None = Field(None, min_length=1)
    premises: list[Premise] | None = None
    regions: list[Region] | None = None  # what the reply rests on, the likeliest first
    self_check: Share | None = None  # the chance that the model calls its own reply right
    blind_answers: list[str] | None = Field(None, min_length=1)  # to the same question on a blank frame
    mirrored_answer: str | None = None  # to the same question on the mirrored frame; empty if that failed
    sighting: Sighting | None = None  # only in a gate with a specialist
    lacks_odds: bool | None = None  # the backbone gives them as a rule, but not with this reply
    selector: Selector | None = None  # the one that came with the backbone
    is_tentative: bool | None = None  # the frame speaks too little for the reply, so no policy may serve it
    part_of: str | None = None  # the likeliest whole answer, if the reply is only the sure part of it

    @property
    def holds(self) -> frozenset[str]:
        return frozenset(f"sight.{name}" for name, value in self if value is not None)
