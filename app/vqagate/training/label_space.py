"""Sorts the training questions into kinds, and their answers into the outputs of `compact`."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

from vqagate.core.errors import DataError
from vqagate.core.repertoire import Kind, Repertoire, Taught, key_of
from vqagate.data.datasets import Example
from vqagate.data.datasets.boxes.wording import COUNT_OF_ALL, is_a
from vqagate.data.datasets.paraphrases import Paraphrases
from vqagate.language.answers import read_answer
from vqagate.language.claims import HALVES, Claim
from vqagate.language.questions import read_question
from vqagate.language.things import Masked
from vqagate.language.tokens import tokenize
from vqagate.language.vocabulary import shipped_vocabulary
from vqagate.training.mirror import mirrored
from vqagate.training.presence import PresenceLabels
from vqagate.training.synthetic_questions import is_absence, premised_questions

MAX_ANSWERS = 20_000
_SUBJECT = "\0"
ABSENT = -1  # in the place of an output
_mirrored = lru_cache(maxsize=10_000)(mirrored)


class TrainingRow(NamedTuple):
    example: Example
    question: int
    output: int
    side: int = 1  # −1 for the answer that the mirror image would get

    @property
    def agreement(self) -> float:
        """The share of its raters who gave its answer."""
        share = self.example.yes_share
        return 1.0 if share is None else max(share, 1 - share)


@dataclass(frozen=True)
class LabelSpace:
    repertoire: Repertoire
    rows: dict[Path, list[TrainingRow]]  # by frame


def build_repertoire(
    examples: Sequence[Example], labels: PresenceLabels, paraphrases: Paraphrases
) -> Repertoire:
    """The questions alone, which is all that a model that writes its answers needs."""
    kinds: dict[str, Kind] = {}
    questions: list[Taught] = []
    premised, asked = premised_questions(examples, labels), Counter(each.question for each in examples)
    number_of: dict[str, int] = {}
    for text, _ in asked.most_common():
        masked = labels.things.mask(text)
        kind = kinds.setdefault(masked.text, Kind(wordings=[masked.text], questions={}))
        if key_of(masked.things) not in kind.questions:
            kind.questions[key_of(masked.things)] = len(questions)
            questions.append(
                Taught(
                    text=text,
                    kind=number_of.setdefault(masked.text, len(number_of)),
                    subject=premised.get(text),
                )
            )
    types = defaultdict(set)
    for each in examples:
        types[each.question].update([each.type.casefold()] if each.type else [])
    for text in asked:
        masked = labels.things.mask(text)
        kind = kinds[masked.text]
        questions[_question_of(kind, masked)].types |= types[text]
        for wording in map(labels.things.mask, paraphrases.of(text)):
            kind.wordings += [wording.text] * (wording.text not in kind.wordings)
            kind.questions.setdefault(key_of(wording.things), kind.questions[key_of(masked.things)])
    return Repertoire(
        things=labels.things.names,
        kinds=list(kinds.values()),
        questions=questions,
        located=sorted({box.name for boxes in labels.boxes.values() for box in boxes}),
        told_apart=labels.told_apart,
    )


def build_label_space(
    repertoire: Repertoire, examples: Sequence[Example], labels: PresenceLabels, mirror: bool
) -> LabelSpace:
    """Fills in the repertoire. A kind's answers are shared, so a place seen for one tool is known for all."""
    mask, rows_of = cache(labels.things.mask), defaultdict(list)
    for each in examples:
        rows_of[mask(each.question).text].append(each)
    training_rows: dict[Path, list[TrainingRow]] = {each.image: [] for each in examples}
    outputs = 0
    for kind in repertoire.kinds:
        rows = [(each, _question_of(kind, mask(each.question))) for each in rows_of[kind.wordings[0]]]
        own = _label_kind(kind, _with_whole_labels(rows, kind, labels), repertoire, outputs, mirror)
        texts = repertoire.questions[rows[0][1]].answers
        if kind.wordings[0] in labels.inventories:
            kind.lists = {output: list(mask(text).things) for output, text in texts.items()}
            kind.from_detections = True
            kind.pieces = kind.lists if read_question(rows[0][0].question).is_english else {}
        for row in own:
            training_rows[row.example.image].append(row)
        if (outputs := outputs + len(texts)) > MAX_ANSWERS:
            raise DataError(
                f"compact learns up to {MAX_ANSWERS:,} different answers. Use --architecture lora."
            )
    return LabelSpace(repertoire, training_rows)


