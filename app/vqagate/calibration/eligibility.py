"""Which rows of a run a bound may rest on. Any other would make it false."""

from collections import Counter
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from vqagate.core.decision import Answerer
from vqagate.core.errors import DataError
from vqagate.data.runs.rows import RunRow, read_run

_TRAINED_ON = "come from cases that the backbone was trained or validated on"
_HAND_PICKED = "were marked outside the review queue, so they are no fair sample"
_REPEATED = "repeat a decision that the run already holds"
_OF_THE_OTHER_MODEL = "were answered by the gate's other model, which this promise does not cover"
_WEIGHTED = (
    "is a sample with a `review_chance` below 1. Such a sample can miss an operation's served answers, which "
    "makes either promise false. Review the rest of the queue, or every decision, and export again."
)
_CURES = {
    _OF_THE_OTHER_MODEL: "--answered-by chooses the model.",
    _TRAINED_ON: "Record a run on cases that it has never seen.",
    _HAND_PICKED: "Review the decisions that the queue draws, or all of them, and export without a filter.",
}


@dataclass(frozen=True)
class EligibleRows:
    """It reads the run again for each pass, so that memory does not grow with the samples."""

    path: Path
    kept: frozenset[int]  # positions in the run
    left_out: Counter[str]  # by cause

    @classmethod
    def of(cls, path: Path, answerer: Answerer | None = None) -> Self:
        """It raises if no row is left. Of a gate with two models, it takes the specialist's by default."""
        answerers = {row.answered_by or "backbone" for _, row in read_run(path)}
        answerer = answerer or max(answerers, key=lambda it: it == "specialist", default="backbone")
        # One frame of a case in the training is enough, because its other frames are alike.
        trained_on = {row.case.casefold() for _, row in read_run(path) if row.seen_in_training and row.case}
        copies: dict[Hashable, list[tuple[bool, bool, bool, int]]] = {}
        left_out = Counter[str]()
        for position, (_, row) in enumerate(read_run(path)):
            if (row.answered_by or "backbone") != answerer:
                left_out[_OF_THE_OTHER_MODEL] += 1
            elif row.seen_in_training or (row.case and row.case.casefold() in trained_on):
                left_out[_TRAINED_ON] += 1
            elif (row.review_chance or 1) < 1:
                raise DataError(f"{path} {_WEIGHTED}")
            elif row.is_hand_picked:
                left_out[_HAND_PICKED] += 1
            else:
                # Of copies that differ, one that has been reviewed counts, and then the less favourable mark.
                is_reviewed = row.review_doubt != "waiting"
                preference = is_reviewed, row.correct is False, row.review_lot is not None, position
                copies.setdefault(_identity(row) or position, []).append(preference)
        if repeats := sum(len(each) - 1 for each in copies.values()):
            left_out[_REPEATED] = repeats
        rows = cls(path, frozenset(max(each)[-1] for each in copies.values()), left_out)
        if left_out and not rows.kept:
            cures = (_CURES[cause] for cause in left_out)
            raise DataError(" ".join([f"No row of {path} can support a bound.", *rows.notes, *cures]))
        return rows

    @property
    def notes(self) -> list[str]:
        return [f"{count} rows are left out, because they {cause}." for cause, count in self.left_out.items()]

    def __iter__(self) -> Iterator[RunRow]:
        return (row for position, (_, row) in enumerate(read_run(self.path)) if position in self.kept)


def _identity(row: RunRow) -> Hashable | None:
    """What tells a copy of this row from another row. None for texts alone, which may rightly be equal."""
    if row.decision_id:
        return row.decision_id
    if row.row is not None and (dataset := (row.configuration or {}).get("dataset")):
        return str(dataset), row.row, row.question
    if frame := row.frame_sha256 or row.image_path:
        return frame, row.case and row.case.casefold(), row.time, row.question
    return None
