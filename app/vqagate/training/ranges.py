"""Learns what the training data looks like, so that the gate can abstain on anything else."""

import random
import tomllib
from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor

from vqagate.data.datasets import Example
from vqagate.data.datasets.paraphrases import Paraphrases
from vqagate.models.tuned.familiarity import TrainedRange, closeness, frame_distance, gist
from vqagate.scoring.tokens import words
from vqagate.training.banks import FrameBank, QuestionBank
from vqagate.training.frames import View

OTHER_QUESTIONS = Path(__file__).with_name("other_questions.toml")
_MOST_FRAMES, _MOST_QUESTIONS, _MOST_SUBJECTS = 3000, 3000, 8
_FOLDS = 5
_SHRINKAGE = 0.5
# The share of a new case's frames that should pass.
_FRAMES_PASSED = 0.98
_SAME_QUESTION = 0.95
_RIDGE = 0.01


def learn_range(
    examples: Sequence[Example], frames: FrameBank, questions: QuestionBank, paraphrases: Paraphrases
) -> TrainedRange:
    generator = random.Random(0)
    case_of = {example.image: example.group for example in examples}
    chosen = sorted(generator.sample(list(case_of), min(len(case_of), _MOST_FRAMES)))
    gists = torch.stack([gist(frames.patches(View(image))) for image in chosen]).double()
    mean, whitening = _gaussian(gists)
    limit = _unseen_distances(gists, [case_of[image] for image in chosen]).quantile(_FRAMES_PASSED)

    asked = sorted({example.question for example in examples})
    asked = generator.sample(asked, min(len(asked), _MOST_QUESTIONS))
    anchors, weights = _question_range(asked, questions, paraphrases, generator)
    return TrainedRange(*(each.float().contiguous() for each in (mean, whitening, limit, anchors, weights)))


def _gaussian(gists: Tensor) -> tuple[Tensor, Tensor]:
    """Shrunk towards a sphere: a few operations do not show every direction in which the next may differ."""
    variances, directions = torch.linalg.eigh(gists.T.cov(correction=0))
    return gists.mean(dim=0), directions / (variances + _SHRINKAGE * variances.mean() + 1e-6).sqrt()


def _unseen_distances(gists: Tensor, cases: list[str]) -> Tensor:
    """Each frame's distance from the other cases. Its own is always near, and would set too low a limit."""
    names = sorted(set(cases))
    position, count = (
        ([names.index(case) for case in cases], len(names)) if names[1:] else (range(len(cases)), len(cases))
    )
    fold = torch.tensor(position) * min(_FOLDS, count) // count
    if count == 1:
        return gists.new_zeros(1)
    return torch.cat([frame_distance(gists[fold == n], *_gaussian(gists[fold != n])) for n in fold.unique()])


def _question_range(
    asked: list[str], bank: QuestionBank, paraphrases: Paraphrases, generator: random.Random
) -> tuple[Tensor, Tensor]:
    """Kernel ridge regression: 1 on every wording that was trained on, and 0 on questions of other kinds."""
    inside = list(dict.fromkeys([*asked, *(text for question in asked for text in paraphrases.of(question))]))
    inside = inside[: max(_MOST_QUESTIONS, len(asked))]
    other_kinds, other_subjects = _other_questions(asked, paraphrases, generator)
    known, others = _meanings(inside, bank), _meanings(other_kinds, bank)
    others = others[(others @ known.T).amax(dim=1) < _SAME_QUESTION]
    anchors = torch.cat([known, others, *([_meanings(other_subjects, bank)] if other_subjects else [])])
    wanted = (torch.arange(len(anchors)) < len(known)).double()
    return anchors, torch.linalg.solve(closeness(anchors, anchors) + _RIDGE * torch.eye(len(anchors)), wanted)


def _other_questions(
    asked: list[str], paraphrases: Paraphrases, generator: random.Random
) -> tuple[list[str], list[str]]:
    """Other questions about the trained subjects, and the trained questions about other subjects."""
    shipped = tomllib.loads(OTHER_QUESTIONS.read_text(encoding="utf-8"))
    templates = Paraphrases.read(use="training") if not paraphrases.by_template else paraphrases
    subjects = sorted({subject for question in asked for subject in templates.subjects(question)})
    subjects = generator.sample(subjects, min(len(subjects), _MOST_SUBJECTS)) or ["instrument"]
    kinds = [text.replace("{tool}", subject) for text in shipped["questions"] for subject in subjects]

    trained_words = {word for question in asked for word in words(question)}
    unknown = [subject for subject in shipped["subjects"] if trained_words.isdisjoint(words(subject))]
    slotted = [question for question in asked if templates.subjects(question)]
    swapped = [
        wording
        for question in generator.sample(slotted, min(len(slotted), 20))
        for subject in generator.sample(unknown, min(len(unknown), 16))
        for wording in (
            question.replace(templates.subjects(question)[0], subject),
            *generator.sample(paraphrases.of(question, subject), bool(paraphrases.of(question))),
        )
    ]
    return list(dict.fromkeys(kinds)), [text for text in dict.fromkeys(swapped) if text not in asked]


def _meanings(texts: Sequence[str], bank: QuestionBank) -> Tensor:
    parts = [bank.questions(texts[start : start + 64]).meanings for start in range(0, len(texts), 64)]
    return torch.cat(parts).cpu().double()
