"""Each member's answers to the cases that it left out, and the scales that make their chances true."""

from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from vqagate.data.datasets import Example
from vqagate.models.tuned.compact import IMPOSSIBLE, Findings, Rows
from vqagate.models.tuned.reading import Choices
from vqagate.training.compact_learner import CompactLearner

_FRAMES_AT_ONCE = 32
# The share of absent things that a question's premise may pass for.
_ABSENT_PASSED = 0.05
_MOST_BENEFIT = 2.0
# How many rows' worth of evidence a kind or a thing needs to have a scale of its own.
_PULL = 20.0


class _Predictions(NamedTuple):
    examples: list[Example]
    rows: Rows  # `frame` counts through all members' frames
    answers: Tensor
    targets: Tensor
    presence: Tensor
    shown: Tensor


def rescale(learner: CompactLearner) -> Iterator[tuple[Example, Choices]]:
    """Sets the network's scales. It returns what a new case's questions would be offered."""
    network, made = learner.model.eval(), _predict(learner)
    kinds = network.layout.kind[made.rows.question]
    # An answer that a member never saw has no chance with it, which says nothing of the scale.
    is_usable = (made.targets >= 0) & (
        made.answers.gather(1, made.targets.clamp(min=0)[:, None])[:, 0] > -1e3
    )
    is_labelled = made.shown >= 0
    sharpness, scale, shift = (
        torch.zeros(1 + len(each), device=each.device, requires_grad=True)  # the first is common to all
        for each in (network.sharpness, network.presence_scale, network.presence_shift)
    )

    def loss() -> Tensor:
        optimizer.zero_grad()
        answers = made.answers * (sharpness[0] + sharpness[1:]).exp()[kinds, None]
        presence = made.presence * (scale[0] + scale[1:]).exp() + shift[0] + shift[1:]
        total = cross_entropy(answers[is_usable], made.targets[is_usable], reduction="sum")
        total += binary_cross_entropy_with_logits(
            presence[is_labelled], made.shown[is_labelled], reduction="sum"
        )
        total += sum(_PULL * each[1:].square().sum() + each[0].square() for each in (sharpness, scale, shift))
        total.backward()
        return total

    optimizer = torch.optim.LBFGS([sharpness, scale, shift], max_iter=60, line_search_fn="strong_wolfe")
    optimizer.step(loss)
    with torch.no_grad():
        network.sharpness.copy_((sharpness[0] + sharpness[1:]).exp())
        network.presence_scale.copy_((scale[0] + scale[1:]).exp())
        network.presence_shift.copy_(shift[0] + shift[1:])
        found = network.rescaled(Findings(torch.empty(0), made.presence, made.answers), made.rows)
        network.benefit_of_doubt.copy_(_benefit_of_doubt(learner, found.presence, made.shown))
    repertoire, benefit = learner.syllabus.repertoire, float(network.benefit_of_doubt)
    places = zip(
        made.examples, made.rows.frame.tolist(), made.rows.question.tolist(), found.answers, strict=True
    )
    return (
        (example, Choices.of(repertoire, question, answers, found.presence[frame], benefit))
        for example, frame, question, answers in places
        if answers.max() > IMPOSSIBLE / 100
    )


def _benefit_of_doubt(learner: CompactLearner, presence: Tensor, shown: Tensor) -> Tensor:
    repertoire = learner.syllabus.repertoire
    granted = {each.subject for each in repertoire.questions if not each.if_absent}
    is_granted = shown.new_tensor([name in granted for name in repertoire.things or [""]]) > 0
    absent = presence[(shown == 0) & is_granted]
    return (
        (-absent.quantile(1 - _ABSENT_PASSED)).clamp(-_MOST_BENEFIT, _MOST_BENEFIT)
        if len(absent)
        else absent.sum()
    )


@torch.no_grad()
def _predict(learner: CompactLearner) -> _Predictions:
    examples, parts, frames = [], [], 0
    for member in range(len(learner.model.members)):
        unseen = [image for image, fold in learner.folds.items() if fold == member]
        is_known = learner.counts[member] > 0  # [questions, most answers]
        kinds = learner.model.layout.kind
        is_known = (
            torch.zeros_like(is_known, dtype=torch.long).index_add(0, kinds, is_known.long())[kinds] > 0
        )
        for images in (unseen[at : at + _FRAMES_AT_ONCE] for at in range(0, len(unseen), _FRAMES_AT_ONCE)):
            lessons = [[it for it in learner.syllabus.lessons[image] if it.side == 1] for image in images]
            rows = learner.rows(lessons)
            found = learner.model.by_member(member, learner.features(images), rows)
            answers = found.answers.masked_fill(~is_known[rows.question], IMPOSSIBLE)
            own = torch.stack(rows._replace(frame=rows.frame + frames), dim=1)
            parts.append((own, answers, learner.targets(lessons), found.presence, learner.shown(images)))
            examples += [it.example for each in lessons for it in each]
            frames += len(images)
    places, *rest = map(torch.cat, zip(*parts, strict=True))
    return _Predictions(examples, Rows(*places.T), *rest)
