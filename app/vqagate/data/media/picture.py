"""What one frame shows, from a few milliseconds of arithmetic. docs/guides/live.md gives its limits."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL.Image import Image, Resampling
from scipy import ndimage

from vqagate.core.view import NoView

_PIXELS = 320 * 180
_BLACK, _DIM = 20, 40  # of a pixel's brightest channel
_Plane = NDArray[np.float32]
_Mask = NDArray[np.bool_]


CAUSES = {
    NoView.DARK: "the picture is black or too dark",
    NoView.SMOKE: "smoke, fog or glare hides the view",
    NoView.NO_TISSUE: "the camera seems to be inside the trocar or outside the body",
    NoView.BLURRED: "the picture is blurred",
    NoView.FROZEN: "the picture is frozen, or has not moved yet",
}


@dataclass(frozen=True)
class Picture:
    fault: NoView | None
    is_surely_inside: bool = False  # a stricter test than that for answering, because faces are reddish too


def reduced(frame: Image) -> Image:
    """At one size, so that a camera's resolution does not move any measure."""
    scale = min(1.0, math.sqrt(_PIXELS / (frame.width * frame.height)))
    size = max(8, round(scale * frame.width)), max(8, round(scale * frame.height))
    return frame.resize(size, Resampling.BOX)


def examine(small: Image, expects_tissue: bool) -> Picture:
    red, green, blue = (np.asarray(band, dtype=np.float32) for band in small.split())
    top, low = np.maximum(np.maximum(red, green), blue), np.minimum(np.minimum(red, green), blue)
    field = _field_of_view(top > _BLACK)
    visible = field & (top > _DIM)
    if visible.mean() < 0.05 or (expects_tissue and visible.sum() < 0.5 * field.sum()):
        return Picture(NoView.DARK)
    if not expects_tissue:
        return Picture(None)
    # In clear air some patch of the view is dark in some channel. A veil lifts them all.
    if np.percentile(low[field], 10) > 0.45 * np.percentile(top[field], 90):
        return Picture(NoView.SMOKE)
    coloured = top - low > 0.25 * top
    warm = coloured & (red == top)
    # Blood makes tissue crimson, where skin, wood and walls are orange. Drapes are blue or green.
    crimson, cold = warm & (green - blue < 0.15 * (red - low)), coloured & (red < 0.9 * top)
    warm_share, crimson_share, cold_share = (each[visible].mean() for each in (warm, crimson, cold))
    if warm_share < 0.4 or crimson_share < 0.13 or cold_share > 0.1:
        return Picture(NoView.NO_TISSUE)
    if _is_blurred(0.3 * red + 0.59 * green + 0.11 * blue, field):
        return Picture(NoView.BLURRED)
    return Picture(None, bool(warm_share > 0.6 and crimson_share > 0.3 and cold_share < 0.03))


def _field_of_view(lit: _Mask) -> _Mask:
    """Inside the optic's black border, and clear of its edge, which is sharp however blurred the view."""
    inside = np.ones_like(lit)
    for axis in (0, 1):
        backwards = np.flip(np.maximum.accumulate(np.flip(lit, axis), axis), axis)
        inside &= np.maximum.accumulate(lit, axis) & backwards
    eroded: _Mask = ndimage.minimum_filter(inside, 9, mode="constant", cval=1)
    return eroded


def _is_blurred(light: _Plane, field: _Mask) -> bool:
    """Blurring it again hardly changes it. Each direction is tried, since a quick move smears only one."""
    core = ndimage.minimum_filter(field, 5, mode="constant")
    for axis in (0, 1):
        sharp, soft = (
            np.square(np.diff(each, axis=axis, append=np.float32(0))[core]).sum()
            for each in (light, ndimage.uniform_filter1d(light, 7, axis))
        )
        if sharp <= 1.45**2 * soft:
            return True
    # Noise or a caption is sharp too, but leaves most of the view without detail.
    detail = np.abs(light - ndimage.uniform_filter(light, 5))[field]
    return bool(np.percentile(detail, 95) < 0.05 * light[field].mean())
