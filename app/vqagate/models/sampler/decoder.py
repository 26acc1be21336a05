"""Gives the tokens of a tree their positions and masks, so that they can share one key-value cache."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from vqagate.models.sampler.fixed_steps import FixedSteps
from vqagate.models.sampler.prefix import Prefix
from vqagate.models.sampler.steps import GrowingSteps, Visible

# (model, its text model). Each entry has a test that its tree logits equal a plain forward pass.
_PROVEN = {
    ("idefics3", "llama"),
    ("smolvlm", "llama"),
    ("qwen2_5_vl", "qwen2_5_vl_text"),
    ("qwen3_vl", "qwen3_vl_text"),
    ("internvl", "qwen2"),
    ("internvl", "qwen3"),
    ("llava_onevision", "qwen2"),
    ("gemma3", "gemma3_text"),
    ("mllama", "mllama_text_model"),
    ("llama", "llama"),
    ("qwen2", "qwen2"),
    ("gpt2", "gpt2"),
}


def supports_shared_prefix(config: Any) -> bool:
    return (config.model_type, config.get_text_config().model_type) in _PROVEN


def read_prompt(model: Any, head: Prefix, tokens: list[int]) -> tuple[Prefix, Tensor]:
    """The state after the rest of a prompt, and the logits that follow it, [1, vocabulary]."""
    slots, steps = torch.arange(head.length + len(tokens)), GrowingSteps(model, [head])
    index = slots[head.length :]
    visible = _by_layer_type(model, slots[None, :] <= index[:, None], index, slots)
    logits = steps.forward(tokens, index + head.position_shift, visible, last_only=True)
    return replace(head, length=len(slots), layers=steps.layers), logits


class Decoder:
    """Grows a tree on each prompt. A node sees its own prompt and its own ancestors, and nothing else."""

    def __init__(self, model: Any, prompts: Sequence[Prefix], steps: FixedSteps | None = None) -> None:
        self._model, self._steps = model, steps or GrowingSteps(model, prompts)
        self._lengths = torch.tensor([prompt.length for prompt in prompts])
        self._shifts = torch.tensor([prompt.position_shift for prompt in prompts])
        self._prompt_of_slot = torch.repeat_interleave(self._lengths)
        # [slots]: where each slot stands in its own text
        self._text_index = torch.cat([torch.arange(prompt.length) for prompt in prompts])

    def grow(self, tokens: list[int], trees: list[int], ancestry: Tensor) -> Tensor:
        prompt = torch.tensor(trees)
        index = self._lengths[prompt] + ancestry.sum(dim=1) - 1
        self._text_index = torch.cat([self._text_index, index])
        seen = torch.cat([self._prompt_of_slot[None, :] == prompt[:, None], ancestry], dim=1)
        visible = _by_layer_type(self._model, seen, index, self._text_index)
        return self._steps.forward(tokens, index + self._shifts[prompt], visible)


def _by_layer_type(model: Any, seen: Tensor, index: Tensor, slot_index: Tensor) -> Visible:
    config = model.config.get_text_config()
    if not (layer_types := getattr(config, "layer_types", None)):
        return {None: seen}
    visible: Visible = {"full_attention": seen}
    if "sliding_attention" in layer_types:
        visible["sliding_attention"] = seen & (index[:, None] - slot_index[None, :] < config.sliding_window)
    return visible
