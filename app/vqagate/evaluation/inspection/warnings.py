"""What in a data set would make its figures too good, or teach a model something false."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from vqagate.data.datasets import Dataset, Example
from vqagate.data.datasets.boxes.box import EDGE_SLACK, Boxes, could_be_corners
from vqagate.data.datasets.images import content_digest, is_embedded, stored_size
from vqagate.scoring.tokens import words

_NAMED = 5
# Of sound boxes, up to a third could also be read as corners. So many in a row do not by chance.
_ENOUGH_BOXES = 20


def warnings_on(dataset: Dataset) -> list[str]:
    return [*_on_sharing(dataset.examples), *_on_rows(dataset.examples), *_on_boxes(dataset.boxes)]


def _on_sharing(examples: Sequence[Example]) -> Iterator[str]:
    original = _originals(dict.fromkeys(each.image for each in examples))
    splits_of_frame, splits_of_case, cases_of_frame = (
        defaultdict[str | None, set[str | None]](set) for _ in range(3)
    )
    for each in examples:
        splits_of_frame[str(original[each.image])].add(each.split)
        splits_of_case[each.case and each.case.casefold()].add(each.split)
        cases_of_frame[str(original[each.image])].add(each.case and each.case.casefold())
    for what, found in [
        ("Frames are shared between splits, so figures on them will be too good", splits_of_frame),
        ("Cases are shared between splits, so figures on them will be too good", splits_of_case),
        ("Frames are shared between cases, which are then not independent", cases_of_frame),
    ]:
        if shared := [name for name, among in found.items() if name and len(among - {None}) > 1]:
            yield f"{what}: {_listed(shared)}."


def _originals(frames: Collection[Path]) -> dict[Path, Path]:
    """Each frame, with the first that has the same bytes. Only files of equal size need reading."""
    sizes = {frame: stored_size(frame) for frame in frames}
    alike, any_embedded = Counter(sizes.values()), any(map(is_embedded, frames))
    first: dict[str, Path] = {}
    return {
        frame: first.setdefault(content_digest(frame), frame) if any_embedded or alike[size] > 1 else frame
        for frame, size in sizes.items()
    }


def _on_rows(examples: Sequence[Example]) -> Iterator[str]:
    if without := sum(each.case is None for each in examples):
        yield (
            f"{without} of {len(examples)} rows name no case, and one operation's frames are alike. "
            "Give each row a `case`, or use --case-pattern."
        )
    first: dict[tuple[Path, str], str] = {}
    differing = [
        str(each.place)
        for each in examples
        if (earlier := first.setdefault((each.image, each.question), each.reference)) != each.reference
        and words(earlier) != words(each.reference)
    ]
    if differing:
        yield f"Rows contradict an earlier row with the same frame and question: {_listed(differing)}."


def _on_boxes(boxes: Boxes) -> Iterator[str]:
    every = [box.box_xywh for own in boxes.values() for box in own]
    if len(every) >= _ENOUGH_BOXES and all(map(could_be_corners, every)):
        yield "Every box could be two corners instead of a corner and a size. Look at them with --draw."
    if past := sum(min(x, y, 1 - x - width, 1 - y - height) < -EDGE_SLACK for x, y, width, height in every):
        yield f"{past} of {len(every)} boxes reach well past the frame's edge. Look at them with --draw."
    if numbers := sorted({box.name for own in boxes.values() for box in own if box.name.isdecimal()}):
        yield f"Classes have numbers for names, and questions will call them so: {_listed(numbers)}."


def _listed(names: Sequence[str]) -> str:
    return "; ".join(names[:_NAMED]) + (f"; and {len(names) - _NAMED} more" if len(names) > _NAMED else "")
