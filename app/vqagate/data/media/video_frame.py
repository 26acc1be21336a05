"""A decoded frame of a video, and its picture as a player would show it."""

import struct
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from PIL import Image

from vqagate.data.media.hdr import needs_mapping, to_standard_range

LONGEST_SIDE = 1920


@dataclass(frozen=True)
class VideoFrame:
    time: float  # in seconds from the first frame
    _decoded: Any
    _pixel_shape: Fraction

    def image(self) -> Image.Image:
        frame = self._decoded
        width, height = frame.width * self._pixel_shape, frame.height
        scale = min(1, LONGEST_SIDE / max(width, height))
        size = max(1, round(scale * width)), max(1, round(scale * height))
        if frame.interlaced_frame:
            # The two fields show two moments. One alone has no combs on what moves.
            image = Image.fromarray(_pixels(frame)[::2]).resize(size, Image.Resampling.BILINEAR)
        else:
            image = Image.fromarray(_pixels(frame, width=size[0], height=size[1], interpolation="AREA"))
        return _as_displayed(image, frame.side_data.get("DISPLAYMATRIX"))


def _pixels(frame: Any, **scaling: Any) -> Any:
    if needs_mapping(*(colours := (frame.color_trc, frame.color_primaries))):
        return to_standard_range(frame.to_ndarray(format="rgb48le", **scaling), *colours)
    return frame.to_ndarray(format="rgb24", **scaling)


def _as_displayed(image: Image.Image, matrix: Any) -> Image.Image:
    """The matrix turns or mirrors it, and a mirror image swaps left and right in every answer."""
    if matrix is None:
        return image
    x_by_x, y_by_x, _, x_by_y, y_by_y = struct.unpack_from("5i", bytes(matrix))
    across, down = x_by_x, y_by_y
    if abs(y_by_x) > abs(x_by_x):
        image, across, down = image.transpose(Image.Transpose.TRANSPOSE), x_by_y, y_by_x
    image = image.transpose(Image.Transpose.FLIP_LEFT_RIGHT) if across < 0 else image
    return image.transpose(Image.Transpose.FLIP_TOP_BOTTOM) if down < 0 else image
