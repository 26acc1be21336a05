import pytest
import transformers as hf
from structlog.testing import capture_logs

from tests.support.images import scene
from tests.support.proof import plain_logits
from tests.support.tiny_models import VISION_LANGUAGE, saved, vision_language_model
from vqagate.config.settings import Settings
from vqagate.config.wiring import build_backbone
from vqagate.models.prompt import ChatPrompt
from vqagate.models.runtime.files import fingerprint

SIZES = [(1280, 720), (300, 300), (90, 700)]


def image_tokens(model, inputs):
    return int((inputs["input_ids"] == model.config.image_token_id).sum())


@pytest.mark.parametrize("name", ["qwen2_5_vl", "qwen3_vl", "smolvlm", "internvl", "llava_onevision"])
def test_a_frame_keeps_within_the_limit_and_the_model_takes_it(name):
    model, processor = vision_language_model(name)
    free, limited = ChatPrompt(processor, "", 10**6), ChatPrompt(VISION_LANGUAGE[name]()[1], "", 36)
    assert max(image_tokens(model, free.inputs(scene(size), "Where?")) for size in SIZES) > 36
    for size in SIZES:
        first, again = (limited.inputs(scene(size), "Where?") for _ in range(2))
        assert 12 <= image_tokens(model, first) <= 36
        assert first["pixel_values"].equal(again["pixel_values"])
        assert plain_logits(model, first, []).isfinite().all()


def test_internvl_at_its_real_size_gets_four_tiles_and_a_thumbnail():
    config, processor = VISION_LANGUAGE["internvl"]()
    processor.image_processor = hf.GotOcr2ImageProcessor(size={"height": 448, "width": 448})
    processor.image_seq_length = 256
    inputs = ChatPrompt(processor, "").inputs(scene((1080, 1080)), "Where?")
    assert (inputs["input_ids"] == config.image_token_id).sum() == 1280


@pytest.mark.parametrize(
    ("name", "most", "note"),
    [
        ("qwen2_5_vl", 1280, ""),
        ("qwen2_5_vl", 256, ", within 256 image tokens"),
        ("qwen3_vl", 1280, ", within 1280 image tokens"),
        ("llava_onevision", 64, ", within 64 image tokens"),
        ("gemma3", 64, ""),
    ],
)
def test_a_calibration_is_bound_to_a_limit_that_changes_what_the_model_sees(tmp_path, name, most, note):
    folder = saved(name, tmp_path)
    settings = Settings(profile="cpu", backbone=str(folder), max_image_tokens=most, fast_paths=False)
    assert build_backbone(settings).fingerprint == fingerprint(folder) + note


def test_a_model_that_cannot_do_with_so_few_sees_the_whole_frame_and_says_so(tmp_path):
    settings = Settings(profile="cpu", backbone=str(saved("llava", tmp_path)))
    with capture_logs() as logs:
        limited = build_backbone(settings.model_copy(update={"max_image_tokens": 8}))
    assert [log["least"] for log in logs if log["event"] == "image_tokens_over_limit"] == [16]
    expected = build_backbone(settings).prompt.inputs(scene(), "Where?")["pixel_values"]
    assert limited.prompt.inputs(scene(), "Where?")["pixel_values"].equal(expected)
