"""A model, its tokenizer and the fastest sampler that proves right on it: model inputs in, texts out."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from torch import Tensor

from vqagate.core.backbone import Completion, FastPath
from vqagate.core.errors import ModelError, SetupError
from vqagate.core.generation import Token
from vqagate.core.log import log
from vqagate.core.sampling import Sampling
from vqagate.language.thoughts import is_thought_mark
from vqagate.models.runtime.loading import Loader
from vqagate.models.runtime.proof import prove, turned_off
from vqagate.models.sampler import (
    ModelInputs,
    PlainSampler,
    Sampler,
    Script,
    SharedPrefixSampler,
    TokenRun,
    supports_shared_prefix,
    text_dtype,
)

TRIAL_QUESTIONS = ("Where is the hook?", "Is there any bleeding near the artery?")
# They branch at the root and below it, so a token that sees another branch changes its logits.
_TRIAL_ANSWERS = ("the hook is at the top left", "the liver fills most of it", "no, there are 2 clips on it")
_TRIAL_TOKENS = 5
_DECODING_CONTEXT = 4
_TRIAL_CACHE_BYTES = 2**31
_UNPROVEN = "The shared-prefix sampler has no proof for this architecture, so the slower `generate` runs."
_NO_GRAPH = "A decoding step could not be captured as a CUDA graph that gives the plain step's logits."


class Completer:
    """It starts on transformers' own `generate`, which is the plain path."""

    def __init__(self, model: Any, tokenizer: Any) -> None:
        self._model, self._tokenizer = model, tokenizer
        self._stops = stop_tokens(model, tokenizer)
        self.sampler: Sampler = PlainSampler(model, self._stops)
        self._proofs: list[FastPath] = []
        self._plain_logits: Tensor | None = None
        # Without its marks, a thought would read as the answer.
        added = tokenizer.added_tokens_decoder.items()
        self._hidden = {token for token, it in added if it.special and not is_thought_mark(it.content)}

    @property
    def fast_paths(self) -> list[FastPath]:
        """A CUDA graph is captured for each new shape, so that one may still fail after start-up."""
        shapes = self.sampler.shapes if isinstance(self.sampler, SharedPrefixSampler) else None
        if shapes is None or shapes.all_replay:
            return self._proofs
        return [*self._proofs[:-1], FastPath("cuda-graphs", "failed", _NO_GRAPH)]

    def trial(self, inputs: ModelInputs) -> Tensor:
        """The plain path's logits along fixed answers, [answers, tokens, vocabulary]."""
        self._plain_logits = logits = self._logits(PlainSampler(self._model, self._stops), inputs)
        if not logits.isfinite().all():
            raise ModelError("The model's logits are not finite. Try VQAGATE_DTYPE=float32.")
        return logits

    def take_fast_paths(
        self, inputs: ModelInputs, loader: Loader, other: ModelInputs | None = None, cache_bytes: int = 0
    ) -> None:
        """`inputs` are those of any earlier `trial`. Batches and graphs need `other`, a second prompt."""
        if not supports_shared_prefix(self._model.config):
            log.info("plain_sampler", architecture=self._model.config.model_type, cause=_UNPROVEN)
            return
        if not loader.fast_paths:
            self._proofs = [turned_off("shared-prefix")]
            return
        plain = self.trial(inputs) if self._plain_logits is None else self._plain_logits
        check = partial(prove, plain=plain, dtype=text_dtype(self._model))
        # With room for the frame, so that it is encoded once, and the later trials read it from the cache.
        tree = SharedPrefixSampler(self._model, self._stops, _TRIAL_CACHE_BYTES)
        self._proofs = [check("shared-prefix", lambda: self._logits(tree, inputs))]
        if self._proofs[0].state != "on":
            return
        if other is None:
            tree.can_join = False
        elif tree.can_join:
            self._proofs.append(check("batching", lambda: self._logits_in_a_batch(tree, inputs, other)))
            if self._model.device.type == "cuda":
                self._proofs.append(self._take_graphs(tree, inputs, check, loader))
            tree.can_join = self._proofs[1].state == "on"
        tree.clear_cache(cache_bytes)
        self.sampler, self._plain_logits = tree, None

    def complete(self, inputs: ModelInputs, sampling: Sampling) -> list[Completion]:
        return self._texts(self.sampler.sample(inputs, sampling))

    def complete_together(
        self, inputs: Iterable[ModelInputs], samplings: Sequence[Sampling]
    ) -> list[list[Completion] | None]:
        if not (isinstance(self.sampler, SharedPrefixSampler) and self.sampler.can_join):
            return [None] * len(samplings)
        results = self.sampler.sample_together(list(inputs), samplings)
        return [self._texts(runs) if isinstance(runs, list) else None for runs in results]

    def _take_graphs(
        self, tree: SharedPrefixSampler, inputs: ModelInputs, check: Any, loader: Loader
    ) -> FastPath:
        if not loader.cuda_graphs:
            return turned_off("cuda-graphs", "VQAGATE_CUDA_GRAPHS")
        shapes = tree.fix_shapes()
        proof: FastPath = check("cuda-graphs", lambda: self._logits(tree, inputs))
        if proof.state == "on" and not shapes.all_replay:
            proof = replace(proof, state="failed", detail=_NO_GRAPH)
        if proof.state != "on":
            tree.shapes = None
        return proof

    def _script(self) -> Script:
        encoded = (self._tokenizer.encode(text, add_special_tokens=False) for text in _TRIAL_ANSWERS)
        return Script.of([tokens[:_TRIAL_TOKENS] for tokens in encoded])

    def _logits(self, sampler: Sampler, inputs: ModelInputs) -> Tensor:
        sampler.sample(inputs, script := self._script())
        return script.logits

    def _logits_in_a_batch(
        self, tree: SharedPrefixSampler, inputs: ModelInputs, other: ModelInputs
    ) -> Tensor:
        tree.sample_together([other, inputs], [self._script(), script := self._script()])
        return script.logits

    def _texts(self, runs: list[TokenRun]) -> list[Completion]:
        first, *rest = (Completion(self._decode(run.tokens).strip(), run.cut_off) for run in runs)
        return [self._with_odds(first, runs[0]), *rest]

    def _decode(self, tokens: Sequence[int]) -> str:
        return str(self._tokenizer.decode([token for token in tokens if token not in self._hidden]))

    def _with_odds(self, completion: Completion, run: TokenRun) -> Completion:
        tokens = []
        for at, odds in enumerate(run.odds):
            # A token decoded alone may lose the space before it. The stop token is past the end, so empty.
            context = run.tokens[max(0, at - _DECODING_CONTEXT) : at]
            before = len(self._decode(context))
            alternatives: dict[str, float] = defaultdict(float)
            for token, chance in odds.rivals.items():
                alternatives[self._decode([*context, token])[before:]] += chance
            text = self._decode([*context, *run.tokens[at : at + 1]])[before:]
            chances = {each: min(1.0, chance) for each, chance in alternatives.items()}
            tokens.append(Token(text=text, logprob=odds.logprob, entropy=odds.entropy, alternatives=chances))
        return replace(completion, tokens=tuple(tokens))


def stop_tokens(model: Any, tokenizer: Any) -> set[int]:
    """The only thing taken from a checkpoint's generation config."""
    configured = model.generation_config.eos_token_id
    listed = configured if isinstance(configured, list) else [configured]
    stops = {token for token in [*listed, tokenizer.eos_token_id] if token is not None}
    if not stops:
        raise SetupError("The model names no end token. Set eos_token_id in its generation_config.json.")
    return stops
