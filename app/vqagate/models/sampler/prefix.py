"""The model's state after a prompt, or after the head of one."""

from dataclasses import dataclass
from typing import Any

from torch import Tensor
from transformers import DynamicCache

from vqagate.models.sampler.tokens import ModelInputs, on_device

Layers = list[tuple[Tensor, Tensor]]  # keys and values, each [1, heads, slots, head size]


@dataclass(frozen=True)
class Prefix:
    """Decoding never changes it."""

    length: int
    layers: Layers
    # Qwen-VL gives an image fewer positions than tokens, so later text sits at index + shift.
    position_shift: int
    # Mllama: the image tiles that later text may attend to, [1, 1, images, tiles].
    cross_attention_mask: Tensor | None

    @property
    def size_in_bytes(self) -> int:
        return sum(keys.nbytes + values.nbytes for keys, values in self.layers)


def encode_prefix(model: Any, inputs: ModelInputs) -> Prefix:
    # Without a config every layer keeps all its slots. A sliding-window cache would drop the oldest,
    # but in a tree the slot order is not the text order: the masks apply the window instead.
    cache = DynamicCache()
    inputs = on_device(inputs, model.device, model.dtype)
    model(**inputs, cache=cache, use_cache=True, logits_to_keep=1)
    shift = getattr(model.base_model, "rope_deltas", None)
    tiles = inputs.get("cross_attention_mask")
    return Prefix(
        length=inputs["input_ids" if "input_ids" in inputs else "inputs_embeds"].shape[1],
        layers=[(layer.keys, layer.values) for layer in cache.layers],
        position_shift=0 if shift is None else int(shift),
        cross_attention_mask=None if tiles is None else tiles[:, -1:],
    )
