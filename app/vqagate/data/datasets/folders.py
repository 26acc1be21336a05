"""The EndoVis18-VQA and open-ended PitVQA folder layouts."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from vqagate.core.errors import DataError
from vqagate.core.tables import Place, read_lines
from vqagate.data.datasets.example import Example


class Split(StrEnum):
    VALIDATION = "validation"
    TRAIN = "train"
    ALL = "all"


@dataclass(frozen=True)
class _Layout:
    text_file: str  # a pattern for paths under the root
    images: tuple[str, ...]  # where that file's frame may lie, without its suffix
    validation: frozenset[int]


_PITVQA_VALIDATION = frozenset({2, 6, 12, 13, 24})
_VIDEO = r"(?P<case>video_(?P<number>\d+))"
_LAYOUTS = (
    _Layout(
        r"(?P<case>seq_(?P<number>\d+))/vqa/(?P<variant>[^/]+)/(?P<frame>[^./][^/]*)_QA\.txt",
        ("{case}/left_frames/{frame}", "{case}/left_fr/{frame}"),
        frozenset({1, 5, 16}),
    ),
    _Layout(rf"{_VIDEO}/qa/(?P<variant>)(?P<frame>[^./][^/]*)\.txt", ("{case}/{frame}",), _PITVQA_VALIDATION),
    _Layout(
        rf"QA/(?P<variant>[^/]+)/{_VIDEO}/(?P<frame>[^./][^/]*)\.txt",
        ("images/{case}/{frame}",),
        _PITVQA_VALIDATION,
    ),
)
_DEFAULT_VARIANT = "sentence"
_IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg")
_BOX = re.compile(r"[-\d.,\s]*")
# These sets give no question types. The first pattern that is found names one.
_TYPES = {
    "location": r"\bwhere\b|\bposition\b",
    "count": r"\bhow many\b",
    "action": r"\bstate\b",
    "tools": r"\btools?\b|\binstruments?\b",
    "organ": r"\borgan\b",
    "phase": r"\bphase\b",
    "step": r"\bstep\b",
}


def read_folder(root: Path, split: Split, variant: str | None) -> list[Example]:
    layout, files = _find_layout(root)
    chosen = _choose_variant(root, {file["variant"] for file in files}, variant)
    files = [
        file
        for file in files
        if file["variant"] == chosen
        and split
        in {Split.ALL, Split.VALIDATION if int(file["number"]) in layout.validation else Split.TRAIN}
    ]
    if not files:
        raise DataError(
            f"{root} holds nothing of the {split} split. The validation cases are "
            f"{', '.join(map(str, sorted(layout.validation)))}; --split all reads every case."
        )
    examples: list[Example] = []
    for file in sorted(files, key=lambda file: (int(file["number"]), file["frame"])):
        image = _frame_path(root.absolute(), layout, file)
        for place, question, answer in _read_pairs(root / file.string):
            kind = next((name for name, cue in _TYPES.items() if re.search(cue, question.lower())), "other")
            examples.append(Example(len(examples), place, image, question, answer, None, kind, file["case"]))
    return examples


def published_validation(root: Path) -> list[str]:
    """The cases of the set's own validation split that this copy holds."""
    layout, files = _find_layout(root)
    return sorted({file["case"] for file in files if int(file["number"]) in layout.validation})


def _find_layout(root: Path) -> tuple[_Layout, list[re.Match[str]]]:
    # Fixed depths, because rglob does not follow the links that data folders often are.
    paths = [path.relative_to(root).as_posix() for depth in (2, 3) for path in root.glob("*/" * depth + "*")]
    for layout in _LAYOUTS:
        if files := [match for path in paths if (match := re.fullmatch(layout.text_file, path, re.I))]:
            return layout, files
    raise DataError(
        f"{root} is neither an EndoVis18-VQA folder (seq_1/vqa/Sentence/frame000_QA.txt) nor a PitVQA one "
        "(video_02/qa/03436.txt, or QA/<variant>/video_02/03436.txt). For a table, name the file itself."
    )


def _choose_variant(root: Path, found: set[str], wanted: str | None) -> str:
    if wanted is None and len(found) == 1:
        return next(iter(found))
    for name in sorted(found):
        if name.lower() == (wanted or _DEFAULT_VARIANT).lower():
            return name
    if found == {""}:
        raise DataError(f"{root} has no variants. Leave --variant out.")
    raise DataError(f"{root} holds the variants {', '.join(sorted(found))}. Name one with --variant.")


def _frame_path(root: Path, layout: _Layout, file: re.Match[str]) -> Path:
    stems = [image.format(**file.groupdict()) for image in layout.images]
    paths = [root / (stem + suffix) for suffix in _IMAGE_SUFFIXES for stem in stems]
    return next((path for path in paths if path.is_file()), paths[0])


def _read_pairs(path: Path) -> Iterator[tuple[Place, str, str]]:
    for number, line in enumerate(read_lines(path), 1):
        if line.strip():
            place = Place(path, number)
            question, answer, box = (part.strip() for part in [*line.split("|", 2), "", ""][:3])
            if not answer or not _BOX.fullmatch(box):
                raise DataError(f"{place}: expected question|answer, with or without |x1,y1,x2,y2.")
            yield place, question, answer
