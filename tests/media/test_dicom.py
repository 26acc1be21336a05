import io
import re

import numpy as np
import pydicom
import pytest
from pydicom import Dataset, uid

from tests.support.dicom import PATIENT, dicom, distance, lossless_jpeg, recoded, refusal, saved
from tests.support.images import encoded, scene
from tests.support.service import WEIGHTLESS, ask, environment, serve_command, serving
from tests.support.weightless import ScriptedBackbone
from vqagate.data.media import read_frame

SCENE = scene()
COLOURS = ("red", "lime", "blue")
CLIP = np.array([scene(colour=colour) for colour in COLOURS])
JPEG = encoded(SCENE, "JPEG", quality=95, subsampling=1)
WITH_ADOBE = JPEG[:20] + b"\xff\xee\x00\x0eAdobe\x00\x64\x00\x00\x00\x00\x01" + JPEG[20:]
RAMP = np.tile(np.arange(0, 4000, 100, dtype=np.uint16), (32, 1))
GREY = (RAMP // 16).astype(np.uint8)


def item(**tags):
    made = Dataset()
    made.update(tags)
    return made


def planar():
    dataset = pydicom.dcmread(io.BytesIO(dicom(SCENE, PlanarConfiguration=1)))
    dataset.PixelData = np.asarray(SCENE).transpose(2, 0, 1).tobytes()
    return saved(dataset)


def palette(scale=257):
    indexed = SCENE.quantize(4)
    tables = np.resize(indexed.getpalette(), (256, 3)).T.astype("<u2") * scale
    tags = {}
    for colour, table in zip(("Red", "Green", "Blue"), tables, strict=True):
        tags[f"{colour}PaletteColorLookupTableDescriptor"] = [256, 0, 16]
        tags[f"{colour}PaletteColorLookupTableData"] = table.tobytes()
    return dicom(indexed, "PALETTE COLOR", **tags)


IN_COLOUR = {
    "rgb": lambda: dicom(SCENE),
    "implicit": lambda: dicom(SCENE, TransferSyntaxUID=uid.ImplicitVRLittleEndian),
    "planar": planar,
    "ten bits": lambda: dicom(np.asarray(SCENE, np.uint16) * 4, bits=10),
    "ybr": lambda: dicom(SCENE.convert("YCbCr"), "YBR_FULL"),
    "ybr 4:2:2": lambda: dicom(SCENE.convert("YCbCr"), "YBR_FULL_422"),
    "jpeg": lambda: dicom(SCENE, "YBR_FULL_422", compressed=[JPEG]),
    "jpeg of ybr that is labelled rgb": lambda: dicom(SCENE, "RGB", compressed=[JPEG]),
    "jpeg with adobe's marker": lambda: dicom(SCENE, "YBR_FULL_422", compressed=[WITH_ADOBE]),
    "jpeg with both markers": lambda: dicom(SCENE, compressed=[WITH_ADOBE]),
    "jpeg of rgb": lambda: dicom(SCENE, compressed=[encoded(SCENE, "JPEG", quality=95, keep_rgb=True)]),
    "jpeg 2000": lambda: dicom(
        SCENE, compressed=[encoded(SCENE, "JPEG2000", no_jp2=True)], syntax=uid.JPEG2000
    ),
    "rle": lambda: recoded(dicom(SCENE), uid.RLELossless),
    "palette": palette,
    "palette of 8 bits in entries of 16": lambda: palette(1),
}


@pytest.mark.filterwarnings("ignore:.*Photometric Interpretation")
@pytest.mark.parametrize("kind", IN_COLOUR)
def test_colour_arrives_as_the_viewer_shows_it(kind):
    frame = read_frame(IN_COLOUR[kind]())
    assert (frame.mode, frame.info) == ("RGB", {})
    assert distance(frame, SCENE) < 1.5


WINDOW = {"WindowCenter": 2000, "WindowWidth": 1000}
SHIFTED = {"RescaleSlope": 1, "RescaleIntercept": -2000}


@pytest.mark.parametrize(
    ("photometric", "tags", "black", "white"),
    [
        ("MONOCHROME2", {}, 0, 3900),
        ("MONOCHROME2", {"WindowCenter": None, "WindowWidth": None}, 0, 3900),
        ("MONOCHROME2", WINDOW, 1500, 2500),
        ("MONOCHROME2", {"WindowCenter": [2000, 40], "WindowWidth": [1000, 80]}, 1500, 2500),
        ("MONOCHROME2", {"WindowCenter": 2000, "WindowWidth": 16000}, -6000, 10000),
        ("MONOCHROME1", WINDOW, 2500, 1500),
        ("MONOCHROME2", WINDOW | {"PresentationLUTShape": "INVERSE"}, 2500, 1500),
        ("MONOCHROME1", WINDOW | {"PresentationLUTShape": "INVERSE"}, 2500, 1500),
        ("MONOCHROME2", SHIFTED | {"WindowCenter": 0, "WindowWidth": 1000}, 1500, 2500),
        (
            "MONOCHROME2",
            {"SharedFunctionalGroupsSequence": [item(FrameVOILUTSequence=[item(**WINDOW)])]},
            1500,
            2500,
        ),
    ],
)
def test_grey_is_windowed(photometric, tags, black, white):
    frame = read_frame(dicom(RAMP, photometric, 12, **tags))
    expected = (255 * (RAMP.astype(float) - black) / (white - black)).clip(0, 255)
    assert distance(frame.convert("L"), expected) < 0.6


@pytest.mark.parametrize("as_jpeg", [False, True])
def test_the_index_chooses_the_frame(as_jpeg):
    jpegs = [encoded(scene(colour=colour), "JPEG", quality=95) for colour in COLOURS]
    clip = dicom(CLIP, "YBR_FULL_422", compressed=jpegs) if as_jpeg else dicom(CLIP)
    backbone = ScriptedBackbone()
    with serving(backbone) as client:
        for index, expected in enumerate(CLIP):
            assert ask(client, clip, frame_index=index).status_code == 200
            assert distance(backbone.calls[-1][0], expected) < 1.5
        assert ask(client, clip).json()["code"] == "image_has_several_frames"
        assert ask(client, clip, frame_index=3).json()["code"] == "frame_index_out_of_range"
        assert ask(client, clip, frame_index=-1).json()["code"] == "field_invalid"
        assert ask(client, frame_index=1).json()["code"] == "frame_index_out_of_range"


def relabelled(syntax):
    """pydicom writes no file in a syntax that it does not know."""
    old = uid.JPEG2000.encode()
    return dicom(SCENE, compressed=[JPEG], syntax=uid.JPEG2000).replace(old, syntax.ljust(len(old), b"\0"))


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (dicom(SCENE)[:-5000], "image_damaged: .*pixel data is cut short"),
        (dicom(SCENE)[:500], "image_empty"),
        (dicom(SCENE)[:132], "image_damaged: .*no transfer syntax"),
        (dicom(SCENE)[132:], "image_format_unknown: .*without its file header"),
        (dicom(SCENE, compressed=[JPEG])[:-900], "image_damaged: .*ends before"),
        (dicom(SCENE, "YBR_FULL_422", compressed=[JPEG[:-900]]), "image_damaged: .*cut short"),
        (dicom(SCENE, compressed=[encoded(scene((240, 320)), "JPEG")]), "image_damaged: .*another size"),
        (
            dicom(SCENE, compressed=[encoded(SCENE.convert("L"), "JPEG")]),
            "image_damaged: .*number of colours",
        ),
        (dicom(SCENE, compressed=[encoded(SCENE)]), "image_damaged: .*not compressed as"),
        (dicom(SCENE, compressed=[JPEG.replace(b"\xff\xc0", b"\xff\xc5")]), "format_unknown: .*hierarchical"),
        (dicom(RAMP, "MONOCHROME2", 12, [lossless_jpeg(RAMP, 12)[:-90]]), "image_damaged: .*cut short"),
        (dicom(GREY, "MONOCHROME2", 8, [lossless_jpeg(GREY)[:-90]]), "image_damaged: .*cut short"),
        (dicom(SCENE, Rows=60000, Columns=60000), "image_too_many_pixels"),
        (dicom(SCENE, Rows=None), "image_damaged: .*lacks the tag Rows"),
        (dicom(scene((20, 20))), "image_too_small"),
        (dicom(SCENE, PhotometricInterpretation="HSV"), "image_format_unknown: .*photometric"),
        (dicom(SCENE, PhotometricInterpretation="MONOCHROME2"), "image_damaged: .*samples per pixel"),
        (dicom(RAMP, "PALETTE COLOR", 12), "image_damaged: .*palette"),
        (relabelled(b"1.2.840.10008.1.2.4.94"), "image_format_unknown: .*never fetched"),
        (relabelled(b"1.2.840.10008.1.2.4.53"), "image_format_unknown: .*Spectral Selection"),
        (relabelled(b"1.2.3.19470211"), r"image_format_unknown: \D*private or unknown\D*$"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_with_its_cause(data, cause):
    assert re.search(cause, refusal(data))


@pytest.mark.filterwarnings("ignore")
def test_no_tag_reaches_the_log_or_the_store(tmp_path):
    # pydicom quotes a character set that it does not know, and an interpretation that it cannot decode.
    warned_of = dicom(SCENE, SpecificCharacterSet="ISO_IR 192").replace(b"ISO_IR 192", PATIENT[:10].encode())
    undecodable = dicom(SCENE, PhotometricInterpretation=PATIENT)
    env = environment(keep_frames=True, log_level="debug")
    with serve_command(tmp_path / "log", env, WEIGHTLESS) as (_, client):
        replies = [ask(client, warned_of), ask(client, undecodable)]
        assert [reply.status_code for reply in replies] == [200, 415]
        assert client.get(f"/v1/audit/decisions/{replies[0].json()['id']}/frame").status_code == 200
    written = b"".join(
        [replies[1].content, *(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())]
    )
    assert PATIENT[:10].lower().encode() not in written.lower()
