"""What a compressed frame says of itself. Its decoder follows this, and not the file's tags."""

import struct
from dataclasses import dataclass
from typing import Literal

from vqagate.data.media.dicom.refusals import damaged, unsupported

Codec = Literal["jpeg", "lossless jpeg", "jpeg-ls", "jpeg 2000"]

_CODECS: dict[int, Codec] = {0xC0: "jpeg", 0xC1: "jpeg", 0xC2: "jpeg", 0xC3: "lossless jpeg", 0xF7: "jpeg-ls"}
_CODECS |= {0xC9: "jpeg", 0xCA: "jpeg"}  # with arithmetic coding
_HIERARCHICAL_OR_RARE = {0xC5, 0xC6, 0xC7, 0xCB, 0xCD, 0xCE, 0xCF, 0xDE}
_APP0, _APP14, _START_OF_SCAN = 0xE0, 0xEE, 0xDA
_SIZE, _CODING_STYLE, _START_OF_TILE = 0x51, 0x52, 0x90
_END_OF_IMAGE = b"\xff\xd9"
_CODESTREAM = b"\xff\x4f\xff\x51"
_JP2_SIGNATURE, _JP2_SYCC = b"\x00\x00\x00\x0cjP  ", b"colr\x01\x00\x00\x00\x00\x00\x12"


@dataclass(frozen=True)
class Header:
    codec: Codec
    width: int
    height: int
    components: int
    bits: int
    colours: str | None = None  # of the decoded samples, as a photometric interpretation, if the stream says
    sets_first_apart: bool = False  # as an encoder does with luminance: finer samples, or its own table


def read_header(stream: bytes) -> Header:
    if stream.startswith(b"\xff\xd8"):
        header = _of_jpeg(_segments(stream, _START_OF_SCAN))
        # The decoders of 8 bits notice this themselves. The others would make up the rest.
        if header.bits != 8 and _END_OF_IMAGE not in stream[stream.rindex(b"\xff\xda") :]:
            raise damaged("its frame is cut short")
        return header
    if stream.startswith((_CODESTREAM, _JP2_SIGNATURE)):
        boxes = stream[: stream.index(_CODESTREAM)]
        return _of_jpeg_2000(_segments(codestream(stream), _START_OF_TILE), _JP2_SYCC in boxes)
    raise damaged("its frame is not compressed as its transfer syntax says")


def codestream(stream: bytes) -> bytes:
    """Without the JP2 boxes that DICOM forbids. pydicom loops for ever on one of length zero."""
    return stream[stream.index(_CODESTREAM) :]


def _segments(stream: bytes, last: int) -> list[tuple[int, bytes]]:
    segments, position = [], 2
    while (marker := stream[(position := stream.index(0xFF, position)) + 1]) != last:
        if marker in {0x00, 0xFF}:  # padding
            position += 1
            continue
        end = position + 2 + int.from_bytes(stream[position + 2 : position + 4])
        segments.append((marker, stream[position + 4 : end]))
        position = end
    return segments


def _of_jpeg(segments: list[tuple[int, bytes]]) -> Header:
    if any(marker in _HIERARCHICAL_OR_RARE for marker, _ in segments):
        raise unsupported("its JPEG is hierarchical, or lossless with arithmetic coding")
    [(codec, frame)] = [(_CODECS[marker], body) for marker, body in segments if marker in _CODECS]
    bits, height, width, components = struct.unpack_from(">BHHB", frame)
    if codec != "jpeg" or components != 3:
        # Lossless coders keep the samples that the tags describe, whatever markers they add.
        return Header(codec, width, height, components, bits)
    names, sampling, tables = frame[6::3], frame[7::3], frame[8::3]
    adobe = next(
        (body[:12][-1] for marker, body in segments if (marker, body[:5]) == (_APP14, b"Adobe")), None
    )
    is_jfif = any((marker, body[:4]) == (_APP0, b"JFIF") for marker, body in segments)
    is_named_rgb, colours = names.upper() == b"RGB", None
    if adobe == 1 or (is_jfif and not is_named_rgb):
        colours = "YBR_FULL"
    elif adobe == 0 or is_named_rgb:
        colours = "RGB"
    sets_first_apart = sampling[0] != sampling[1] or tables[0] != tables[1]
    return Header(codec, width, height, components, bits, colours, sets_first_apart)


def _of_jpeg_2000(segments: list[tuple[int, bytes]], is_sycc: bool) -> Header:
    size, style = dict(segments)[_SIZE], dict(segments)[_CODING_STYLE]
    right, bottom, left, top = struct.unpack_from(">4I", size, 2)
    components, depth = struct.unpack_from(">HB", size, 34)
    # OpenJPEG undoes the stream's own colour transform, and takes coarser second components for chroma.
    gives_rgb = components == 3 and (style[4] == 1 or size[40] > size[37])
    colours = "RGB" if gives_rgb else "YBR_FULL" if is_sycc else None
    return Header("jpeg 2000", right - left, bottom - top, components, (depth & 0x7F) + 1, colours)