def _with_whole_labels(
    rows: list[tuple[Example, int]], kind: Kind, labels: PresenceLabels
) -> list[tuple[Example, int]]:
    """A list or a count of all tools would teach that a tool which its data set never labels is absent."""
    if kind.wordings[0] not in {*labels.inventories, labels.things.mask(COUNT_OF_ALL).text}:
        return rows
    tools = [{it for it in labels.shown.get(row.image, ()) if is_a("instrument", it)} for row, _ in rows]
    every = set().union(*tools)
    return [row for row, own in zip(rows, tools, strict=True) if own == every] or rows


def _question_of(kind: Kind, masked: Masked) -> int:
    return kind.questions[key_of(masked.things)]


def _label_kind(
    kind: Kind, rows: list[tuple[Example, int]], repertoire: Repertoire, first_output: int, mirror: bool
) -> list[TrainingRow]:
    is_ever_there = not all(is_absence(example) for example, _ in rows)
    training_rows, forms = [], dict[tuple[str, ...], tuple[int, str]]()
    by_claims: dict[str, tuple[str, ...]] = {}
    for example, question in rows:
        taught = repertoire.questions[question]
        if is_ever_there and taught.subject in repertoire.told_apart and is_absence(example):
            taught.if_absent = taught.if_absent or example.reference
            training_rows.append(TrainingRow(example, question, ABSENT))
            continue
        answers = {1: example.reference}
        pair = _mirrored(example.question, example.reference) if mirror else None
        if pair and pair[0] == example.question and pair[1] != example.reference:
            answers[-1] = pair[1]
        for side, answer in answers.items():
            form = _without_subject(answer, taught.subject)
            key, claims = _key_of(form), _claims_of(taught.text, answer)
            if claims:
                # Two data sets word one answer in two ways, and its wording must not depend on the frame.
                key = by_claims.setdefault(" ".join(f"{it.kind} {it}" for it in claims), key)
            output, _ = forms.setdefault(key, (first_output + len(forms), form))
            taught.answers.setdefault(output, answer)
            is_one_place = [it.kind for it in claims] == ["place"]
            if is_one_place and len(halves := HALVES.keys() & str(claims[0]).split()) == 2:
                kind.pieces[output] = sorted(halves)
            training_rows.append(TrainingRow(example, question, output, side))
    for taught in (repertoire.questions[each] for each in set(kind.questions.values())):
        said = {output: form.replace(_SUBJECT, taught.subject or "it") for output, form in forms.values()}
        taught.answers = said | taught.answers

    counts = Counter(each.output for each in training_rows if each.output != ABSENT and each.side == 1)
    asked = len({(example.image, question) for example, question in rows})
    kind.novelty = (sum(count == 1 for count in counts.values()) + 0.5) / (asked + 1)  # Good and Turing's
    if len(forms) == 1 and all(each.output != ABSENT for each in training_rows):
        kind.novelty = max(kind.novelty, 3 / (asked + 3))  # its one answer owes nothing to the frame
    kind.novelty = min(kind.novelty, 0.9)
    frames = [_apart_from_sides(key) for key in forms]
    kind.is_place = any(map(tuple.__ne__, frames, forms))
    kind.from_detections = len(forms) > 1 and len(set(frames)) == 1
    return training_rows


@lru_cache(maxsize=10_000)
def _key_of(form: str) -> tuple[str, ...]:
    """The signs count, since "<5 mm" and ">5 mm" have the same words."""
    return *tokenize(form.replace(_SUBJECT, "0subject")), *re.findall(r"[<>≤≥+−%]|(?<!\w)-\d|\w-$", form)


@lru_cache(maxsize=10_000)
def _claims_of(question: str, answer: str) -> list[Claim]:
    """None unless they are all that it says."""
    read = read_answer(answer, read_question(question))
    return read.claims if all(each.is_read and not each.key for each in read.statements) else []


def _without_subject(answer: str, subject: str | None) -> str:
    if subject is None:
        return answer
    name = r"[\W_]+".join(map(re.escape, subject.split()))
    return re.sub(rf"(?<![^\W_]){name}(?![^\W_])", _SUBJECT, answer, flags=re.IGNORECASE)


def _apart_from_sides(tokens: tuple[str, ...]) -> tuple[str, ...]:
    sides = shipped_vocabulary().mentions(tokens, {"side", "height"})
    return tuple(it for at, it in enumerate(tokens) if not any(each.start <= at < each.end for each in sides))
