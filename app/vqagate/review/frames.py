"""Kept frames as files beside an export, and the names under which a backbone remembers them."""

import unicodedata
from collections.abc import Collection
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from vqagate.core.files import new_folder, write_file
from vqagate.store import AuditTrail, Entry, Stored

DATASET_FRAMES = "frames"


def frame_name(entry: Entry) -> str | None:
    """By its content, so that the questions on one frame share a file, and no name tells of a patient."""
    index = f"-{entry.frame_index}" if entry.frame_index else ""
    return entry.frame_sha256 and f"{entry.frame_sha256}{index}.jpg"


def day_of(entry: Entry) -> str:
    return f"{entry.time:%Y-%m-%d}"


def noting_training(entry: Entry, seen_cases: Collection[str]) -> Entry:
    """Only the backbone knows its cases, and it may be long gone when the decision is exported."""
    case = (entry.case or day_of(entry)).casefold()
    # A data set's folders may have their names decomposed, as on macOS.
    names = [case, unicodedata.normalize("NFD", case), f"{DATASET_FRAMES}/{frame_name(entry)}"]
    if entry.evidence is None or entry.frame_sha256 is None or not any(it in seen_cases for it in names):
        return entry
    return entry.model_copy(update={"evidence": entry.evidence | {"seen_in_training": True}})


class FrameFolder:
    def __init__(self, trail: AuditTrail, path: Path) -> None:
        self._trail, self.path = trail, path
        self.names: set[str] = set()
        self.is_made = False

    def made(self) -> AbstractContextManager[None]:
        self.is_made = True
        # An earlier export may have left it. Its files are named by their content, so the two can share it.
        return nullcontext() if self.path.is_dir() else new_folder(self.path)

    def add(self, stored: Stored) -> str | None:
        """Its path from the folder above. None if the frame was never kept, or has been deleted."""
        if (name := frame_name(stored)) is None:
            return None
        if name not in self.names:
            if (jpeg := self._trail.frame(stored.id)) is None:
                return None
            write_file(self.path / name, jpeg)
            self.names.add(name)
        return f"{self.path.name}/{name}"

    def keep_only(self, images: Collection[str]) -> None:
        for name in self.names - {Path(image).name for image in images}:
            (self.path / name).unlink()
            self.names.remove(name)
