"""One row of a run under both labels."""

from dataclasses import dataclass
from typing import Literal

from vqagate.evaluation.labels.clinical import is_clinically_right
from vqagate.evaluation.labels.keys import derive_key
from vqagate.evaluation.runs.rows import RunRow
from vqagate.language.vocabulary import Vocabulary
from vqagate.scoring import rouge_l

Label = Literal["rouge", "clinical"]
# The paper's label: an answer is wrong when its ROUGE-L F1 with the reference is below this.
ROUGE_FLOOR = 0.5


@dataclass(frozen=True)
class Judgement:
    answer: str
    key: str
    rouge_l: float
    right_by: dict[Label, bool]
    reviewed_as: bool | None

    def right(self, label: Label) -> bool:
        return self.right_by[label] if self.reviewed_as is None else self.reviewed_as


def judge(row: RunRow, vocabulary: Vocabulary) -> Judgement:
    answer = "" if row.error else row.most_likely_answer
    # The reference answers the data set's own wording, so that is what the key is told apart from.
    question = row.original_question or row.question
    key = row.key or derive_key(question, row.reference, vocabulary)
    overlap = rouge_l(answer, row.reference)
    right_by: dict[Label, bool] = {
        "rouge": overlap >= ROUGE_FLOOR,
        "clinical": is_clinically_right(question, answer, key, vocabulary),
    }
    return Judgement(answer, key, overlap, right_by, row.correct)
