"""The main path: encode the image once, read the prompt once, decode every completion in one tree."""

import hashlib
from collections import OrderedDict
from collections.abc import Collection
from typing import Any

import torch

from vqagate.backbones.sampler.decoder import Decoder, Prefix, encode_prefix
from vqagate.backbones.sampler.tokens import ModelInputs, TokenRun
from vqagate.backbones.sampler.tree import decode_tree
from vqagate.records import Sampling

_PER_TOKEN_INPUTS = {
    "input_ids",
    "attention_mask",
    "token_type_ids",
    "mm_token_type_ids",
    "cross_attention_mask",
}


class SharedPrefixSampler:
    """Keeps up to `cache_bytes` of recent prefixes, so further questions on a frame skip its encoding."""

    name = "shared-prefix"

    def __init__(self, model: Any, stop_tokens: Collection[int], cache_bytes: int = 0) -> None:
        self._model = model
        self._stop_tokens = frozenset(stop_tokens)
        self._cache_bytes = cache_bytes
        self._prefixes: OrderedDict[bytes, Prefix] = OrderedDict()

    @torch.inference_mode()
    def sample(self, inputs: ModelInputs, sampling: Sampling) -> list[TokenRun]:
        # The prompt is always split at the same place, so a remembered frame gives the very same logits.
        tokens = inputs["input_ids"][0].tolist()
        split = self._head_length(tokens)
        head = {
            name: value[:, :split] if name in _PER_TOKEN_INPUTS else value for name, value in inputs.items()
        }
        decoder = Decoder(self._model, self._prefix(head))
        return decode_tree(decoder, decoder.read(tokens[split:]), sampling, self._stop_tokens)

    def _head_length(self, tokens: list[int]) -> int:
        """Through the image and the token that closes it, leaving at least one token to read."""
        image_token = getattr(self._model.config, "image_token_id", None)
        image_slots = [slot for slot, token in enumerate(tokens) if token == image_token]
        return min(image_slots[-1] + 2 if image_slots else len(tokens), len(tokens) - 1)

    def _prefix(self, head: ModelInputs) -> Prefix:
        if not self._cache_bytes:
            return encode_prefix(self._model, head)
        key = _digest(head)
        prefix = self._prefixes.pop(key, None) or encode_prefix(self._model, head)
        self._prefixes[key] = prefix
        while sum(kept.size_in_bytes for kept in self._prefixes.values()) > self._cache_bytes:
            self._prefixes.popitem(last=False)
        return prefix


def _digest(inputs: ModelInputs) -> bytes:
    """Covers every pixel and token that the model sees, so one frame never stands in for another."""
    digest = hashlib.sha256()
    for name, value in sorted(inputs.items()):
        digest.update(f"{name}{tuple(value.shape)}{value.dtype}".encode())
        digest.update(value.contiguous().flatten().view(torch.uint8).numpy().data)
    return digest.digest()
