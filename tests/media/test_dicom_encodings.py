"""Every way to store a frame gives the same colours."""

import io
from pathlib import Path

import numpy as np
import pydicom
import pytest
from PIL import Image
from pydicom import uid
from pydicom.pixels import apply_color_lut, pack_bits, pixel_array

from tests.support.dicom import dicom, distance, lossless_jpeg, recoded, refusal, video, with_video
from tests.support.images import encoded
from tests.support.paths import CASES
from vqagate.data.media import read_frame

# Tissue under uneven light. Its rows and columns differ, so that a wrong order of samples shows.
LIGHT = 0.7 + 0.15 * np.sin(np.arange(32) / 6)[:, None] + 0.15 * np.cos(np.arange(48) / 5)
RGB = (LIGHT[..., None] * (200, 60, 50)).round().astype(np.uint8)
YBR = np.asarray(Image.fromarray(RGB).convert("YCbCr"))
PARTIAL = ((YBR - np.array([0, 128, 128])) * (219, 224, 224) / 255 + (16, 128, 128)).round().astype(np.uint8)
DEEP_RGB, DEEP_YBR = RGB.astype(np.uint16) * 16, YBR.astype(np.uint16) * 16
BUNDLED = Path(pydicom.__file__).parent / "data/test_files"


def jpeg(samples=YBR, **options):
    image = Image.frombytes("RGB" if options.get("keep_rgb") else "YCbCr", (48, 32), samples.tobytes())
    return encoded(image, "JPEG", **{"quality": 98, "subsampling": 0} | options)


def unmarked(stream):
    """Without the JFIF or Adobe segment, and with components that are only numbered."""
    stream = stream[:2] + stream[4 + int.from_bytes(stream[4:6]) :]
    stream = stream.replace(b"R\x11\x00G\x11\x00B", b"\x01\x11\x00\x02\x11\x00\x03")
    return stream.replace(b"R\x00G\x00B", b"\x01\x00\x02\x00\x03")


def jpeg_2000(samples, mode="RGB", **options):
    return encoded(
        Image.frombytes(mode, (48, 32), samples.tobytes()), "JPEG2000", **{"no_jp2": True} | options
    )


def holding(stream, tag, syntax=uid.JPEGBaseline8Bit, like=RGB, bits=8, **tags):
    return dicom(like, "RGB", bits, [stream], syntax, PhotometricInterpretation=tag, **tags)


def halved(samples, tag):
    pairs = samples.reshape(-1, 6)[:, [0, 3, 1, 2]]
    return dicom(RGB, PhotometricInterpretation=tag, PixelData=pairs.tobytes())


def by_planes(samples):
    return dicom(samples, PlanarConfiguration=1, PixelData=samples.transpose(2, 0, 1).tobytes())


