"""A model, its tokenizer and the sampler that suits it: model inputs in, texts out."""

from typing import Any

from vqagate.backbones.sampler import (
    ModelInputs,
    PlainSampler,
    Sampler,
    SharedPrefixSampler,
    supports_shared_prefix,
)
from vqagate.errors import SetupError
from vqagate.records import Completion, Sampling


class Completer:
    def __init__(self, model: Any, tokenizer: Any, cache_bytes: int) -> None:
        self._tokenizer = tokenizer
        stops = stop_tokens(model, tokenizer)
        self.sampler: Sampler = (
            SharedPrefixSampler(model, stops, cache_bytes)
            if supports_shared_prefix(model.config)
            else PlainSampler(model, stops)
        )

    def complete(self, inputs: ModelInputs, sampling: Sampling) -> list[Completion]:
        return [
            Completion(self._tokenizer.decode(run.tokens, skip_special_tokens=True).strip(), run.cut_off)
            for run in self.sampler.sample(inputs, sampling)
        ]


def stop_tokens(model: Any, tokenizer: Any) -> set[int]:
    """The only thing taken from a checkpoint's generation config."""
    configured = model.generation_config.eos_token_id
    listed = configured if isinstance(configured, list) else [configured]
    stops = {token for token in [*listed, tokenizer.eos_token_id] if token is not None}
    if not stops:
        raise SetupError("The model names no end token. Set eos_token_id in its generation_config.json.")
    return stops
