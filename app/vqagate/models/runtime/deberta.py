"""A fast path for DeBERTa-v3 classifiers on short texts.

The stock model runs on padding, which is over a third of a request's batch. And in every layer it projects
all 512 relative positions and copies them for each pair, which costs more than a short pair itself.
"""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention
from transformers.modeling_outputs import BaseModelOutput

from vqagate.models.runtime.packed import side_by_side


def can_trim(model: Any) -> bool:
    config = model.config
    return bool(
        type(model).__name__ == "DebertaV2ForSequenceClassification"
        and config.relative_attention
        and getattr(config, "share_att_key", False)
        and set(config.pos_att_type or ()) == {"c2p", "p2c"}
        and not getattr(config, "conv_kernel_size", 0)
    )


@torch.no_grad()
def trim_deberta(model: Any) -> None:
    """In place, for inference only."""
    model.deberta = _Deberta(model.deberta)


@dataclass(frozen=True)
class _Batch:
    real: Tensor  # [tokens]: where each stands among the padded batch's slots
    padding: Tensor  # [pairs, 1, 1, length]: additive
    span: int  # a text of L tokens reads only the L relative positions on each side of the centre
    offsets: Tensor  # [length, length]: from the key to the query, as an index into those


class _Deberta(nn.Module):
    def __init__(self, stock: Any) -> None:
        super().__init__()
        self.embeddings, self.encoder = stock.embeddings, stock.encoder
        positions = self.encoder.get_rel_embedding()  # [2 * centre, width]
        self._centre = len(positions) // 2
        self.layers = nn.ModuleList(_Layer(layer, positions) for layer in self.encoder.layer)
        del self.encoder.layer

    def forward(
        self, input_ids: Tensor, attention_mask: Tensor, token_type_ids: Tensor | None = None, **_: Any
    ) -> Any:
        hidden = self.embeddings(input_ids=input_ids, token_type_ids=token_type_ids, mask=attention_mask)
        span = min(input_ids.shape[1], self._centre)
        batch = _Batch(
            real=attention_mask.flatten().nonzero()[:, 0],
            padding=attention_mask.to(hidden.dtype).log()[:, None, None],
            span=span,
            offsets=(self.encoder.get_rel_pos(hidden)[0] + span).clamp(0, 2 * span - 1),
        )
        hidden = hidden.flatten(0, 1)[batch.real]  # [tokens, width]
        for layer in self.layers:
            # The classifier reads only each pair's first token.
            hidden = layer(hidden, batch, first_only=layer is self.layers[-1])
        return BaseModelOutput(last_hidden_state=hidden[:, None])


class _Layer(nn.Module):
    def __init__(self, stock: Any, positions: Tensor) -> None:
        super().__init__()
        attention = stock.attention.self
        self._heads = attention.num_attention_heads
        self._scale = (3 * attention.attention_head_size) ** -0.5  # for the three terms of a score
        self.project = side_by_side([attention.query_proj, attention.key_proj, attention.value_proj])
        self.merge, self.widen, self.narrow = stock.attention.output, stock.intermediate, stock.output
        # [as queries and as keys, heads, head size, 2 * centre]
        projected = self.project(positions).unflatten(1, (3, self._heads, -1))[:, :2].permute(1, 2, 3, 0)
        self._positions = projected * self._scale

    def forward(self, hidden: Tensor, batch: _Batch, first_only: bool) -> Any:
        pairs, length = len(batch.padding), len(batch.offsets)
        projected = self.project(hidden)
        padded = projected.new_zeros(pairs * length, projected.shape[1]).index_copy_(0, batch.real, projected)
        # Each [pairs, heads, length, head size]
        queries, keys, values = padded.view(pairs, length, 3, self._heads, -1).permute(2, 0, 3, 1, 4)
        offsets = batch.offsets
        if first_only:
            queries, offsets, hidden = queries[:, :, :1], offsets[:1], hidden[batch.real % length == 0]
        as_queries, as_keys = self._positions
        bias = _by_offset(queries, as_keys, offsets, batch.span)
        bias += _by_offset(keys, as_queries, offsets.T, batch.span).transpose(2, 3)
        bias += batch.padding
        attended = scaled_dot_product_attention(queries, keys, values, bias, scale=self._scale)
        attended = attended.transpose(1, 2).flatten(2).flatten(0, 1)
        hidden = self.merge(attended if first_only else attended[batch.real], hidden)
        return self.narrow(self.widen(hidden), hidden)


def _by_offset(tokens: Tensor, positions: Tensor, offsets: Tensor, span: int) -> Tensor:
    """[pairs, heads, *offsets.shape]: each token against the relative positions in its row of `offsets`."""
    pairs, heads, length, _ = tokens.shape
    centre = positions.shape[2] // 2
    scores = tokens.transpose(0, 1).flatten(1, 2) @ positions[:, :, centre - span : centre + span]
    scores = scores.view(heads, pairs, length, -1).transpose(0, 1)
    return scores.gather(3, offsets.expand(pairs, heads, -1, -1))
