"""What is known of one row of a run, once it is labelled and each method has decided on it."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from vqagate.labels import Label


class AtBeta(NamedTuple):
    rank: float
    effective_samples: float


@dataclass(frozen=True, slots=True)
class MethodDecision:
    """One method's decision. The answer is served when there is no reason to abstain."""

    reasons: tuple[str, ...]
    score: float | None = None
    threshold: float | None = None
    # The score on the 20-sample scale, so that other sample counts compare. Unscored rows come last.
    rank: float = math.inf
    failures: tuple[str, ...] = ()  # each names a signal and what went wrong
    probability: float | None = None  # that the answer is right
    sweep: tuple[AtBeta, ...] = ()  # of QA-SNNE, for each beta of the study


@dataclass(frozen=True, slots=True)
class RowResult:
    line: int
    question: str
    original_question: str  # in the data set's own wording
    template: str  # the words of that
    answer: str
    reference: str
    key: str
    type: str | None
    case: str | None
    image: Path | None
    image_as_written: str | None
    frame_sha256: str | None
    place_in_dataset: tuple[str, int] | None  # the data set's digest, and the row's position in it
    error: str | None
    decision_id: str | None
    doubt: str | None  # why a row of the review queue has no verdict
    mark: bool | None  # a person's verdict: the row's own `correct` field
    right_by: dict[Label, bool]  # empty without a reference, or with a doubt
    label: Label  # the one that judges it, if it has no mark
    true_answer: str | None  # the gist of the key. Unknown for a wrong answer that nobody corrected
    rouge_l: float
    meteor: float
    bleu_counts: tuple[int, ...]
    outcomes: dict[str, MethodDecision]
    measures_utility: bool = True
    is_partial: bool = False  # its answer is only the sure part of what was asked
    answered_by: str | None = None  # only from a gate with two models

    @property
    def reviewed(self) -> bool:
        return self.mark is not None

    @property
    def right(self) -> bool:
        return self.right_by[self.label] if self.mark is None else self.mark
