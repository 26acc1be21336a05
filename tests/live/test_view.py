import av
import numpy as np
import pytest
from matplotlib.cbook import get_sample_data
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter
from scipy import ndimage
from sklearn.datasets import load_sample_images

from tests.support.images import encoded
from tests.support.paths import shared_data
from tests.support.video import SIZE, tissue
from vqagate.data.media import read_frame
from vqagate.live.view import Viewer


def through_a_tube(frame, colour):
    hole = Image.new("L", SIZE)
    ImageDraw.Draw(hole).circle((160, 90), 55, 255)
    return Image.composite(frame, Image.new("RGB", SIZE, colour), hole)


def second_look(frame, check="endoscope"):
    viewer = Viewer(check)
    viewer.look(tissue(scene=4), 0)
    return viewer.look(frame.convert("RGB"), 0.5)


SPOILT = {
    "black": (lambda frame: Image.new("RGB", SIZE), "dark"),
    "dim": (lambda frame: ImageEnhance.Brightness(frame).enhance(0.2), "dark"),
    "white": (lambda frame: Image.new("RGB", SIZE, "white"), "smoke"),
    "smoke": (lambda frame: Image.blend(frame, Image.new("RGB", SIZE, (190,) * 3), 0.5), "smoke"),
    "out of focus": (lambda frame: frame.filter(ImageFilter.GaussianBlur(2)), "blurred"),
    "smeared": (lambda frame: Image.fromarray(ndimage.uniform_filter1d(np.array(frame), 15, 1)), "blurred"),
    "grey trocar": (lambda frame: through_a_tube(frame, (120, 118, 125)), "no_tissue"),
    "blue trocar": (lambda frame: through_a_tube(frame, (30, 60, 160)), "no_tissue"),
}


@pytest.mark.parametrize("size", [SIZE, (3840, 2160)])
@pytest.mark.parametrize("name", SPOILT)
def test_a_spoilt_frame_has_no_view_at_any_size(name, size):
    spoil, cause = SPOILT[name]
    view = second_look(spoil(tissue()).resize(size, Image.Resampling.NEAREST))
    assert (view.fault, view.is_surely_inside) == (cause, False)


def test_tissue_has_a_view_and_photographs_have_none():
    assert (second_look(tissue()).fault, second_look(tissue()).is_surely_inside) == (None, True)
    portrait = Image.open(get_sample_data("grace_hopper.jpg", asfileobj=False))
    faces = [portrait.crop(box) for box in [(130, 110, 400, 340), (180, 150, 350, 310)]]
    for photograph in [portrait, *faces, *map(Image.fromarray, load_sample_images().images)]:
        assert second_look(photograph).fault == "no_tissue"


def test_the_basic_check_passes_other_video_and_trusts_no_frame_to_be_inside():
    view = second_look(tissue().convert("L"), "basic")
    assert (view.fault, view.is_surely_inside) == (None, False)
    assert second_look(Image.new("RGB", SIZE), "basic").fault == "dark"


def test_a_frozen_picture_is_told_through_noise_and_a_running_clock():
    def frozen(second):
        ImageDraw.Draw(frame := tissue()).text((2, 2), f"12:00:{second:02}", fill="white")
        noisy = np.array(frame) + np.random.default_rng(second).normal(0, 2, (*SIZE[::-1], 3))
        return read_frame(encoded(Image.fromarray(noisy.clip(0, 255).astype(np.uint8)), "JPEG", quality=80))

    viewer = Viewer("endoscope")
    assert {viewer.look(frozen(second), second).fault for second in range(12)} == {"frozen"}
    # A frame that is merely sent twice is no freeze.
    looks = [viewer.look(tissue(5), time).fault for time in (12, 12.04, 12.5, 13)]
    assert looks == [None, None, None, "frozen"]


def test_a_cut_is_another_scene_or_a_step_back_in_time_and_not_a_pan_or_a_change_of_light():
    viewer, brighter = Viewer("endoscope"), ImageEnhance.Brightness(tissue(4)).enhance(1.6)
    frames = [(tissue(), 0), (tissue(4), 1), (brighter, 2), (tissue(scene=1), 3), (tissue(1, 1), 1)]
    assert [viewer.look(*each).is_cut for each in frames] == [False, False, False, True, True]


@pytest.mark.parametrize("scene", [0, 1, 2])
def test_a_fast_move_or_a_bright_instrument_is_no_cut(scene):
    entered = tissue(1, scene)
    ImageDraw.Draw(entered).line((0, 0, 250, 120), "white", 90)
    for frame in (tissue(17, scene), entered):
        viewer = Viewer("endoscope")
        viewer.look(tissue(0, scene), 0)
        assert not viewer.look(frame, 0.3).is_cut


def test_real_clips_have_a_view_unless_they_are_inside_the_trocar():
    for clip in shared_data("clips").glob("*.mp4"):
        viewer = Viewer("endoscope")
        with av.open(clip) as video:
            video.streams.video[0].codec_context.skip_frame = "NONREF"
            frames = (each for number, each in enumerate(video.decode(video=0)) if number % 8 == 0)
            stopped = np.mean([bool(viewer.look(each.to_image(), each.time).fault) for each in frames][1:])
        assert stopped == 1 if clip.stem == "VID05_1858" else stopped < 0.05
