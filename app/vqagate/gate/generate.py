"""Gathers the evidence that the signals need."""

import json
import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from typing import Any, TypeVar

from PIL.Image import Image
from PIL.ImageFilter import GaussianBlur

from vqagate.config.models import Models
from vqagate.core.backbone import BaseBackbone, Completion, FrameQuestion
from vqagate.core.errors import BackboneError, DeadlineError, ModelError, is_ctrl_c
from vqagate.core.evidence import ALWAYS_THERE, PERTURBED, UNFAMILIAR, Evidence, PerturbedAnswer
from vqagate.core.generation import BLIND_ANSWERS, MIRRORED, PREMISES, SELF_CHECK, SIGHT, Generation
from vqagate.core.log import log
from vqagate.core.sampling import Sampling
from vqagate.core.signal import Signal
from vqagate.gate import probes
from vqagate.gate.batch import Batch
from vqagate.gate.plan import Plan
from vqagate.language.answers import unwrap
from vqagate.language.things import Things
from vqagate.limits import MAX_EXTRA_BYTES, PERTURBATIONS
from vqagate.scoring.tokens import has_words
from vqagate.signals.mirror import gives_a_side

_PARAPHRASE_TOKENS = 128
_Value = TypeVar("_Value")


def generate(plan: Plan, signals: Mapping[str, Signal], models: Models, batch: Batch) -> Evidence:
    parts = [_evidence(asked, plan, signals, models, batch) for asked in plan.asked]
    if not (plan.understanding and plan.understanding.questions):
        return parts[0]
    parts = [replace(each, question=plan.question, understood_as=each.question) for each in parts]
    return parts[0] if len(parts) == 1 else Evidence.joining(plan.question, parts)


def _evidence(
    asked: FrameQuestion, plan: Plan, signals: Mapping[str, Signal], models: Models, batch: Batch
) -> Evidence:
    backbone, frame, question = models.backbone, asked.frame, asked.question
    if not (completions := batch.replies(backbone, asked)):
        raise ModelError("The model returned no answer.")
    reply, *samples = completions
    one_sample = replace(asked.sampling, temperatures=(models.settings.temperature,))
    evidence = Evidence(
        question,
        reply.text,
        tuple(each.text for each in samples),
        reply.cut_off,
        samples_requested=len(asked.sampling.temperatures) - 1,
        perturbed=tuple(_perturbed(models, frame, question, one_sample)) if PERTURBED in plan.needs else (),
        unfamiliar=backbone.unfamiliar(frame, question),
    )
    sight = _sight(asked, plan, reply, evidence.answer, models, batch)
    extras = _extras(asked, plan.needs, evidence.answer, signals, backbone, one_sample)
    asked.sampling.deadline.stopwatch.lap("sample")
    evidence = replace(evidence, sight=sight, extras=extras)
    return with_the_mirror(evidence, plan, models) if MIRRORED in plan.needs else evidence


def with_the_mirror(evidence: Evidence, plan: Plan, models: Models) -> Evidence:
    """Only a general model's side needs the answer on the mirrored frame."""
    reply = ""
    if evidence.is_of_a_general_model and gives_a_side(evidence):
        reply = _attempt(MIRRORED, partial(probes.mirrored_answer, models.backbone, plan.asked[0])) or ""
        plan.asked[0].sampling.deadline.stopwatch.lap("sample")
    return replace(evidence, sight=evidence.sight.model_copy(update={"mirrored_answer": reply}))


def with_more_samples(evidence: Evidence, total: int, plan: Plan, models: Models) -> Evidence:
    [asked] = plan.asked
    # One seed would repeat the same samples in each round. torch reads only its low 32 bits.
    seed = asked.sampling.seed
    seed = None if seed is None else random.Random(f"{seed} {total}").getrandbits(32)
    temperatures = (models.settings.temperature,) * (total - len(evidence.sample_replies))
    sampling = replace(asked.sampling, temperatures=temperatures, seed=seed)
    more = models.backbone.answer(asked.frame, asked.question, sampling)
    sampling.deadline.stopwatch.lap("sample")
    replies = (*evidence.sample_replies, *(each.text for each in more))
    return replace(evidence, sample_replies=replies, samples_requested=total)


