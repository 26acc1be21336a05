"""Each member's answers to the cases that it left out, and the scales that make their chances true."""

from itertools import compress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from vqagate.calibration.selector import case_weights
from vqagate.core.repertoire import Usual
from vqagate.data.datasets import Example
from vqagate.data.datasets.downloads.labelled import Progress
from vqagate.models.tuned.compact import IMPOSSIBLE, CompactNetwork, Findings, Rows
from vqagate.models.tuned.familiarity import gist
from vqagate.models.tuned.reading import Choices, whole_choices
from vqagate.models.tuned.sure_part import offered
from vqagate.models.tuned.tuned_encoder import untuned
from vqagate.training.compact_learner import CompactLearner
from vqagate.training.floors import LeftOut, set_floors
from vqagate.training.ranges import distances_left_out

_FRAMES_AT_ONCE = 8
# The share of absent things that a question's premise may pass for.
_ABSENT_PASSED = 0.015
_MOST_BENEFIT = 2.0
# How many rows' worth of evidence a kind or a thing needs to have a scale of its own.
_PULL = 10.0
# Merged, the members err less than one alone, so what they see in the frame counts for that much more.
_ENSEMBLE_GAIN = 1.1
# A thing that this share of its frames show would be placed from habit. So its faintest finds are withheld.
_NEARLY_ALWAYS, _FAINTEST = 0.9, 0.1


class Predictions(NamedTuple):
    examples: list[Example]
    rows: Rows  # `frame` counts through all members' frames
    found: Findings
    targets: Tensor
    shown: Tensor
    gists: dict[Path, Tensor]  # by frame, for the range


def calibrate(learner: CompactLearner, predicted: Predictions) -> list[tuple[LeftOut, Choices]]:
    """Sets the network's scales and the repertoire's floors. It returns each row with one member's reply."""
    network, repertoire = learner.model.eval(), learner.label_space.repertoire
    gists, folds = torch.stack(list(predicted.gists.values())), [learner.folds[it] for it in predicted.gists]
    distances = distances_left_out(gists.double(), torch.tensor(folds))
    for at, name in enumerate(repertoire.things):
        shown, contrast = predicted.shown[:, at].cpu(), predicted.found.contrast[:, at].cpu()
        is_there = shown == 1
        if name in repertoire.located and is_there.sum() >= _NEARLY_ALWAYS * (shown >= 0).sum():
            repertoire.usual[name] = _usual(contrast[is_there], distances[is_there])

    _fit_scales(network, predicted)
    rows = _fit_floors(learner, predicted, distances.tolist())
    replies = [(row, offered(row.whole, repertoire, row.question)) for row in rows]
    # The floors follow the new scale, so that the gain does not loosen them.
    network.trust[0] *= _ENSEMBLE_GAIN
    network.presence_scale *= _ENSEMBLE_GAIN
    _fit_floors(learner, predicted, distances.tolist())
    return replies


def _fit_floors(learner: CompactLearner, predicted: Predictions, distances: list[float]) -> list[LeftOut]:
    network, repertoire = learner.model, learner.label_space.repertoire
    found = network.rescaled(predicted.found, predicted.rows)
    network.benefit_of_doubt.copy_(_benefit_of_doubt(learner, found.presence, predicted.shown))
    wholes = whole_choices(network, repertoire, found, predicted.rows, distances)
    questions, truths = predicted.rows.question.tolist(), predicted.targets.tolist()
    is_answered = found.answers.amax(dim=1) > IMPOSSIBLE / 2
    rows = list(compress(map(LeftOut, predicted.examples, questions, truths, wholes), is_answered.tolist()))
    set_floors(repertoire, rows)
    return rows


def _usual(contrast: Tensor, distances: Tensor) -> Usual:
    """The two count alike. Either alone lets far more frames of another operation through."""
    usual = Usual(
        distance_weight=float(contrast.std(correction=0) / distances.std(correction=0).clamp(min=1e-6))
    )
    strengths = list(map(usual.strength, contrast.tolist(), distances.tolist()))
    return usual.model_copy(update={"least_strength": float(np.quantile(strengths, _FAINTEST))})


