"""Stored values to the 8 bits of RGB or grey that a viewer would show."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset
from pydicom.pixels.processing import apply_color_lut, apply_modality_lut, apply_voi_lut

from vqagate.data.media.dicom.refusals import damaged
from vqagate.data.media.dicom.samples import Samples

# An enhanced file keeps these for each frame, or for all, instead of at its top.
_DISPLAY_GROUPS = ("PixelValueTransformationSequence", "FrameVOILUTSequence")
# ITU-R BT.601, as in DICOM PS3.3 C.7.6.3.1.2. pydicom converts neither the partial range nor over 8 bits.
_YBR_TO_RGB = np.array([[1, 1, 1], [0, -0.344136, 1.772], [1.402, -0.714136, 0]], np.float32)
_STRIP_PIXELS = 2**18

Pixels = NDArray[Any]


def shown(samples: Samples, dataset: Dataset, index: int) -> Pixels:
    if samples.colours == "PALETTE COLOR":
        return _from_palette(samples.values, dataset)
    if samples.values.ndim == 2:
        return _windowed(samples, dataset, index)
    # YBR_ICT and YBR_RCT name what JPEG 2000 does inside its stream, and its decoder has undone that.
    if samples.colours.startswith(("YBR_FULL", "YBR_PARTIAL")):
        return _in_strips(samples.values, lambda strip: _from_ybr(strip, samples))
    return _in_strips(samples.values, lambda strip: _eight_bits(strip, 0, 2**samples.bits - 1))


def _in_strips(values: Pixels, convert: Callable[[Pixels], Pixels]) -> Pixels:
    """A whole frame as floats would take many times its own memory."""
    rows = max(1, _STRIP_PIXELS // values.shape[1])
    return np.concatenate([convert(values[top : top + rows]) for top in range(0, len(values), rows)])


def _from_ybr(values: Pixels, samples: Samples) -> Pixels:
    white, step = 2**samples.bits - 1, 2 ** (samples.bits - 8)
    if samples.colours.startswith("YBR_PARTIAL"):
        zeros, spans = np.array([16, 128, 128]) * step, np.array([219, 224, 224]) * step
    else:
        zeros, spans = np.array([0, 128, 128]) * step, np.full(3, white)
    matrix = (_YBR_TO_RGB / spans[:, None]).astype(np.float32)
    return _eight_bits((values - zeros.astype(np.float32)) @ matrix, 0, 1)


def _from_palette(values: Pixels, dataset: Dataset) -> Pixels:
    dataset.pop("PixelPresentation", None)  # pydicom would take the palette for a supplement to grey
    entries, first, _ = dataset.RedPaletteColorLookupTableDescriptor
    entries = entries or 2**16
    table = apply_color_lut(np.arange(first, first + entries), dataset)[:, :3]
    if (
        "RedPaletteColorLookupTableData" in dataset
        and not dataset.file_meta.TransferSyntaxUID.is_little_endian
    ):
        table = table.byteswap()
    # Some devices put 8-bit colours in 16-bit entries.
    table = _eight_bits(table, 0, 255 if table.max() <= 255 else 2**16 - 1)
    return _in_strips(values, lambda strip: table.take(strip.astype(np.int32) - first, axis=0, mode="clip"))


def _windowed(samples: Samples, dataset: Dataset, index: int) -> Pixels:
    groups = [*dataset.get("SharedFunctionalGroupsSequence", ())]
    groups += dataset.get("PerFrameFunctionalGroupsSequence", [])[index : index + 1]
    for item in (item for group in groups for name in _DISPLAY_GROUPS for item in group.get(name, [])[:1]):
        dataset.update(item)
    values = apply_modality_lut(samples.values, dataset)
    window: Callable[[Pixels], Pixels] = np.asarray
    if dataset.get("WindowWidth") and dataset.get("WindowCenter") is not None:
        window = lambda strip: apply_voi_lut(strip, dataset, prefer_lut=False)  # noqa: E731
        # The window's output range depends on several tags, so its ends are found by trying them.
        ends = window(np.array([-1e12, 1e12]))
    elif tables := dataset.get("VOILUTSequence"):
        window = lambda strip: apply_voi_lut(strip.round().astype(np.int32), dataset)  # noqa: E731
        ends = np.array([0, 2 ** tables[0].LUTDescriptor[2] - 1])
    else:
        ends = np.array(
            [0, 2**samples.bits - 1] if values.dtype == np.uint8 else [values.min(), values.max()]
        )
    black, white = map(float, ends)
    if samples.colours == "MONOCHROME1" or dataset.get("PresentationLUTShape") == "INVERSE":
        black, white = white, black
    return _in_strips(values, lambda strip: _eight_bits(window(strip), black, white))


def _eight_bits(values: Pixels, black: float, white: float) -> Pixels:
    if values.dtype == np.uint8 and (black, white) == (0, 255):
        return values
    scaled = (values.astype(np.float32) - black) * (255 / ((white - black) or 1))
    if not np.isfinite(scaled).all():
        raise damaged("its pixel values are not numbers")
    return np.asarray(scaled.round().clip(0, 255), np.uint8)
