"""Gathers the evidence that the signals need."""

import json
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from PIL.Image import Image
from PIL.ImageFilter import GaussianBlur

from vqagate.config.parts import Parts
from vqagate.core.backbone import BaseBackbone, Completion, FrameQuestion, Sampling
from vqagate.core.errors import BackboneError, DeadlineError, ModelError
from vqagate.core.evidence import ALWAYS_THERE, PERTURBED, UNFAMILIAR, Evidence, PerturbedAnswer
from vqagate.core.language.answers import unwrap
from vqagate.core.limits import MAX_EXTRA_BYTES, PERTURBATIONS
from vqagate.core.log import log
from vqagate.scoring.tokens import has_words

_PARAPHRASE_TOKENS = 128


def generate(parts: Parts, asked: FrameQuestion, completions: list[Completion] | None = None) -> Evidence:
    """`completions` are given where a batch has drawn them already."""
    backbone, frame, question = parts.generator, asked.frame, asked.question
    if not (completions := completions or backbone.answer(frame, question, asked.sampling)):
        raise ModelError("The model returned no answer.")
    reply, *samples = completions
    one_sample = replace(asked.sampling, temperatures=(parts.settings.temperature,))
    evidence = Evidence(
        question,
        reply.text,
        tuple(each.text for each in samples),
        reply.cut_off,
        len(asked.sampling.temperatures) - 1,
        _perturbed(parts, frame, question, one_sample) if PERTURBED in parts.needs else (),
        backbone.unfamiliar(frame, question),
    )
    extras: dict[str, Any] = {}
    for need in sorted(parts.needs - ALWAYS_THERE - {PERTURBED, UNFAMILIAR}):
        gather = partial(backbone.supply, need, frame.copy(), question, evidence.answer)
        if observe := getattr(parts.signals.get(need), "observe", None):
            gather = partial(
                observe, frame.copy(), question, _Generator(parts.settings.backbone, backbone, one_sample)
            )
        extras |= _as_stored(need, gather)
    return replace(evidence, extras=extras) if extras else evidence


def with_more_samples(parts: Parts, asked: FrameQuestion, evidence: Evidence, total: int) -> Evidence:
    seed = asked.sampling.seed
    # One seed would repeat the same samples in each round. torch reads only its low 32 bits.
    seed = None if seed is None else random.Random(f"{seed} {total}").getrandbits(32)
    temperatures = (parts.settings.temperature,) * (total - len(evidence.sample_replies))
    more = parts.generator.answer(
        asked.frame, asked.question, replace(asked.sampling, temperatures=temperatures, seed=seed)
    )
    replies = (*evidence.sample_replies, *(each.text for each in more))
    return replace(evidence, sample_replies=replies, samples_requested=total)


def _as_stored(need: str, gather: Callable[[], object]) -> dict[str, Any]:
    """Through JSON, so that a signal reads what it will read in a replay. Without it, the signal fails."""
    try:
        text = json.dumps(gather(), allow_nan=False, default=lambda array: array.tolist(), ensure_ascii=False)
        if len(text.encode()) > MAX_EXTRA_BYTES:
            raise OverflowError
        return {need: json.loads(text)}
    except (DeadlineError, BackboneError):
        raise
    except Exception as error:
        log.warning("evidence_failed", need=need, exception=type(error).__name__)
        return {}


@dataclass(frozen=True)
class _Generator:
    """Any backbone in the form of the public protocol, for a signal that asks questions of its own."""

    name: str
    _backbone: BaseBackbone
    _sampling: Sampling

    def generate(self, image: Image, question: str, temperatures: Sequence[float]) -> list[str]:
        sampling = replace(self._sampling, temperatures=tuple(temperatures))
        return [unwrap(each.text).text for each in self._backbone.answer(image, question, sampling)]


def _perturbed(
    parts: Parts, frame: Image, question: str, one_sample: Sampling
) -> tuple[PerturbedAnswer, ...]:
    """A paraphrase that is empty or cut off yields no answer, and the gate scores no short set."""
    backbone, paraphraser = parts.generator, parts.paraphraser
    assert paraphraser is not None

    def reseeded(offset: int) -> Sampling:
        """With one seed the five answers would share their random numbers, and agree too often."""
        return one_sample if one_sample.seed is None else replace(one_sample, seed=one_sample.seed + offset)

    temperatures = tuple(temperature for _, temperature in PERTURBATIONS)
    wordings = paraphraser.reword(
        question, replace(reseeded(1), temperatures=temperatures, max_new_tokens=_PARAPHRASE_TOKENS)
    )
    return tuple(
        PerturbedAnswer(radius, wording.text, completion.text)
        for index, ((radius, _), wording) in enumerate(zip(PERTURBATIONS, wordings, strict=False))
        if has_words(wording.text) and not wording.cut_off
        for completion in backbone.answer(
            frame.filter(GaussianBlur(radius)), wording.text, reseeded(2 + index)
        )[:1]
    )