def _sight(
    asked: FrameQuestion, plan: Plan, reply: Completion, answer: str, models: Models, batch: Batch
) -> Generation:
    """What the backbone shows of itself. It is asked for the rest of what the signals need."""
    backbone = models.backbone
    shown = backbone.sight(asked.frame, asked.question, answer)
    found: dict[str, Any] = {"tokens": shown.tokens or list(reply.tokens) or None}
    found["lacks_odds"] = (backbone.gives_odds and not found["tokens"]) or None
    if plan.probes is not None:
        found["premises"] = list(shown.premises or ())
        described = Things([each.subject for each in found["premises"]])
        for subject, probe in plan.probes.items():
            if not described.mask(subject).things:
                replies = _attempt(PREMISES, partial(batch.replies, backbone, probe)) if probe else None
                found["premises"].append(probes.read_premise(subject, probe, replies))
    if SELF_CHECK in plan.needs and shown.self_check is None:
        found["self_check"] = probes.self_check(backbone, asked, answer)
    if models.specialist:
        found["sighting"] = models.specialist.look(asked.frame, asked.sampling.deadline)
    if BLIND_ANSWERS in plan.needs:
        found["blind_answers"] = probes.blind_answers(backbone, asked, models.settings.temperature)
    return shown.model_copy(update=found)


def _extras(
    asked: FrameQuestion,
    needs: frozenset[str],
    answer: str,
    signals: Mapping[str, Signal],
    backbone: BaseBackbone,
    one_sample: Sampling,
) -> dict[str, Any]:
    """What plug-ins observe for themselves, or need the backbone to supply."""
    frame, question = asked.frame, asked.question
    extras: dict[str, Any] = {}
    for need in sorted(needs - ALWAYS_THERE - SIGHT - {PERTURBED, UNFAMILIAR}):
        if observe := getattr(signals.get(need), "observe", None):
            model = _Generator(backbone, one_sample, random.Random(f"{one_sample.seed} {need}"))
            gather = partial(observe, frame.copy(), question, model)
        else:
            gather = partial(backbone.supply, need, frame.copy(), question, answer)
        if (text := _attempt(need, partial(_as_json, gather))) is not None:
            extras[need] = json.loads(text)
    return extras


def _as_json(gather: Callable[[], object]) -> str:
    """So that a signal reads what it will read in a replay."""
    text = json.dumps(gather(), allow_nan=False, default=lambda array: array.tolist(), ensure_ascii=False)
    if len(text.encode()) > MAX_EXTRA_BYTES:
        raise OverflowError
    return text


def _attempt(need: str, gather: Callable[[], _Value]) -> _Value | None:
    """None if it raises. The check that needs it then cannot run, and withholds the answer."""
    try:
        return gather()
    except BaseException as error:
        if isinstance(error, DeadlineError | BackboneError) or is_ctrl_c(error):
            raise
        log.warning("evidence_failed", need=need, exception=type(error).__name__)
        return None


@dataclass(frozen=True)
class _Generator:
    """Any backbone in the form of the public protocol, for a signal that asks questions of its own."""

    name = "backbone"
    _backbone: BaseBackbone
    _sampling: Sampling
    _seeds: random.Random  # with one seed for every call, a recorded run would repeat what a service varies

    def generate(self, image: Image, question: str, temperatures: Sequence[float]) -> list[str]:
        seed = None if self._sampling.seed is None else self._seeds.getrandbits(32)
        sampling = replace(self._sampling, temperatures=tuple(temperatures), seed=seed)
        return [unwrap(each.text).text for each in self._backbone.answer(image, question, sampling)]


def _perturbed(
    models: Models, frame: Image, question: str, one_sample: Sampling
) -> Iterator[PerturbedAnswer]:
    """A paraphrase that is empty or cut off yields no answer, and the gate scores no short set."""
    assert models.paraphraser is not None
    # With one seed the five answers would share their random numbers, and agree too often.
    seed = one_sample.seed
    samplings = (replace(one_sample, seed=None if seed is None else seed + step) for step in count(1))
    radii, temperatures = zip(*PERTURBATIONS, strict=True)
    rewording = replace(next(samplings), temperatures=temperatures, max_new_tokens=_PARAPHRASE_TOKENS)
    wordings = models.paraphraser.reword(question, rewording)
    for radius, wording, sampling in zip(radii, wordings, samplings, strict=False):
        if has_words(wording.text) and not wording.cut_off:
            blurred = frame.filter(GaussianBlur(radius))
            for each in models.backbone.answer(blurred, wording.text, sampling)[:1]:
                yield PerturbedAnswer(radius, wording.text, each.text)
