"""One labelled question, and the checks that come before any model loads."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from vqagate.core.errors import DataError, InputError
from vqagate.core.question import checked_question
from vqagate.core.tables import Place
from vqagate.data.media import open_frame

_FAULTS_SHOWN = 10


@dataclass(frozen=True, slots=True)
class Example:
    number: int  # its position in the data set, from 0
    place: Place
    image: Path
    question: str
    reference: str
    key: str | None = None
    type: str | None = None
    case: str | None = None
    original_question: str | None = None  # set when `question` is a paraphrase
    is_made: bool = False  # by `finetune`, from the labels
    time: float | None = None  # of its frame in its case's video, in seconds

    def __post_init__(self) -> None:
        try:
            checked_question(self.question)
        except InputError as error:
            raise DataError(f"{self.place}: {error}") from None

    @property
    def group(self) -> str:
        """Its case, or else a name for its frame: what a split must keep together."""
        return self.case or "/".join(self.image.parts[-2:])

    @property
    def has_image(self) -> bool:
        return os.path.isfile(self.image)  # noqa: PTH113 (Path.is_file raises on a name that is too long)


def check_frames(examples: Iterable[Example]) -> None:
    """Decodes each frame once, so that a damaged one does not turn up hours into a run."""
    faults, seen = [], set()
    for example in examples:
        if example.image not in seen:
            seen.add(example.image)
            try:
                open_frame(example.image)
            except InputError as error:
                faults.append(f"{example.place}: {example.image}: {error}")
    refuse_faults(faults)


def refuse_faults(faults: list[str]) -> None:
    if faults:
        more = [f"And {len(faults) - _FAULTS_SHOWN} more."] if len(faults) > _FAULTS_SHOWN else []
        raise DataError("\n".join(faults[:_FAULTS_SHOWN] + more))
