"""One frame of a DICOM file, as a viewer would show it. Nothing but its pixels leaves this module."""

import io
import logging
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pydicom
from PIL import Image
from pydicom import uid
from pydicom.encaps import get_frame
from pydicom.filereader import read_dataset
from pydicom.pixels.processing import apply_color_lut, apply_modality_lut, apply_voi_lut
from pydicom.pixels.utils import pixel_array

from vqagate.core.errors import InputError

# pydicom quotes tags when it warns, and tags name the patient. Some of its warnings count as the caller's.
logging.getLogger("pydicom").disabled = True
warnings.filterwarnings("ignore", module=rf"pydicom|{__name__}")

_PREAMBLE = 132
_BY_PILLOW = {uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit, uid.JPEG2000Lossless, uid.JPEG2000}
# Not the deflated one, which would be inflated whole and without a limit.
_PLAIN = {uid.ImplicitVRLittleEndian, uid.ExplicitVRLittleEndian, uid.ExplicitVRBigEndian, uid.RLELossless}
# An enhanced file keeps these for each frame, or for all, instead of at its top.
_DISPLAY_GROUPS = ("PixelValueTransformationSequence", "FrameVOILUTSequence")


def read_dicom(data: bytes, index: int | None, check_size: Callable[[int, int], None]) -> Image.Image:
    syntax = _transfer_syntax(data)
    dataset = pydicom.dcmread(io.BytesIO(data))
    if "PixelData" not in dataset:
        raise InputError("image_empty", "The DICOM file holds no image, or it is truncated.")
    check_size(dataset.Columns, dataset.Rows)
    frames = max(1, int(dataset.get("NumberOfFrames") or 1))
    index = _chosen(index, frames)
    if syntax in _BY_PILLOW:
        # The compressed frame states a size of its own, and that is what gets decoded.
        stream = get_frame(dataset.PixelData, index, number_of_frames=frames)
        compressed = Image.open(io.BytesIO(stream), formats=("JPEG", "JPEG2000"))
        if compressed.size != (dataset.Columns, dataset.Rows):
            raise ValueError
        if compressed.mode == "RGB" and "adobe_transform" in compressed.info:
            # Pillow follows this marker and gives RGB, which pydicom would convert a second time.
            compressed.load()
            return compressed
    pixels = pixel_array(dataset, index=index)  # YBR arrives as RGB
    if dataset.PhotometricInterpretation == "PALETTE COLOR":
        pixels = apply_color_lut(pixels, dataset)[..., :3]
        return _eight_bits(pixels, 0, np.iinfo(pixels.dtype).max)
    if pixels.ndim == 3:
        return _eight_bits(pixels, 0, 2**dataset.BitsStored - 1)
    return _windowed(pixels, dataset, index)


def _transfer_syntax(data: bytes) -> uid.UID:
    header = io.BytesIO(data)
    header.seek(_PREAMBLE)
    meta = read_dataset(header, False, True, stop_when=lambda tag, vr, length: tag.group != 2)
    syntax: uid.UID = meta.TransferSyntaxUID
    if syntax not in _BY_PILLOW | _PLAIN:
        advice = "It is a video: send one frame of it." if syntax in uid.MPEGTransferSyntaxes else ""
        raise InputError(
            "image_format_unknown",
            "The DICOM file's compression is not supported. "
            + (advice or "Export it uncompressed, or as baseline JPEG, JPEG 2000 or RLE."),
        )
    return syntax


def _chosen(index: int | None, frames: int) -> int:
    if index is None and frames > 1:
        raise InputError(
            "image_has_several_frames", f"The file holds several frames. Give frame_index, 0 to {frames - 1}."
        )
    if (index or 0) >= frames:
        raise InputError("frame_index_out_of_range", f"frame_index must be from 0 to {frames - 1}.")
    return index or 0


def _windowed(pixels: Any, dataset: pydicom.Dataset, index: int) -> Image.Image:
    groups = [*dataset.get("SharedFunctionalGroupsSequence", ())]
    groups += dataset.get("PerFrameFunctionalGroupsSequence", [])[index : index + 1]
    for item in (item for group in groups for name in _DISPLAY_GROUPS for item in group.get(name, [])[:1]):
        dataset.update(item)
    values = apply_modality_lut(pixels, dataset)
    if dataset.get("WindowWidth") and dataset.get("WindowCenter") is not None:
        # The window's output range depends on several tags, so its ends are found by trying them.
        with np.errstate(over="ignore"):
            ends = apply_voi_lut(np.array([-1e12, 1e12]), dataset, prefer_lut=False)
            values = apply_voi_lut(values, dataset, prefer_lut=False)
    elif tables := dataset.get("VOILUTSequence"):
        values = apply_voi_lut(values.round().astype(np.int32), dataset)
        ends = np.array([0, 2 ** tables[0].LUTDescriptor[2] - 1])
    else:
        ends = np.array([0, 255] if values.dtype == np.uint8 else [values.min(), values.max()])
    black, white = map(float, ends)
    if dataset.PhotometricInterpretation == "MONOCHROME1":
        black, white = white, black
    return _eight_bits(values, black, white)


def _eight_bits(values: Any, black: float, white: float) -> Image.Image:
    if (values.dtype, black, white) != (np.uint8, 0, 255):
        scaled = (values.astype(np.float32) - black) * (255 / ((white - black) or 1))
        if not np.isfinite(scaled).all():
            raise ValueError
        values = scaled.round().clip(0, 255).astype(np.uint8)
    return Image.fromarray(values)
