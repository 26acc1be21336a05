import base64
import struct
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps

from tests.support.images import encoded, noise, scene
from vqagate.core.errors import InputError
from vqagate.data.media import FORMATS, decode_base64, open_frame, read_frame


def distance(first, second):
    assert (first.mode, first.size) == ("RGB", second.size)
    return np.abs(np.asarray(first, float) - np.asarray(second.convert("RGB"), float)).mean()


def refusal(data):
    with pytest.raises(InputError) as raised:
        read_frame(data)
    return raised.value.code


def png_that_claims(width, height):
    data = encoded(Image.new("1", (1, 1)))
    header = b"IHDR" + struct.pack(">II", width, height) + data[24:29]
    return data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:]


@pytest.mark.parametrize("format", FORMATS)
def test_each_format_is_read(format):
    assert distance(read_frame(encoded(scene(), format)), scene()) < 3


@pytest.mark.parametrize(
    ("mode", "format"),
    [
        *[(mode, "PNG") for mode in ("1", "L", "LA", "P", "RGBA")],
        *[(mode, "JPEG") for mode in ("L", "CMYK")],
        *[(mode, "TIFF") for mode in ("CMYK", "P", "YCbCr")],
        ("P", "BMP"),
    ],
)
def test_each_colour_mode_is_read(mode, format):
    image = scene().convert(mode)
    assert distance(read_frame(encoded(image, format)), image) < 3


@pytest.mark.parametrize(
    ("dtype", "white", "format"),
    [("<u2", 65535, "PNG"), ("<u2", 4095, "PNG"), (">u2", 65535, "TIFF"), ("<f4", 1, "TIFF")],
)
def test_a_deep_grey_ramp_keeps_its_shades(dtype, white, format):
    ramp = Image.linear_gradient("L")
    deep = Image.fromarray((np.asarray(ramp) / 255 * white).astype(dtype))
    assert distance(read_frame(encoded(deep, format)), ramp) < 1


@pytest.mark.parametrize("format", ["PNG", "WEBP", "TIFF"])
def test_pixels_hidden_by_alpha_stay_hidden(format):
    image = Image.new("RGBA", (64, 64), (255, 0, 0, 0))
    assert not np.asarray(read_frame(encoded(image, format, exact=True))).any()


def test_a_transparent_palette_entry_stays_hidden():
    image = Image.new("P", (64, 64), (255, 0, 0))
    assert not np.asarray(read_frame(encoded(image, transparency=0))).any()


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF"])
@pytest.mark.parametrize(
    ("orientation", "stored"),
    [
        (2, ImageOps.mirror(scene())),
        (3, scene().rotate(180)),
        (6, scene().rotate(90, expand=True)),
        (8, scene().rotate(-90, expand=True)),
    ],
    ids=["mirrored", "180", "90", "270"],
)
def test_exif_rotation_is_applied(format, orientation, stored):
    exif = Image.Exif()
    exif[0x0112] = orientation
    assert distance(read_frame(encoded(stored, format, exif=exif)), scene()) < 3


def test_metadata_is_dropped():
    frame = read_frame(encoded(scene(), "JPEG", comment=b"patient name"))
    assert b"patient name" not in encoded(frame, "JPEG")


def test_4k_is_kept_whole():
    assert read_frame(encoded(scene((4096, 2160)), "JPEG")).size == (4096, 2160)


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("share", [0.1, 0.5, 0.95])
def test_a_truncated_file_is_refused(format, share):
    data = encoded(noise(), format)
    assert refusal(data[: int(share * len(data))]) in {"image_damaged", "image_format_unknown"}


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize(
    ("make", "code"),
    [
        (lambda: b"", "image_empty"),
        (lambda: b"%PDF-1.7 not an image", "image_format_unknown"),
        (lambda: encoded(scene(), "GIF"), "image_format_unknown"),
        (lambda: encoded(scene((27, 300))), "image_too_small"),
        (lambda: encoded(scene((28, 2900))), "image_too_thin"),
        (lambda: bytes(32 * 2**20 + 1), "image_too_large"),
        (lambda: png_that_claims(7100, 7100), "image_too_many_pixels"),
        (lambda: png_that_claims(12_000, 12_000), "image_too_many_pixels"),
        (lambda: png_that_claims(100_000, 100_000), "image_too_many_pixels"),
        (
            lambda: encoded(scene(), "TIFF", save_all=True, append_images=[noise()]),
            "image_has_several_frames",
        ),
    ],
)
def test_a_refusal_names_its_cause(make, code):
    assert refusal(make()) == code


@pytest.mark.filterwarnings("ignore")
@given(st.sampled_from(FORMATS), st.integers(0, 200), st.binary(min_size=1, max_size=4))
def test_a_damaged_header_gives_a_frame_or_a_refusal(format, offset, damage):
    data = bytearray(encoded(scene((40, 40)), format))
    data[offset : offset + len(damage)] = damage
    try:
        outcome = read_frame(bytes(data)).mode
    except InputError as error:
        outcome = error.code
    assert outcome == "RGB" or outcome.startswith("image_")


def test_a_missing_file_is_named_as_unreadable(tmp_path):
    with pytest.raises(InputError, match="cannot be read"):
        open_frame(tmp_path / "none.png")


@pytest.mark.parametrize(
    "spell",
    [
        base64.b64encode,
        base64.encodebytes,
        base64.urlsafe_b64encode,
        lambda data: base64.encodebytes(data).replace(b"\n", b"\r\n"),
        lambda data: base64.b64encode(data).rstrip(b"="),
        lambda data: b"data:image/jpeg;base64," + base64.encodebytes(data),
    ],
)
def test_base64_is_read_in_its_usual_spellings(spell):
    data = bytes(range(256))
    assert decode_base64(spell(data).decode()) == data


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("http://127.0.0.1/a.png", "image_url_refused"),
        ("frames/a.png", "image_not_base64"),
        ("é", "image_not_base64"),
    ],
)
def test_a_url_or_a_path_is_never_opened(text, code):
    with pytest.raises(InputError) as raised:
        decode_base64(text)
    assert raised.value.code == code
