"""The run format (docs/reference/formats.md), with the field names of the QA-SNNE authors' code."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, Field

from vqagate.core.backbone import Unfamiliar
from vqagate.core.configuration import Configuration
from vqagate.core.decision import Answerer
from vqagate.core.errors import DataError
from vqagate.core.evidence import Evidence, PerturbedAnswer
from vqagate.core.generation import Generation
from vqagate.core.view import View
from vqagate.data.fields import Place, Seconds, Text, validated
from vqagate.data.tables import read_records
from vqagate.data.tables.cells import unpacked
from vqagate.language.taught import MAX_PARTS

FORMAT_VERSION = 1
MAX_RUN_SAMPLES = 1000
MAX_RUN_TEXT_CHARS = 20_000
_COLUMNS = {name: [name] for name in ("question", "most_likely_answer", "generated_answers")}
# In a run that was saved as a table, the cells of these hold JSON.
_NOT_TEXT = (
    "format_version",
    "generated_answers",
    "perturbed_answers",
    "unfamiliar",
    "extras",
    "sight",
    "parts",
    "configuration",
)

_Bounded = Annotated[Text, Field(max_length=MAX_RUN_TEXT_CHARS)]
_Sample = Annotated[_Bounded, BeforeValidator(lambda text: "" if text is None else text)]


class RunRow(BaseModel):
    """Every row carries the version and the configuration, so that no copy or slice of a run loses them."""

    format_version: int = FORMAT_VERSION
    row: int | None = None  # the example's position in its data set
    question: _Bounded
    original_question: _Bounded | None = None
    reference: _Bounded = ""
    key: _Bounded | None = None
    type: Text | None = None
    case: Text | None = None
    time: Seconds = None
    view: View | None = None  # what a live session would have made of its frame, at that place in its case
    image_path: Text | None = None
    answered_by: Answerer | None = None  # only from a gate with a specialist
    correct: bool | None = None
    most_likely_answer: _Bounded = ""
    cut_off: bool = False
    generated_answers: list[_Sample] = Field([], max_length=MAX_RUN_SAMPLES)
    samples_requested: int | None = None
    perturbed_answers: list[PerturbedAnswer] | None = Field(None, max_length=MAX_RUN_SAMPLES)
    unfamiliar: list[Unfamiliar] | None = None
    extras: dict[str, Any] | None = None
    sight: Generation | None = None
    understood_as: _Bounded | None = None
    parts: list["RunRow"] | None = Field(None, max_length=MAX_PARTS)
    seen_in_training: bool | None = None
    error: Text | None = None
    configuration: Configuration | None = None
    # Of a row that was exported from the audit trail.
    decision_id: Text | None = None
    frame_sha256: Text | None = None
    reviewed_share: float | None = Field(None, ge=0, le=1)
    review_chance: float | None = Field(None, ge=1e-9, le=1)  # from the queue of store format 4
    # Every row of an operation of which a sample is reviewed has one: see `calibration/sample.py`.
    review_lot: float | None = Field(None, ge=0, le=1)
    # Why it counts as wrong, though no reviewer's verdict says so.
    review_doubt: Literal["unsure", "disputed", "skipped", "waiting"] | None = None

    @property
    def is_hand_picked(self) -> bool:
        """A reviewer chose it among others that were left."""
        return self.review_chance is None and self.review_lot is None and self.reviewed_share not in {None, 1}

    @property
    def is_partial(self) -> bool:
        return any(each.sight and each.sight.part_of for each in self.parts or [self])

    @property
    def evidence(self) -> Evidence:
        return Evidence.decode(self.model_dump())


def read_run(path: Path) -> Iterator[tuple[Place, RunRow]]:
    """One row at a time, so that memory does not grow with the samples."""
    for place, fields in read_records(path, _COLUMNS):
        yield place, _run_row(unpacked(fields, _NOT_TEXT, place), place)


def _run_row(fields: dict[str, Any], place: Place) -> RunRow:
    version = fields.get("format_version")
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise DataError(
            f"{place}: run format {version} is newer than this vqagate reads ({FORMAT_VERSION}). Upgrade it."
        )
    # Either may be empty, as when the model failed. A file without them is not a run at all.
    for name in ("most_likely_answer", "generated_answers"):
        if name not in fields and not fields.get("error"):
            raise DataError(f"{place}: {name}: missing. `vqagate generate` makes a run from a data set.")
    row = validated(RunRow, fields, place)
    if not row.reference and row.correct is None:  # a reviewer's verdict needs none
        raise DataError(f"{place}: reference: missing or empty.")
    return row
