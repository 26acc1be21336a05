"""A model, its tokenizer and the sampler that suits it: model inputs in, texts out."""

from collections.abc import Iterable, Sequence
from typing import Any

from vqagate.backbones.sampler import (
    ModelInputs,
    PlainSampler,
    Sampler,
    SharedPrefixSampler,
    TokenRun,
    supports_shared_prefix,
)
from vqagate.errors import SetupError
from vqagate.records import Completion, Sampling


class Completer:
    def __init__(self, model: Any, tokenizer: Any, cache_bytes: int, cuda_graphs: bool = False) -> None:
        self._tokenizer = tokenizer
        stops = stop_tokens(model, tokenizer)
        self.sampler: Sampler = (
            SharedPrefixSampler(model, stops, cache_bytes, cuda_graphs and model.device.type == "cuda")
            if supports_shared_prefix(model.config)
            else PlainSampler(model, stops)
        )

    def complete(self, inputs: ModelInputs, sampling: Sampling) -> list[Completion]:
        return self._texts(self.sampler.sample(inputs, sampling))

    def complete_together(
        self, inputs: Iterable[ModelInputs], samplings: Sequence[Sampling]
    ) -> list[list[Completion] | None]:
        if not (isinstance(self.sampler, SharedPrefixSampler) and self.sampler.can_join):
            return [None] * len(samplings)
        results = self.sampler.sample_together(list(inputs), samplings)
        return [self._texts(runs) if isinstance(runs, list) else None for runs in results]

    def _texts(self, runs: list[TokenRun]) -> list[Completion]:
        return [
            Completion(self._tokenizer.decode(run.tokens, skip_special_tokens=True).strip(), run.cut_off)
            for run in runs
        ]


def stop_tokens(model: Any, tokenizer: Any) -> set[int]:
    """The only thing taken from a checkpoint's generation config."""
    configured = model.generation_config.eos_token_id
    listed = configured if isinstance(configured, list) else [configured]
    stops = {token for token in [*listed, tokenizer.eos_token_id] if token is not None}
    if not stops:
        raise SetupError("The model names no end token. Set eos_token_id in its generation_config.json.")
    return stops
