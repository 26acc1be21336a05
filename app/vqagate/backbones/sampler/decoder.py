"""Runs a transformers model over a tree of tokens that share one key-value cache."""

import inspect
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from transformers import DynamicCache

from vqagate.backbones.sampler.tokens import ModelInputs, on_device

# (model, its text model). Each entry has a test that its tree logits equal a plain forward pass.
_PROVEN = {
    ("idefics3", "llama"),
    ("qwen2_5_vl", "qwen2_5_vl_text"),
    ("gemma3", "gemma3_text"),
    ("mllama", "mllama_text_model"),
    ("llama", "llama"),
    ("qwen2", "qwen2"),
}


def supports_shared_prefix(config: Any) -> bool:
    return (config.model_type, config.get_text_config().model_type) in _PROVEN


@dataclass(frozen=True)
class Prefix:
    """The model's state after the head of a prompt, image included. Decoding never changes it."""

    length: int
    layers: list[tuple[Tensor, Tensor]]  # keys and values, each [1, heads, slots, head size]
    # Qwen2.5-VL gives an image fewer positions than tokens, so later text sits at index + shift.
    position_shift: int
    # Mllama: the image tiles that later text may attend to, [1, 1, images, tiles].
    cross_attention_mask: Tensor | None

    @property
    def size_in_bytes(self) -> int:
        return sum(keys.nbytes + values.nbytes for keys, values in self.layers)


def cache_argument(model: Any) -> str:
    """transformers is renaming `past_key_values` to `cache`."""
    return "cache" if "cache" in inspect.signature(model.forward).parameters else "past_key_values"


def encode_prefix(model: Any, inputs: ModelInputs) -> Prefix:
    # Without a config every layer keeps all its slots. A sliding-window cache would drop the oldest,
    # but in a tree the slot order is not the text order: the masks apply the window instead.
    cache = DynamicCache()
    inputs = on_device(inputs, model.device, model.dtype)
    model(**inputs, **{cache_argument(model): cache}, use_cache=True, logits_to_keep=1)
    shift = getattr(model.base_model, "rope_deltas", None)
    tiles = inputs.get("cross_attention_mask")
    return Prefix(
        length=inputs["input_ids" if "input_ids" in inputs else "inputs_embeds"].shape[1],
        layers=[(layer.keys, layer.values) for layer in cache.layers],
        position_shift=0 if shift is None else int(shift),
        cross_attention_mask=None if tiles is None else tiles[:, -1:],
    )


class Decoder:
    """Continues one `Prefix`: first `read` the rest of the prompt, then `grow` the tree."""

    def __init__(self, model: Any, prefix: Prefix) -> None:
        self._model, self._prefix = model, prefix
        self._device, self._dtype = model.device, model.dtype
        text_config = model.config.get_text_config()
        self._layer_types = set(getattr(text_config, "layer_types", None) or ())
        self._window: int = getattr(text_config, "sliding_window", None) or 0
        cache = DynamicCache()
        for layer, (keys, values) in enumerate(prefix.layers):
            cache.update(keys, values, layer)
        self._cache = {cache_argument(model): cache}
        self._prompt_length = prefix.length
        self._text_index = torch.arange(prefix.length)  # [slots]: where each slot stands in its own text

    def read(self, tokens: list[int]) -> Tensor:
        """The logits that follow the prompt's last token, [1, vocabulary]."""
        index = self._prompt_length + torch.arange(len(tokens))
        self._prompt_length += len(tokens)
        visible = torch.arange(self._prompt_length)[None, :] <= index[:, None]
        return self._forward(tokens, index, visible, logits_to_keep=1)

    def grow(self, tokens: list[int], ancestry: Tensor) -> Tensor:
        index = self._prompt_length + ancestry.sum(dim=1) - 1
        visible = torch.cat([ancestry.new_ones(len(tokens), self._prompt_length), ancestry], dim=1)
        return self._forward(tokens, index, visible, logits_to_keep=len(tokens))

    def _forward(self, tokens: list[int], index: Tensor, visible: Tensor, logits_to_keep: int) -> Tensor:
        """`index` is [tokens]; `visible` is [tokens, slots], with the new slots last."""
        self._text_index = torch.cat([self._text_index, index])
        extra = {}
        if (tiles := self._prefix.cross_attention_mask) is not None:
            # Mllama slices this mask by cache slot.
            extra["cross_attention_mask"] = tiles.expand(-1, len(self._text_index), -1, -1)
        logits: Tensor = self._model(
            input_ids=torch.tensor([tokens], device=self._device),
            position_ids=(index + self._prefix.position_shift)[None].to(self._device),
            attention_mask=self._masks(index, visible),
            use_cache=True,
            logits_to_keep=logits_to_keep,
            **self._cache,
            **extra,
        ).logits
        return logits[0]

    def _masks(self, index: Tensor, visible: Tensor) -> Tensor | dict[str, Tensor]:
        if not self._layer_types:
            return self._additive(visible)
        masks = {"full_attention": self._additive(visible)}
        if "sliding_attention" in self._layer_types:
            near = index[:, None] - self._text_index[None, :] < self._window
            masks["sliding_attention"] = self._additive(visible & near)
        return masks

    def _additive(self, visible: Tensor) -> Tensor:
        mask = torch.zeros(visible.shape, dtype=self._dtype)
        return mask.masked_fill_(~visible, torch.finfo(self._dtype).min)[None, None].to(self._device)
