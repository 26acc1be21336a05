"""The stored values of one frame, and what they stand for."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset, uid
from pydicom.encaps import encapsulate, get_frame
from pydicom.pixels.decoders.base import get_decoder
from pydicom.pixels.utils import as_pixel_options, unpack_bits

from vqagate.data.media.dicom.headers import Header, codestream, read_header
from vqagate.data.media.dicom.jpeg import decode_jpeg, varies_like_rgb
from vqagate.data.media.dicom.refusals import damaged, needs_ffmpeg, unsupported
from vqagate.data.media.size import check_size, chosen_frame

_OF_ONE_SAMPLE = ("MONOCHROME1", "MONOCHROME2", "PALETTE COLOR")
_OF_THREE = ("RGB", "YBR_FULL", "YBR_FULL_422", "YBR_PARTIAL_422", "YBR_PARTIAL_420", "YBR_ICT", "YBR_RCT")
_PLUGINS = {
    # Not FFmpeg, which misreads a step of 32,768, such as a first pixel of 0 in 16 bits.
    "lossless jpeg": (uid.JPEGLossless, "gdcm"),
    "jpeg-ls": (uid.JPEGLSLossless, "pyjpegls"),
    "jpeg 2000": (uid.JPEG2000, "pylibjpeg"),
}
_REQUIRED = ("Rows", "Columns", "BitsAllocated", "SamplesPerPixel", "PhotometricInterpretation")


@dataclass(frozen=True)
class Samples:
    values: NDArray[Any]  # [rows, columns] or [rows, columns, 3]
    colours: str  # a photometric interpretation
    bits: int


def read_samples(dataset: Dataset, index: int | None) -> Samples:
    syntax = dataset.file_meta.TransferSyntaxUID
    try:
        frames = max(1, int(dataset.get("NumberOfFrames") or 1))
    except (TypeError, ValueError):
        raise damaged("its number of frames is not a number") from None
    _check_tags(dataset)
    if syntax in uid.MPEGTransferSyntaxes:
        try:
            from vqagate.data.media.dicom.mpeg import video_frame
        except ImportError:
            raise needs_ffmpeg("MPEG video") from None
        return Samples(video_frame(dataset.PixelData, index, frames), "RGB", 8)
    index = chosen_frame(index, frames)
    if syntax in uid.UncompressedTransferSyntaxes and (dataset.BitsAllocated, dataset.SamplesPerPixel) == (
        1,
        1,
    ):
        return Samples(_of_one_bit(dataset, index), dataset.PhotometricInterpretation, 1)
    if syntax in uid.UncompressedTransferSyntaxes or syntax == uid.RLELossless:
        return _described_by_tags(dataset, index, frames)
    offsets = as_pixel_options(dataset).get("extended_offsets")
    stream = get_frame(dataset.PixelData, index, number_of_frames=frames, extended_offsets=offsets)
    return _described_by_stream(dataset, stream)


def _check_tags(dataset: Dataset) -> None:
    for name in _REQUIRED:
        if dataset.get(name) in (None, ""):
            raise damaged(f"it lacks the tag {name}")
    check_size(dataset.Columns, dataset.Rows)
    colours = dataset.PhotometricInterpretation
    if colours not in (*_OF_ONE_SAMPLE, *_OF_THREE):
        raise unsupported("its photometric interpretation is none of RGB, YBR, palette and grey")
    if dataset.SamplesPerPixel != (3 if colours in _OF_THREE else 1):
        raise damaged("its samples per pixel do not fit its photometric interpretation")


def _of_one_bit(dataset: Dataset, index: int) -> NDArray[Any]:
    """pydicom 3.0 misreads a frame that starts within a byte."""
    count = dataset.Rows * dataset.Columns
    start, skipped = divmod(index * count, 8)
    bits = np.asarray(unpack_bits(dataset.PixelData[start : start + count // 8 + 2]))
    return bits[skipped : skipped + count].reshape(dataset.Rows, dataset.Columns)


def _described_by_tags(dataset: Dataset, index: int, frames: int) -> Samples:
    syntax, colours = dataset.file_meta.TransferSyntaxUID, dataset.PhotometricInterpretation
    options: dict[str, Any] = {"number_of_frames": frames}
    if dataset.SamplesPerPixel == 3:
        # Tools that decompress a frame often keep its 4:2:2 tag, so the length says whether chroma is halved.
        whole = frames * dataset.Rows * dataset.Columns * 3 * dataset.BitsAllocated // 8
        is_halved = colours.endswith("422") and not syntax.is_compressed and len(dataset.PixelData) < whole
        options["photometric_interpretation"] = "YBR_FULL_422" if is_halved else "RGB"
        options["planar_configuration"] = 0 if is_halved else dataset.get("PlanarConfiguration") or 0
    plugin = "pydicom" if syntax.is_compressed else ""
    values, _ = get_decoder(syntax).as_array(
        dataset, index=index, raw=True, decoding_plugin=plugin, **options
    )
    return Samples(values, colours, dataset.get("BitsStored") or dataset.BitsAllocated)


def _described_by_stream(dataset: Dataset, stream: bytes) -> Samples:
    header = read_header(stream)
    if (header.width, header.height) != (dataset.Columns, dataset.Rows):
        raise damaged("its compressed frame has another size than its tags state")
    if header.components != dataset.SamplesPerPixel:
        raise damaged("its compressed frame has another number of colours than its tags state")
    colours = (header.components == 3 and header.colours) or dataset.PhotometricInterpretation
    # A lossless coder may be given wider words than the values fill. A lossy one uses its whole range.
    bits = header.bits if header.codec == "jpeg" else min(header.bits, dataset.BitsStored)
    if header.codec == "jpeg" or (header.codec, header.bits) == ("lossless jpeg", 8):
        values = decode_jpeg(stream, header)
    else:
        values = _by_plugin(dataset, stream, header)
    if header.codec == "jpeg" and header.components == 3 and not header.colours:
        is_mistagged = colours == "RGB" and header.sets_first_apart and not varies_like_rgb(values)
        colours = "YBR_FULL" if is_mistagged or colours in {"YBR_ICT", "YBR_RCT"} else colours
    if header.components == 1 and header.codec in {"jpeg", "lossless jpeg"}:
        spare = 8 * values.itemsize - bits
        values = values.view(f"{'i' if dataset.PixelRepresentation else 'u'}{values.itemsize}")
        values = values << spare >> spare  # JPEG has no sign of its own
    return Samples(values, colours, bits)


def _by_plugin(dataset: Dataset, stream: bytes, header: Header) -> NDArray[Any]:
    syntax, plugin = _PLUGINS[header.codec]
    allocated = next(bits for bits in (8, 16, 32) if bits >= header.bits)
    described: dict[str, Any] = {
        "rows": header.height,
        "columns": header.width,
        "number_of_frames": 1,
        "samples_per_pixel": header.components,
        "photometric_interpretation": "RGB" if header.components == 3 else "MONOCHROME2",
        "planar_configuration": 0,  # the stream has its own order, whatever the tag says
        "bits_allocated": allocated,
        # GDCM aborts on a byte that is not filled.
        "bits_stored": allocated if plugin == "gdcm" else min(header.bits, dataset.BitsStored),
        "pixel_representation": dataset.PixelRepresentation,
    }
    frame = encapsulate([codestream(stream) if header.codec == "jpeg 2000" else stream])
    return get_decoder(syntax).as_array(frame, index=0, raw=True, decoding_plugin=plugin, **described)[0]
