"""One forward pass over new tokens, on a key-value cache that grows."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from transformers import DynamicCache, DynamicLayer

from vqagate.models.sampler.prefix import Layers, Prefix
from vqagate.models.sampler.tokens import text_dtype

_SPARE_SLOTS = 256
# By layer type, or under None for a model with one type: [tokens, slots], with the new slots last.
Visible = dict[str | None, Tensor]


def joined_layers(prefixes: Sequence[Prefix]) -> Layers:
    if len(prefixes) == 1:
        return prefixes[0].layers
    by_layer = (zip(*layer, strict=True) for layer in zip(*(each.layers for each in prefixes), strict=True))
    return [(torch.cat(keys, dim=2), torch.cat(values, dim=2)) for keys, values in by_layer]


def attention_masks(visible: Visible, model: Any) -> Any:
    """As transformers takes them: additive, [1, 1, tokens, slots]."""
    dtype, device = text_dtype(model), model.device
    masks = {
        kind: torch.zeros_like(seen, dtype=dtype, device=device).masked_fill_(
            ~seen.to(device), torch.finfo(dtype).min
        )[None, None]
        for kind, seen in visible.items()
    }
    return masks.get(None, masks)


class _RoomyLayer(DynamicLayer):  # type: ignore[misc]
    """It keeps room to spare, where the stock layer copies all that it holds at every step."""

    def __init__(self, keys: Tensor, values: Tensor) -> None:
        super().__init__()
        self.lazy_initialization(keys, values)
        # The prefix's own tensors have no room, so the first update leaves them as they are.
        self.keys, self.values = self._held = keys, values

    def update(self, keys: Tensor, values: Tensor, *_: Any, **__: Any) -> tuple[Tensor, Tensor]:
        start = self.keys.shape[2]
        end = start + keys.shape[2]
        if end > self._held[0].shape[2]:
            self._held = _with_room(self.keys, end), _with_room(self.values, end)
        self._held[0][:, :, start:end], self._held[1][:, :, start:end] = keys, values
        self.keys, self.values = self._held[0][:, :, :end], self._held[1][:, :, :end]
        return self.keys, self.values


def _with_room(held: Tensor, slots: int) -> Tensor:
    """The spare slots are left unwritten, so that the system maps no memory for those that stay unused."""
    roomy = held.new_empty(*held.shape[:2], slots + _SPARE_SLOTS, held.shape[3])
    roomy[:, :, : held.shape[2]] = held
    return roomy


class GrowingSteps:
    def __init__(self, model: Any, prefixes: Sequence[Prefix]) -> None:
        self._model, self._tiles = model, prefixes[0].cross_attention_mask
        self._cache = DynamicCache()
        self._cache.layers = [_RoomyLayer(*layer) for layer in joined_layers(prefixes)]

    @property
    def layers(self) -> Layers:
        return [(layer.keys, layer.values) for layer in self._cache.layers]

    def forward(
        self, tokens: list[int], positions: Tensor, visible: Visible, last_only: bool = False
    ) -> Tensor:
        """[tokens, vocabulary]."""
        extra: dict[str, Any] = {}
        if self._tiles is not None:
            # Mllama slices this mask by cache slot.
            width = next(iter(visible.values())).shape[1]
            extra["cross_attention_mask"] = self._tiles.expand(-1, width, -1, -1)
        logits: Tensor = self._model(
            input_ids=torch.tensor([tokens], device=self._model.device),
            position_ids=positions[None].to(self._model.device),
            attention_mask=attention_masks(visible, self._model),
            cache=self._cache,
            use_cache=True,
            logits_to_keep=1 if last_only else len(tokens),
            **extra,
        ).logits
        return logits[0]
