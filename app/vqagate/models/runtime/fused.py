"""Layers in fewer, larger operations. On a CPU, half of a stock decoding step goes to starting small ones."""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import rms_norm, scaled_dot_product_attention, silu

from vqagate.models.runtime.deberta import can_trim, trim_deberta
from vqagate.models.runtime.packed import ACTIVATIONS, PackedLinear, can_pack, product, side_by_side
from vqagate.models.runtime.vision import VisionBlock, attend_at_once

# Packing removes `layer.weight`, so it is used only where a test shows that the outputs stay the same.
_PROVEN = {"bert", "deberta-v2", "idefics3", "llama", "smolvlm"}
_FEW_TOKENS = 512  # up to this many, the scores of all heads fit the cache together


def can_speed_up(model: Any) -> bool:
    return can_trim(model) or _can_pack(model)


def speed_up(model: Any) -> None:
    """In place, for inference only."""
    if can_trim(model):
        trim_deberta(model)
    if _can_pack(model):
        _replace_within(model)


def packed_block(block: VisionBlock) -> nn.Module:
    merge, narrow = _scaled(block.merge, block.first_scale), _scaled(block.narrow, block.second_scale)
    norms = block.first_norm, block.second_norm
    return _VisionLayer(block.heads, norms, (block.project, merge, block.widen, narrow), "gelu")


@torch.no_grad()
def _scaled(linear: nn.Linear, scale: Tensor) -> nn.Linear:
    scaled = deepcopy(linear)
    scaled.weight.mul_(scale[:, None])
    scaled.bias.mul_(scale)
    return scaled


def _can_pack(model: Any) -> bool:
    return model.config.model_type in _PROVEN and can_pack(model.device, model.dtype)


def _replace_within(parent: nn.Module) -> None:
    # By name, so that each stock layer is freed before the next is copied.
    for name in [name for name, _ in parent.named_children()]:
        if (faster := _faster(parent.get_submodule(name))) is None:
            _replace_within(parent.get_submodule(name))
        else:
            setattr(parent, name, faster)


def _faster(module: Any) -> nn.Module | None:
    kind = type(module).__name__
    if kind == "LlamaDecoderLayer" and module.mlp.config.hidden_act == "silu":
        return _LlamaLayer(module)
    if (
        kind in {"Idefics3EncoderLayer", "SmolVLMEncoderLayer"}
        and module.mlp.config.hidden_act in ACTIVATIONS
    ):
        attention, mlp = module.self_attn, module.mlp
        project = side_by_side([attention.q_proj, attention.k_proj, attention.v_proj])
        linears = project, attention.out_proj, mlp.fc1, mlp.fc2
        norms = module.layer_norm1, module.layer_norm2
        return _VisionLayer(attention.num_heads, norms, linears, mlp.config.hidden_act)
    return PackedLinear(module) if type(module) is nn.Linear else None


class _LlamaLayer(nn.Module):
    def __init__(self, stock: Any) -> None:
        super().__init__()
        attention, mlp = stock.self_attn, stock.mlp
        self._number, self._head_size = attention.layer_idx, attention.head_dim
        self._heads = attention.config.num_attention_heads
        self._shared_heads = attention.config.num_key_value_heads
        self._epsilon = attention.config.rms_norm_eps
        self._scales = stock.input_layernorm.weight.detach(), stock.post_attention_layernorm.weight.detach()
        self._signs = self._scales[0].new_tensor([-1, 1]).repeat_interleave(self._head_size // 2)
        self.project = PackedLinear(side_by_side([attention.q_proj, attention.k_proj, attention.v_proj]))
        self.merge = PackedLinear(attention.o_proj)
        self.widen = PackedLinear(side_by_side([mlp.gate_proj, mlp.up_proj]))
        self.narrow = PackedLinear(mlp.down_proj)

    def forward(
        self,
        hidden: Tensor,
        attention_mask: Tensor | None,
        position_embeddings: tuple[Tensor, Tensor],
        cache: Any = None,
        **_: Any,
    ) -> Tensor:
        batch, tokens, width = hidden.shape
        turned = self._heads + self._shared_heads
        # [batch, heads of queries, then of keys, then of values, tokens, head size]
        heads = self.project(rms_norm(hidden, [width], self._scales[0], self._epsilon))
        heads = heads.view(batch, tokens, -1, self._head_size).transpose(1, 2)
        rotated = self._rotate(heads[:, :turned], *position_embeddings)
        queries, keys, values = rotated[:, : self._heads], rotated[:, self._heads :], heads[:, turned:]
        if cache is not None:
            keys, values = cache.update(keys, values, self._number)
        # transformers leaves the mask out only for one token, or for a whole text without padding.
        causal = attention_mask is None and tokens > 1
        # Over a few tokens, torch's attention is several times slower in bfloat16 than in float32.
        if attention_mask is not None and attention_mask.is_floating_point():
            attention_mask = attention_mask.float()
        attended = scaled_dot_product_attention(
            queries.float(), keys.float(), values.float(), attention_mask, is_causal=causal, enable_gqa=True
        ).to(hidden.dtype)
        hidden = self.merge(attended.transpose(1, 2).flatten(2)).add_(hidden)
        gate, up = self.widen(rms_norm(hidden, [width], self._scales[1], self._epsilon)).chunk(2, dim=-1)
        output: Tensor = self.narrow(silu(gate).mul_(up)).add_(hidden)
        return output

    def _rotate(self, heads: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
        swapped = heads.roll(self._head_size // 2, dims=-1)
        return (heads * cos[:, None]).addcmul_(swapped, (sin * self._signs)[:, None])


class _VisionLayer(nn.Module):
    def __init__(
        self, heads: int, norms: Sequence[nn.Module], linears: Sequence[nn.Linear], activation: str
    ) -> None:
        super().__init__()
        project, merge, widen, narrow = linears
        self._heads = heads
        self.first_norm, self.second_norm = norms
        self.project, self.merge = PackedLinear(project), PackedLinear(merge)
        self.widen, self.narrow = PackedLinear(widen, activation), PackedLinear(narrow)

    def forward(self, hidden: Tensor, attention_mask: Tensor | None = None, **_: Any) -> Tensor:
        # Each [images, heads, patches, head size]
        queries, keys, values = (
            self.project(self.first_norm(hidden)).unflatten(-1, (3, self._heads, -1)).permute(2, 0, 3, 1, 4)
        )
        if attention_mask is None and hidden.dtype == torch.bfloat16:
            attend = attend_at_once if hidden.shape[1] <= _FEW_TOKENS else _attend_by_head
            attended = attend(queries, keys, values)
        else:
            attended = scaled_dot_product_attention(queries, keys, values, attention_mask).transpose(1, 2)
        hidden = self.merge(attended.flatten(2)).add_(hidden)
        output: Tensor = self.narrow(self.widen(self.second_norm(hidden))).add_(hidden)
        return output


def _attend_by_head(queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    """[images, patches, heads, head size]. It rounds the scores as transformers' eager attention does.

    In bfloat16 oneDNN multiplies faster than torch's own attention, and one head's scores fit the cache.
    """
    by_head = (queries * queries.shape[-1] ** -0.5, keys, values.transpose(2, 3))
    attended = [
        product(product(query, key).softmax(dim=-1), value)
        for query, key, value in zip(*(each.contiguous().flatten(0, 1) for each in by_head), strict=True)
    ]
    return torch.stack(attended, dim=1).view(-1, *queries.shape[:2], queries.shape[3]).transpose(0, 1)
