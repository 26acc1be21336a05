"""All that `compact` finds in a frame, whatever was asked."""

from collections.abc import Iterator

from torch import Tensor

from vqagate.core.generation import Detection
from vqagate.core.repertoire import Repertoire
from vqagate.models.tuned.compact import Findings
from vqagate.models.tuned.reading import region_of

_UNDECIDED = 0.5
# A second spot with this share of the hottest one's heat is another of the same thing.
_SECOND_SPOT, _MOST_SPOTS = 0.7, 2
_LEAST_TO_PLACE = 0.05  # below this chance a heat map is only noise


def detections(
    found: Findings, repertoire: Repertoire, grid: tuple[int, int], distance: float
) -> Iterator[Detection]:
    """`found` is of one frame, and `distance` is that frame's from the range."""
    for name in repertoire.detectable:
        at, usual = repertoire.things.index(name), repertoire.usual.get(name)
        chance = float(found.presence[0, at].sigmoid()) if name in repertoire.told_apart else 1.0
        if usual and not usual.strength(float(found.contrast[0, at]), distance) >= usual.least_strength:
            chance = min(chance, _UNDECIDED)
        is_placed = name in repertoire.located and chance >= _LEAST_TO_PLACE
        centres = _centres(found.heat[0, :, at].unflatten(0, grid)) if is_placed else []
        yield Detection(name=name, chance=round(chance, 4), centres=centres)


def _centres(heat: Tensor) -> list[tuple[float, float]]:
    """`heat` is [rows, columns], in logits. The first is that of the region which an answer would show."""
    rows, columns = heat.shape
    remaining, centres = heat.float().clone(), list[tuple[float, float]]()
    least = _SECOND_SPOT * heat.float().max().sigmoid()
    while len(centres) < _MOST_SPOTS and remaining.max().sigmoid() >= least:
        x, y, width, height = region_of("", remaining).box_xywh
        centres.append((round(x + width / 2, 3), round(y + height / 2, 3)))
        remaining[_around(y, height, rows), _around(x, width, columns)] = float(heat.min())
    return centres


def _around(start: float, size: float, patches: int) -> slice:
    """With a patch to spare on each side, so that a spot's own rim is not taken for another."""
    return slice(max(0, int(start * patches) - 1), int((start + size) * patches) + 2)
