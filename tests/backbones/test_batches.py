"""Several prompts in one cache, and steps of a fixed shape: both must give the plain logits."""

from dataclasses import replace
from functools import partial

import pytest
import torch

from tests.support.images import scene
from tests.support.proof import BRANCHING, assert_tree_equals_plain, logits_drawn_from, plain_logits
from tests.support.tiny_models import PROVEN, frame, vision_language_model
from vqagate.core.deadline import Deadline
from vqagate.core.errors import DeadlineError
from vqagate.models.prompt import ChatPrompt
from vqagate.models.sampler import PlainSampler, SharedPrefixSampler, fixed_steps

STOPS = set(range(256, 288))
JOINING = [name for name in PROVEN if name != "mllama"]
DEVICES = [
    "cpu",
    pytest.param(
        "cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="Needs a CUDA device.")
    ),
]
SAMPLINGS = [
    BRANCHING,
    replace(BRANCHING, seed=1, max_new_tokens=5),
    replace(BRANCHING, temperatures=(1.0,) * 3),
]


def asked(name, device="cpu"):
    model, processor = vision_language_model(name)
    prompt = ChatPrompt(processor, "Be brief.")
    rows = [
        (frame(), "Where is the grasper?"),
        (frame(1).resize((84, 196)), "What?"),
        (frame(2), "Where is the grasper?"),
    ]
    return model.to(device), [prompt.inputs(*row) for row in rows]


def assert_each_gets_its_own_plain_logits(sampler, model, inputs, samplings, tolerance=2e-4):
    results, logits = logits_drawn_from(lambda: sampler.sample_together(inputs, samplings))
    rows = [(own, run) for own, runs in zip(inputs, results, strict=True) for run in runs]
    for (own, run), seen in zip(rows, logits, strict=True):
        torch.testing.assert_close(
            seen, plain_logits(model, own, run.tokens[: len(seen) - 1]), atol=tolerance, rtol=0
        )
    return results


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    ("name", "fixed"), [("qwen2_5_vl", False), ("gemma3", False), *((name, True) for name in JOINING)]
)
def test_in_a_batch_each_prompt_gets_what_it_would_get_alone(name, fixed, device):
    model, inputs = asked(name, device)
    sampler = SharedPrefixSampler(model, STOPS, fixed_shapes=fixed)
    together = assert_each_gets_its_own_plain_logits(sampler, model, inputs, SAMPLINGS)
    assert together == list(map(SharedPrefixSampler(model, STOPS).sample, inputs, SAMPLINGS))


@pytest.mark.models
def test_so_it_does_on_real_smolvlm(smolvlm):
    inputs = [smolvlm.prompt.inputs(scene(colour=colour), "What color is it?") for colour in ("red", "blue")]
    sampling = replace(BRANCHING, temperatures=(0.1, 2.0), max_new_tokens=6)
    sampler = SharedPrefixSampler(smolvlm.model, ())
    assert_each_gets_its_own_plain_logits(sampler, smolvlm.model, inputs, [sampling] * 2, 1e-3)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("name", ["qwen2_5_vl", "gemma3"])
def test_a_fixed_shape_is_used_again_and_keeps_nothing_of_the_last_request(name, device):
    model, inputs = asked(name, device)
    sampler = SharedPrefixSampler(model, STOPS, fixed_shapes=True)
    for own in inputs:
        assert_tree_equals_plain(sampler, own, partial(plain_logits, model, own))
        [steps] = sampler.shapes.kept.values()
        assert steps.replays_a_graph == (device == "cuda")
        assert not any(held.any() for pair in steps._cache.held for held in pair)


def test_a_shape_without_room_takes_the_plain_steps(monkeypatch):
    monkeypatch.setattr(fixed_steps, "_MOST_BYTES", 1000)
    model, [own, *_] = asked("gemma3")
    sampler = SharedPrefixSampler(model, STOPS, fixed_shapes=True)
    assert_tree_equals_plain(sampler, own, partial(plain_logits, model, own))
    assert sampler.shapes.kept == {}


def test_a_late_request_leaves_the_batch_alone():
    model, inputs = asked("gemma3")
    sampler, deadline, passes = SharedPrefixSampler(model, ()), Deadline(), []
    alone = sampler.sample(inputs[1], BRANCHING)
    model.register_forward_hook(
        lambda *_: passes.append(1) or (deadline.abandon() if len(passes) == 7 else None)
    )
    late, other = sampler.sample_together(inputs[:2], [replace(BRANCHING, deadline=deadline), BRANCHING])
    assert (type(late), other) == (DeadlineError, alone)
    passes.clear()
    [late] = sampler.sample_together(inputs[:1], [replace(BRANCHING, deadline=deadline)])
    assert (type(late), passes) == (DeadlineError, [])


@pytest.mark.parametrize("kind", [SharedPrefixSampler, PlainSampler])
def test_work_stops_at_the_token_after_its_deadline(kind):
    model, inputs = asked("gemma3")
    deadline, passes = Deadline(), []
    model.register_forward_hook(
        lambda *_: passes.append(1) or (deadline.abandon() if len(passes) == 4 else None)
    )
    with pytest.raises(DeadlineError):
        kind(model, {300}).sample(inputs[0], replace(BRANCHING, deadline=deadline))
    assert len(passes) == 4