ENCODINGS = {
    "jpeg tagged as planar": lambda: holding(jpeg(), "YBR_FULL_422", PlanarConfiguration=1),
    "jfif tagged as partial": lambda: holding(jpeg(), "YBR_PARTIAL_422"),
    "unmarked jpeg of partial ybr": lambda: holding(unmarked(jpeg(PARTIAL)), "YBR_PARTIAL_422"),
    "unmarked jpeg of ybr": lambda: holding(unmarked(jpeg()), "YBR_FULL"),
    "unmarked jpeg of ybr tagged as rgb": lambda: holding(unmarked(jpeg()), "RGB"),
    "unmarked jpeg of 4:2:0 tagged as rgb": lambda: holding(unmarked(jpeg(subsampling=2)), "RGB"),
    "unmarked jpeg of rgb": lambda: holding(unmarked(jpeg(RGB, keep_rgb=True)), "RGB"),
    "unmarked jpeg of rgb with two tables": lambda: holding(unmarked(jpeg(RGB)), "RGB"),
    "jpeg of rgb tagged as ybr": lambda: holding(jpeg(RGB, keep_rgb=True), "YBR_FULL_422"),
    "progressive jpeg": lambda: holding(jpeg(progressive=True), "YBR_FULL"),
    "partial 4:2:2": lambda: halved(PARTIAL, "YBR_PARTIAL_422"),
    "full 4:2:2": lambda: halved(YBR, "YBR_FULL_422"),
    "decompressed 4:2:2": lambda: dicom(YBR, PhotometricInterpretation="YBR_FULL_422"),
    "decompressed 4:2:0": lambda: dicom(PARTIAL, PhotometricInterpretation="YBR_PARTIAL_420"),
    "decompressed jpeg 2000": lambda: dicom(RGB, PhotometricInterpretation="YBR_RCT"),
    "ybr of 12 bits": lambda: dicom(DEEP_YBR, "YBR_FULL", 12),
    "deflated": lambda: dicom(RGB, TransferSyntaxUID=uid.DeflatedExplicitVRLittleEndian),
    "rle of ybr": lambda: recoded(dicom(YBR, "YBR_FULL"), uid.RLELossless),
    "lossless jpeg": lambda: holding(lossless_jpeg(RGB), "RGB", uid.JPEGLosslessSV1, PlanarConfiguration=1),
    "lossless jpeg of ybr": lambda: holding(lossless_jpeg(YBR), "YBR_FULL", uid.JPEGLossless),
    "lossless jpeg of 12 bits": lambda: holding(lossless_jpeg(DEEP_RGB, 12), "RGB", like=DEEP_RGB, bits=12),
    "lossless 12 bits in 16": lambda: holding(
        lossless_jpeg(DEEP_YBR, 16), "YBR_FULL", like=DEEP_YBR, bits=12
    ),
    "jpeg-ls tagged as planar": lambda: recoded(dicom(RGB), uid.JPEGLSLossless, PlanarConfiguration=1),
    "jpeg-ls by planes": lambda: recoded(by_planes(RGB), uid.JPEGLSLossless, PlanarConfiguration=0),
    "jpeg-ls of ybr": lambda: recoded(dicom(YBR, "YBR_FULL"), uid.JPEGLSLossless),
    "jpeg-ls of 12 bits": lambda: recoded(dicom(DEEP_RGB, bits=12), uid.JPEGLSLossless),
    "jpeg 2000 tagged as planar": lambda: holding(jpeg_2000(RGB), "RGB", uid.JPEG2000, PlanarConfiguration=1),
    "jpeg 2000 with its transform": lambda: holding(jpeg_2000(RGB, mct=1), "YBR_RCT", uid.JPEG2000),
    "jpeg 2000 transform tagged as ybr": lambda: holding(jpeg_2000(RGB, mct=1), "YBR_FULL", uid.JPEG2000),
    "jpeg 2000 of ybr": lambda: holding(jpeg_2000(YBR), "YBR_FULL", uid.JPEG2000),
    "jp2 of ybr tagged as rgb": lambda: holding(jpeg_2000(YBR, "YCbCr", no_jp2=False), "RGB", uid.JPEG2000),
    "jpeg 2000 of 12 bits": lambda: recoded(dicom(DEEP_RGB, bits=12), uid.JPEG2000Lossless),
    # RGB, encoded by OpenJPH. No dependency writes this format.
    "htj2k": lambda: holding((CASES / "tissue.jhc").read_bytes(), "YBR_RCT", uid.HTJ2KLossless),
}


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_the_colours_are_the_same(encoding):
    assert distance(read_frame(ENCODINGS[encoding]()), RGB) < 1.5


@pytest.mark.parametrize("bits", [8, 12, 16])
def test_signed_grey_is_the_same_in_lossless_jpeg(bits):
    values = ((LIGHT - 0.7) * 2**bits).astype(np.int8 if bits == 8 else np.int16)
    values[0, 0] = 0  # in 16 bits, the one step that has a code of its own
    compressed = dicom(values, "MONOCHROME2", bits, [lossless_jpeg(values, bits)], uid.JPEGLosslessSV1)
    assert read_frame(compressed) == read_frame(dicom(values, "MONOCHROME2", bits))


@pytest.mark.parametrize("index", [0, 1, 2])
def test_one_bit_is_black_or_white_also_where_a_frame_starts_within_a_byte(index):
    masks = np.random.default_rng(0).integers(2, size=(3, 29, 31), dtype=np.uint8)
    data = dicom(masks, "MONOCHROME2", 1, BitsAllocated=1, PixelData=pack_bits(masks))
    assert distance(read_frame(data, index).convert("L"), 255 * masks[index]) == 0


