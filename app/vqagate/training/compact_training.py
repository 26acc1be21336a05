"""Builds `compact` for its data, and trains it in three stages."""

import math
import random
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from vqagate.core.repertoire import Repertoire
from vqagate.core.sampling import Sampling
from vqagate.data.datasets.downloads.labelled import Progress
from vqagate.data.datasets.paraphrases import Paraphrases
from vqagate.models.tuned.assembly import learnt_state, restore
from vqagate.models.tuned.compact import CompactNetwork
from vqagate.models.tuned.encoders import FrameEncoder
from vqagate.models.tuned.manifest import Design
from vqagate.models.tuned.reading import Choices
from vqagate.models.tuned.tuned_encoder import DEPTHS_READ, TunedEncoder
from vqagate.training.attempts import Attempt
from vqagate.training.checkpoint import Checkpoint
from vqagate.training.checkpoint import Progress as TrainingProgress
from vqagate.training.compact_bank import CompactBank
from vqagate.training.compact_learner import CompactLearner
from vqagate.training.floors import LeftOut
from vqagate.training.folds import assign_folds
from vqagate.training.frames import FrameSampler
from vqagate.training.label_space import build_label_space, build_repertoire
from vqagate.training.loop import Trainer
from vqagate.training.out_of_fold import Predictions, predict
from vqagate.training.plan import Plan
from vqagate.training.splits import Report
from vqagate.training.synthetic_questions import synthetic_questions
from vqagate.training.training_data import TrainingData

_MOST_REPEATS = 4  # of a small data set's frame, for each time that the largest one's are seen
_HEADS_RATE, _HEADS_PASSES, _HEADS_SHARE_OF_TIME = 8e-3, 5, 0.2
_MEMBERS_SHARE_OF_TIME = 0.55  # as many merged rounds follow, and take half as long
_MOST_ATTEMPTS = 6000


def compact_learner(design: Design, frames: FrameEncoder, data: TrainingData, plan: Plan) -> CompactLearner:
    """It fills in the design's members and tuned blocks."""
    rows, labels = data.splits.training, data.labels
    # Its detections answer for absent things, with no question made about them.
    examples = rows + [each for each in synthetic_questions(rows, labels) if each.type != "absent"]
    repertoire = build_repertoire(examples, labels, data.paraphrases)
    label_space = build_label_space(repertoire, examples, labels, plan.mirror)
    folds = assign_folds(rows, data.source_of)
    design.members = 1 + max(folds.values())
    design.tuned_blocks = min(plan.recipe.tuned_blocks, frames.model.config.num_hidden_layers)
    network = CompactNetwork(repertoire, design.grid, DEPTHS_READ * frames.width, design.members)
    network.encoder = encoder = TunedEncoder(frames, design.tuned_blocks, design.members)
    bank = CompactBank(network.to(frames.model.device), encoder)
    return CompactLearner(network, bank, label_space, labels, folds)


def fit_compact(
    learner: CompactLearner,
    data: TrainingData,
    plan: Plan,
    checkpoint: Checkpoint,
    folder: Path,
    report: Report,
    track: Progress,
) -> Predictions:
    """It returns the members' answers to the cases that they left out, from before they were merged."""
    sampler, progress = _balanced_sampler(data, plan.seed), checkpoint.progress
    if progress.merged_after is None:
        _fit_members(learner, sampler, plan, checkpoint, folder, report, track)
        apart = {name: it.detach().clone() for name, it in learnt_state(learner.model).items()}
        checkpoint.groups, progress.merged_after = {"members": apart}, len(progress.history)
    restore(learner.model, checkpoint.groups["members"])
    predicted = predict(learner, track)
    learner.merge()
    trainer = Trainer(
        learner, plan, checkpoint, folder, lambda it: report(f"Merged. {it}"), progress.merged_after
    )
    trainer.go_on(sampler, rounds=progress.merged_after)
    return predicted


def _fit_members(
    learner: CompactLearner,
    sampler: FrameSampler,
    plan: Plan,
    checkpoint: Checkpoint,
    folder: Path,
    report: Report,
    track: Progress,
) -> None:
    """First the heads alone, since the gradients of random ones would spoil what the encoder knows."""
    recipe, minutes = plan.recipe, plan.max_minutes
    if not checkpoint.progress.history:
        heads = replace(
            recipe,
            learning_rate=_HEADS_RATE,
            frames_per_step=2 * recipe.frames_per_step,
            frames_per_round=2 * recipe.frames_per_round,
            passes=_HEADS_PASSES,
        )
        first = replace(plan, recipe=heads, max_minutes=minutes and minutes * _HEADS_SHARE_OF_TIME)
        with learner.frames.frozen(list(learner.folds), track):
            unsaved = Checkpoint(TrainingProgress(plan={}))
            trainer = Trainer(learner, first, unsaved, None, lambda line: report(f"Heads alone. {line}"))
            trainer.fit_for_a_set_time(sampler)
    second = replace(plan, max_minutes=minutes and minutes * _MEMBERS_SHARE_OF_TIME)
    Trainer(learner, second, checkpoint, folder, report).fit_for_a_set_time(sampler)


def _balanced_sampler(data: TrainingData, seed: int) -> FrameSampler:
    """Each data set is drawn by the root of its size, so that a large one does not drown a small one."""
    sources = {each.image: data.source_of[each.image] for each in data.splits.training}
    sizes = Counter(sources.values())
    repeats: Mapping[Path, float] = {
        image: min(_MOST_REPEATS, math.sqrt(max(sizes.values()) / sizes[source]))
        for image, source in sources.items()
    }
    return FrameSampler(data.splits.training, Paraphrases({}), 1, False, seed, repeats)


def attempts_for_the_selector(
    replies: Sequence[tuple[LeftOut, Choices]], repertoire: Repertoire, sampling: Sampling
) -> list[Attempt]:
    """Of each kind of question alike. Boxes make thousands of easy ones, which would flatter the rest."""
    by_kind, generator = defaultdict(list), random.Random(0)
    for row, reply in replies:
        by_kind[repertoire.questions[row.question].kind].append((row.example, reply))
    shuffled = (generator.sample(own, len(own)) for own in by_kind.values())
    in_turns = sorted((each for own in shuffled for each in enumerate(own)), key=lambda each: each[0])
    return [
        Attempt(example, reply.completions(sampling), reply.sight)
        for _, (example, reply) in in_turns[:_MOST_ATTEMPTS]
    ]
