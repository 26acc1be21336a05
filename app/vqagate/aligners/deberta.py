"""Fast paths for DeBERTa-v2 and -v3 on short texts."""

from typing import Any

import torch
from torch import Tensor, nn


def narrow_relative_positions(model: Any) -> None:
    """Give each attention layer only the relative positions that the batch can reach.

    The stock layer projects all 512 position embeddings and copies them for every pair, which costs
    more than a short pair itself. A text of L tokens reads only the 2L around the centre.
    """
    if model.config.model_type != "deberta-v2" or not model.config.relative_attention:
        return
    for layer in model.base_model.encoder.layer:
        layer.attention.self.register_forward_pre_hook(_narrow, with_kwargs=True)


def _narrow(attention: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    embeddings = kwargs["rel_embeddings"]  # [2 * centre, hidden]
    centre = len(embeddings) // 2
    span = min(args[0].shape[1], centre)
    attention.pos_ebd_size = span
    return args, {**kwargs, "rel_embeddings": embeddings[centre - span : centre + span]}


def skip_padding(model: Any) -> None:
    """Run the linear layers on real tokens alone. In a request's one batch, over a third is padding.

    The classifier reads only the first token, so the last feed-forward block runs on nothing else.
    """
    if model.config.model_type != "deberta-v2" or model.device.type != "cpu":
        return
    real, first = _Tokens(), _Tokens()

    def note_tokens(_: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        mask = kwargs["attention_mask"]  # [pairs, length]
        real.shape = first.shape = mask.shape
        real.index, first.index = mask.flatten().nonzero()[:, 0], torch.arange(0, mask.numel(), mask.shape[1])

    model.base_model.register_forward_pre_hook(note_tokens, with_kwargs=True)
    layers = model.base_model.encoder.layer
    for layer in layers:
        attention = layer.attention
        for name in ("query_proj", "key_proj", "value_proj"):
            setattr(attention.self, name, _On(real, getattr(attention.self, name)))
        attention.output = _On(real, attention.output)
        layer.output = _On(
            first if layer is layers[-1] else real, _FeedForward(layer.intermediate, layer.output)
        )
        layer.intermediate = nn.Identity()


class _Tokens:
    shape: torch.Size
    index: Tensor  # into the batch's flattened tokens


class _On(nn.Module):
    """`inner` on some tokens, and zeros for the others."""

    def __init__(self, tokens: _Tokens, inner: nn.Module) -> None:
        super().__init__()
        self.tokens, self.inner = tokens, inner

    def forward(self, *inputs: Tensor) -> Any:
        shape, index = self.tokens.shape, self.tokens.index
        if inputs[0].shape[:2] != shape:  # the projections also take the relative positions, twice as many
            return self.inner(*inputs)
        output = self.inner(*(each.flatten(0, 1).index_select(0, index) for each in inputs))
        return (
            output.new_zeros(shape.numel(), output.shape[1]).index_copy_(0, index, output).unflatten(0, shape)
        )


class _FeedForward(nn.Module):
    def __init__(self, intermediate: nn.Module, output: nn.Module) -> None:
        super().__init__()
        self.intermediate, self.output = intermediate, output

    def forward(self, hidden: Tensor, residual: Tensor) -> Any:
        return self.output(self.intermediate(hidden), residual)