def test_grey_of_few_bits_fills_the_range():
    values = np.tile(np.arange(16, dtype=np.uint8), (32, 2))
    assert distance(read_frame(dicom(values, "MONOCHROME2", 4)).convert("L"), 17 * values) == 0


# x265 corrupts its own memory on frames under 64 pixels a side.
LARGER = RGB.repeat(3, axis=0).repeat(3, axis=1)
CLIP = [np.roll(LARGER, 5 * number, axis=1) // 2 + np.uint8(8 * number) for number in range(14)]
VIDEOS = {
    "mpeg-2": (uid.MPEG2MPML, {"codec": "mpeg2video", "container": "mpeg2video"}),
    "mpeg-2 program": (uid.MPEG2MPHL, {"codec": "mpeg2video", "container": "vob", "matrix": "itu709"}),
    "h.264 in mp4": (uid.MPEG4HP41, {"matrix": "itu709"}),
    "h.264 in full range": (uid.MPEG4HP41F, {"container": "mpegts", "matrix": "itu709", "full": True}),
    "bare h.264": (uid.MPEG4HP41BD, {"container": "h264"}),
    "hevc of 10 bits": (uid.HEVCM10P51, {"codec": "libx265", "pixels": "yuv420p10le", "matrix": "itu709"}),
}


@pytest.mark.parametrize("kind", VIDEOS)
def test_the_index_chooses_a_frame_of_a_video_in_its_own_colours(kind):
    syntax, options = VIDEOS[kind]
    data = with_video(video(CLIP, **options), CLIP, syntax)
    assert max(distance(read_frame(data, index), frame) for index, frame in enumerate(CLIP)) < 2.5
    assert refusal(data).startswith("image_has_several_frames")
    assert refusal(data, 14).startswith("frame_index_out_of_range")


def test_a_video_is_counted_where_its_tag_is_empty_and_refused_where_frames_are_missing():
    stream = video(CLIP)
    assert "0 to 13" in refusal(with_video(stream, CLIP, NumberOfFrames=None))
    assert distance(read_frame(with_video(stream, CLIP, NumberOfFrames=1), 9), CLIP[9]) < 2.5
    assert "lacks that frame" in refusal(with_video(stream, CLIP, NumberOfFrames=20), 17)


def decoded_by_pydicom():
    for path in sorted(BUNDLED.glob("*.dcm")):
        try:
            dataset = pydicom.dcmread(io.BytesIO(path.read_bytes()))
            index = int(dataset.get("NumberOfFrames") or 1) - 1
            pixels = pixel_array(dataset, index=index)
        except Exception:
            continue
        if min(pixels.shape[:2]) >= 28:
            yield path, index, dataset, pixels


@pytest.mark.filterwarnings("ignore")
def test_pydicoms_own_files_come_out_as_pydicom_decodes_them():
    compared = 0
    for path, index, dataset, pixels in decoded_by_pydicom():
        frame = np.asarray(read_frame(path.read_bytes(), index))
        if dataset.PhotometricInterpretation == "PALETTE COLOR":
            assert distance(frame, apply_color_lut(pixels, dataset) / 257) < 0.5, path.name
        elif pixels.ndim == 3:
            assert distance(frame, pixels / (2**dataset.BitsStored - 1) * 255) < 0.5, path.name
        else:
            # The window is ours, so grey must only rise with pydicom's values.
            in_order = frame[..., 0].ravel()[np.argsort(pixels.ravel())].astype(int)
            assert np.diff(in_order).min() >= 0, path.name
            assert in_order[-1] - in_order[0] > 200, path.name
        compared += 1
    assert compared >= 40


def test_the_jpeg_that_only_gpl_code_decodes_for_pydicom_matches_its_other_forms():
    def frame(name):
        return read_frame((BUNDLED / f"{name}.dcm").read_bytes())

    assert frame("SC_rgb_jpeg_gdcm") == frame("SC_rgb_rle")
    assert np.corrcoef(np.ravel(frame("JPGExtended")), np.ravel(frame("JPEG2000")))[0, 1] > 0.9
