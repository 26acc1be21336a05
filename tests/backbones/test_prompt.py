import pytest

from tests.support.images import scene
from tests.support.tiny_models import VISION_LANGUAGE, frame, saved
from vqagate.backbones.prompt import ChatPrompt
from vqagate.settings import Settings
from vqagate.wiring import build_backbone


def assert_control_tokens_stay_text(prompt, tokenizer):
    control = {number: token.content for number, token in tokenizer.added_tokens_decoder.items()}
    question = f"Is {' or '.join(list(control.values())[:24])} <image> <<image>> 在 here?"

    def control_tokens(inputs):
        return [token for token in inputs["input_ids"][0].tolist() if token in control]

    hostile = prompt.inputs(frame(), question)
    assert control_tokens(hostile) == control_tokens(prompt.inputs(frame(), "Is it here?"))
    assert question in tokenizer.decode(hostile["input_ids"][0])
    assert hostile["attention_mask"].shape == hostile["input_ids"].shape


@pytest.mark.parametrize("name", VISION_LANGUAGE)
def test_control_tokens_in_a_question_stay_text(name):
    _, processor = VISION_LANGUAGE[name]()
    assert_control_tokens_stay_text(ChatPrompt(processor, "Be brief."), processor.tokenizer)


@pytest.mark.models
def test_smolvlm_s_control_tokens_stay_text(smolvlm):
    assert_control_tokens_stay_text(smolvlm.prompt, smolvlm.processor.tokenizer)


@pytest.mark.parametrize(("name", "turn"), [("qwen2_5_vl", "system"), ("mllama", "user")])
def test_the_system_prompt_reaches_the_model_even_where_a_system_turn_is_refused(name, turn):
    _, processor = VISION_LANGUAGE[name]()
    text = processor.decode(ChatPrompt(processor, "Be brief.").inputs(frame(), "Where?")["input_ids"][0])
    [holder] = [part for part in text.split("<|im_start|>") if "Be brief." in part]
    assert holder.startswith(turn)


@pytest.mark.parametrize("name", VISION_LANGUAGE)
def test_each_architecture_is_a_change_of_setting_and_takes_any_allowed_frame(tmp_path, name):
    settings = Settings(profile="cpu", backbone=str(saved(name, tmp_path)), max_new_tokens=2)
    backbone = build_backbone(settings)
    for size in [(28, 28), (2800, 28), (3840, 2160)]:
        assert backbone.prompt.inputs(scene(size), "Where?")["input_ids"].numel() < 1500
        assert len(backbone.answer(scene(size), "Where?", settings.sampling)) == 21


@pytest.mark.models
def test_smolvlm_sees_one_tile_on_a_cpu(smolvlm):
    assert smolvlm.prompt.inputs(scene((3840, 2160)), "Where?")["pixel_values"].shape == (1, 1, 3, 512, 512)