def _fit_scales(network: CompactNetwork, predicted: Predictions) -> None:
    # An answer that a member never saw has no chance with it, which says nothing of the scale.
    of_the_truth = predicted.found.answers.gather(1, predicted.targets.clamp(min=0)[:, None])[:, 0]
    is_usable, is_labelled = (predicted.targets >= 0) & (of_the_truth > IMPOSSIBLE / 2), predicted.shown >= 0
    weights = of_the_truth.new_tensor(case_weights([each.group for each in predicted.examples]))
    # In each, the first entry is common to all kinds or things.
    trust, scale, shift = (
        each.new_zeros(*each.shape[:-1], 1 + each.shape[-1], requires_grad=True)
        for each in (network.trust, network.presence_scale, network.presence_shift)
    )

    def apply() -> None:
        network.trust, network.presence_scale = ((it[..., :1] + it[..., 1:]).exp() for it in (trust, scale))
        network.presence_shift = shift[:1] + shift[1:]

    def loss() -> Tensor:
        optimizer.zero_grad()
        apply()
        found = network.rescaled(predicted.found, predicted.rows)
        total = (
            cross_entropy(found.answers[is_usable], predicted.targets[is_usable], reduction="none")
            @ weights[is_usable]
        )
        total += binary_cross_entropy_with_logits(
            found.presence[is_labelled], predicted.shown[is_labelled], reduction="sum"
        )
        total += sum(
            _PULL * it[..., 1:].square().sum() + it[..., 0].square().sum() for it in (trust, scale, shift)
        )
        total.backward()
        return total

    optimizer = torch.optim.LBFGS([trust, scale, shift], max_iter=60, line_search_fn="strong_wolfe")
    optimizer.step(loss)
    with torch.no_grad():
        apply()


def _benefit_of_doubt(learner: CompactLearner, presence: Tensor, shown: Tensor) -> Tensor:
    repertoire = learner.label_space.repertoire
    granted = {each.subject for each in repertoire.questions if not each.if_absent}
    is_granted = shown.new_tensor([name in granted for name in repertoire.things or [""]]) > 0
    absent = presence[(shown == 0) & is_granted]
    return (
        (-absent.quantile(1 - _ABSENT_PASSED)).clamp(-_MOST_BENEFIT, _MOST_BENEFIT)
        if len(absent)
        else absent.sum()
    )


@torch.no_grad()
def predict(learner: CompactLearner, track: Progress) -> Predictions:
    network, batches = learner.model.eval(), []
    for member in range(len(network.members)):
        unseen = [image for image, fold in learner.folds.items() if fold == member]
        batches += [
            (member, unseen[at : at + _FRAMES_AT_ONCE]) for at in range(0, len(unseen), _FRAMES_AT_ONCE)
        ]
    # [members, questions, most answers]: whether it saw that answer to any question of the kind.
    kinds = network.layout.kind
    is_known = torch.zeros_like(learner.counts).index_add(1, kinds, learner.counts)[:, kinds] > 0

    examples, parts, gists = [], [], dict[Path, Tensor]()
    for member, images in track(batches, "Answering left-out cases", len(batches)):
        training_rows = [[it for it in learner.label_space.rows[image] if it.side == 1] for image in images]
        found, rows = learner.find(member, images, training_rows), learner.rows(training_rows)
        answers = found.answers.masked_fill(~is_known[member, rows.question], IMPOSSIBLE)
        places = torch.stack(rows._replace(frame=rows.frame + len(gists)), dim=1)
        labels = learner.targets(training_rows), learner.shown(images)
        parts.append((places, found.contrast, found.presence, answers, found.priors, *labels))
        examples += [it.example for each in training_rows for it in each]
        gists |= zip(images, gist(untuned(learner.frames.shared(images))), strict=True)
    places, *found_by_all, targets, shown = map(torch.cat, zip(*parts, strict=True))
    return Predictions(
        examples, Rows(*places.T), Findings(torch.empty(0), *found_by_all), targets, shown, gists
    )
