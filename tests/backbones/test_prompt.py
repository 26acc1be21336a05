import pytest
from structlog.testing import capture_logs

from tests.support.images import scene
from tests.support.tiny_models import PROVEN, VISION_LANGUAGE, frame, language_model, saved, tokenizer
from vqagate.config.settings import Settings
from vqagate.config.wiring import build_backbone
from vqagate.core.sampling import Sampling
from vqagate.language.thoughts import without_thoughts
from vqagate.models.completer import Completer
from vqagate.models.prompt import ChatPrompt
from vqagate.models.sampler import TokenRun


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


def test_a_template_gets_the_same_date_every_day_and_is_told_not_to_think():
    _, processor = VISION_LANGUAGE["mllama"]()
    processor.chat_template += (
        "{% if strftime_now is defined %}Today: {{ strftime_now('%d %b %Y') }}{% endif %}"
        "{% if enable_thinking is not false %}<think>{% endif %}"
    )
    prompt = ChatPrompt(processor, "")
    assert processor.decode(prompt.inputs(frame(), "Where?")["input_ids"][0]).endswith("Today: 26 Jul 2024")
    assert not prompt.opens_a_thought


def test_a_model_whose_prompt_opens_a_thought_gets_room_and_an_unfinished_thought_is_no_answer(
    tmp_path, monkeypatch
):
    monkeypatch.setattr("vqagate.core.sampling.THINKING_TOKENS", 6)
    template = saved("qwen2_5_vl", tmp_path) / "chat_template.jinja"
    template.write_text(template.read_text() + "<think>\n")
    backbone = build_backbone(Settings(profile="cpu", backbone=str(tmp_path), fast_paths=False))
    passes = []
    backbone.model.register_forward_hook(lambda *_: passes.append(1))
    [reply] = backbone.answer(frame(), "Where?", Sampling((0.0,), 1, 1.0, 2))
    assert (len(passes), reply.cut_off, without_thoughts(reply.text)) == (8, True, "")


def test_special_tokens_are_dropped_from_a_reply_unless_they_mark_a_thought():
    own = tokenizer()
    own.add_tokens(["[THINK]", "[/THINK]"], special_tokens=True)
    run = TokenRun(own.encode("[THINK]No[/THINK]Yes<pad>"), cut_off=False)
    assert Completer(language_model("llama"), own)._texts([run])[0].text == "[THINK]No[/THINK]Yes"


@pytest.mark.parametrize("name", VISION_LANGUAGE)
def test_each_architecture_is_a_change_of_setting_and_takes_any_allowed_frame(tmp_path, name):
    settings = Settings(profile="cpu", backbone=str(saved(name, tmp_path)), max_new_tokens=2)
    with capture_logs() as logs:
        backbone = build_backbone(settings)
    assert {path.state for path in backbone.fast_paths} <= {"on"}
    assert (backbone.sampler_path, [log["event"] for log in logs]) == (
        ("shared-prefix", []) if name in PROVEN else ("generate", ["plain_sampler"])
    )
    for size in [(28, 28), (2800, 28), (3840, 2160)]:
        assert backbone.prompt.inputs(scene(size), "Where?")["input_ids"].numel() < 1500
        assert len(backbone.answer(scene(size), "Where?", settings.sampling)) == 21


@pytest.mark.models
def test_smolvlm_sees_one_tile_on_a_cpu(smolvlm):
    assert smolvlm.prompt.inputs(scene((3840, 2160)), "Where?")["pixel_values"].shape == (1, 1, 3, 512, 512)
