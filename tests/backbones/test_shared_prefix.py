from dataclasses import replace
from functools import partial

import pytest
import torch

from tests.support import tiny_models
from tests.support.images import scene
from tests.support.proof import BRANCHING, assert_tree_equals_plain, logits_drawn_from, plain_logits
from tests.support.tiny_models import GEMMA_WINDOW, PROVEN, frame, language_model, vision_language_model
from vqagate.config.wiring import build_backbone
from vqagate.models.prompt import ChatPrompt
from vqagate.models.sampler import PlainSampler, SharedPrefixSampler, supports_shared_prefix

QUESTION = "Where is the grasper?"
# A sample that drew one of these would, in a plain pass, be taken for a second image.
STOPS = set(range(256, 288))
NEEDS_GPU = pytest.mark.skipif(not torch.cuda.is_available(), reason="Needs a CUDA device.")


def tiny(name):
    model, processor = vision_language_model(name)
    return model, ChatPrompt(processor, "Be brief.")


def calls_to(module):
    calls = []
    module.register_forward_hook(lambda _, args, kwargs, out: calls.append(kwargs), with_kwargs=True)
    return calls


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=NEEDS_GPU)])
@pytest.mark.parametrize("attention", ["sdpa", "eager"])
@pytest.mark.parametrize("name", PROVEN)
def test_logits_equal_a_plain_pass(name, attention, device):
    model, prompt = tiny(name)
    model.to(device).set_attn_implementation(attention)
    inputs = prompt.inputs(frame(), QUESTION)
    assert supports_shared_prefix(model.config)
    runs = assert_tree_equals_plain(
        SharedPrefixSampler(model, STOPS), inputs, partial(plain_logits, model, inputs)
    )
    assert min(len(QUESTION), max(len(run.tokens) for run in runs)) > GEMMA_WINDOW
    other_frame = plain_logits(model, prompt.inputs(frame(1), QUESTION), [])
    assert (other_frame - plain_logits(model, inputs, [])).abs().max() > 0.005, "The image must matter."


@pytest.mark.parametrize("name", ["llama", "qwen2"])
def test_a_paraphraser_s_logits_equal_a_plain_pass(name):
    model, inputs = language_model(name), {"input_ids": torch.arange(20)[None]}
    assert supports_shared_prefix(model.config)
    assert_tree_equals_plain(SharedPrefixSampler(model, STOPS), inputs, partial(plain_logits, model, inputs))


@pytest.mark.models
def test_real_smolvlm_s_logits_equal_a_plain_pass_of_the_stock_model(smolvlm):
    from transformers import AutoModelForImageTextToText

    stock = AutoModelForImageTextToText.from_pretrained(smolvlm.model.name_or_path, dtype=torch.float32)
    inputs = smolvlm.prompt.inputs(scene(), "Describe the image.")
    sampling = replace(BRANCHING, temperatures=(0.1, 2.0, 2.0, 2.0))
    assert smolvlm.sampler_path == "shared-prefix"
    assert_tree_equals_plain(
        SharedPrefixSampler(smolvlm.model, ()), inputs, partial(plain_logits, stock, inputs), sampling, 1e-3
    )


@pytest.mark.parametrize("name", PROVEN)
def test_the_tree_draws_the_same_tokens_as_batched_generate(name):
    model, prompt = tiny(name)
    inputs = prompt.inputs(frame(), QUESTION)
    tree = SharedPrefixSampler(model, STOPS).sample(inputs, BRANCHING)
    assert tree == PlainSampler(model, STOPS).sample(inputs, BRANCHING)


def test_the_image_and_each_distinct_prefix_are_computed_once():
    model, prompt = tiny("gemma3")
    passes, encodings = calls_to(model), calls_to(model.model.vision_tower)
    inputs = prompt.inputs(frame(), QUESTION)
    runs = SharedPrefixSampler(model, ()).sample(inputs, replace(BRANCHING, temperatures=(0.5,) * 21))
    prefixes = {tuple(run.tokens[:end]) for run in runs for end in range(1, len(run.tokens))}
    assert len(encodings) == 1
    assert len(prefixes) < 21 * 11
    assert sum(each["input_ids"].numel() for each in passes) == inputs["input_ids"].numel() + len(prefixes)


@pytest.mark.parametrize("name", PROVEN)
def test_a_remembered_frame_gives_the_same_logits_and_is_never_taken_for_another(name):
    model, prompt = tiny(name)
    passes = calls_to(model)
    almost_the_same = frame()
    almost_the_same.paste("white", (0, 0, 5, 5))
    asked = [
        prompt.inputs(image, question)
        for question in (QUESTION, "What is it?")
        for image in (frame(), almost_the_same, frame(1).resize((84, 196)))
    ]

    def logits(sampler):
        return [logits_drawn_from(partial(sampler.sample, inputs, BRANCHING))[1] for inputs in asked]

    remembered = logits(SharedPrefixSampler(model, STOPS, cache_bytes=2**24))
    assert sum("pixel_values" in each for each in passes) == 3
    torch.testing.assert_close(remembered, logits(SharedPrefixSampler(model, STOPS)), atol=0, rtol=0)


def test_the_frame_cache_keeps_to_its_size():
    model, prompt = tiny("gemma3")
    encodings = calls_to(model.model.vision_tower)
    head_tokens = prompt.inputs(frame(), QUESTION)["input_ids"][0].tolist().index(tiny_models.STOP) + 16
    one_prefix = head_tokens * 3 * 2 * 16 * 4  # tokens, layers, keys and values, head size, bytes
    sampler = SharedPrefixSampler(model, STOPS, cache_bytes=int(2.5 * one_prefix))
    counts = []
    for seed in (0, 1, 0, 2, 0, 1):
        sampler.sample(prompt.inputs(frame(seed), QUESTION), replace(BRANCHING, max_new_tokens=1))
        counts.append(len(encodings))
    assert counts == [1, 2, 2, 3, 3, 4]


@pytest.mark.models
def test_real_smolvlm2_takes_every_fast_path_and_sees_the_frame(cpu_settings):
    settings = cpu_settings.model_copy(update={"backbone": "HuggingFaceTB/SmolVLM2-256M-Video-Instruct"})
    backbone = build_backbone(settings)
    assert backbone.sampler_path == "shared-prefix"
    assert {path.state for path in backbone.fast_paths} == {"on"}
    greedy = replace(settings.sampling, temperatures=(0.0,), max_new_tokens=12)
    [reply] = backbone.answer(scene(colour="blue"), "What color is the shape?", greedy)
    assert "blue" in reply.text.lower()
