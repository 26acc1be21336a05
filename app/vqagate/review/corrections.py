"""Reviewed frames and their right answers, as a data set that `finetune` takes."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from vqagate.core.errors import DataError
from vqagate.core.evidence import Evidence
from vqagate.core.files import new_folder, write_file
from vqagate.labels import is_right, plain_text
from vqagate.language.answers import read_answer
from vqagate.language.questions import read_question
from vqagate.limits import MAX_ANSWER_CHARS
from vqagate.review.frames import DATASET_FRAMES, FrameFolder, day_of
from vqagate.review.marks import History, corrections, read_histories
from vqagate.scoring.tokens import has_words, words
from vqagate.store import AuditTrail, Filter, Stored
from vqagate.store.entries import MAX_PAGE

TABLE = "qa.jsonl"


class Omission(StrEnum):
    NO_FRAME = "no frame is kept"
    NO_VERDICT = "the reviewer could not tell"
    DISPUTED = "the reviewers disagree, and nobody has settled it"
    NO_CORRECTION = "marked wrong, without a correction"
    SAME_CORRECTION = "marked wrong, with a correction that repeats the answer"
    BROKEN_ANSWER = "marked right, but the answer is empty, cut off or too long"
    PARTIAL_ANSWER = "marked right, but the answer is only a part of what was asked"
    CONTRADICTED = "another review of that question on that frame says otherwise"
    REPEATED = "that question on that frame is there already"


@dataclass(frozen=True, slots=True)
class TrainingRow:
    decision_id: str
    image: str
    question: str
    answer: str
    is_wrong: bool
    reference: str
    type: str | None
    case: str | None


@dataclass(frozen=True)
class WrittenDataset:
    rows: list[TrainingRow]
    left_out: Counter[Omission]


def write_dataset(
    trail: AuditTrail, folder: Path, configuration: str | None, day_as_case: bool
) -> WrittenDataset:
    """A right answer is right whichever model gave it, so by default every configuration counts."""
    left_out, frames = Counter[Omission](), FrameFolder(trail, folder / DATASET_FRAMES)
    with new_folder(folder), frames.made():
        on_frame: dict[tuple[str, str], list[TrainingRow]] = defaultdict(list)
        for stored, history in _reviewed(trail, configuration):
            if isinstance(found := _training_row(stored, history, frames, day_as_case), Omission):
                left_out[found] += 1
            else:
                on_frame[found.image, " ".join(words(found.question))].append(found)
        rows = [each for alike in on_frame.values() for each in _once_a_case(alike, left_out)]
        if not rows:
            reasons = "; ".join(f"{count}: {reason}" for reason, count in left_out.items())
            advice = " Frames are kept with VQAGATE_KEEP_FRAMES=true." * (Omission.NO_FRAME in left_out)
            raise DataError(f"No review can be trained on ({reasons or 'there is none'}).{advice}")
        frames.keep_only({each.image for each in rows})
        # The table comes last, so that what a kill leaves is no data set.
        write_file(folder / TABLE, b"".join(map(_line, rows)))
    return WrittenDataset(rows, left_out)


def _reviewed(trail: AuditTrail, configuration: str | None) -> Iterator[tuple[Stored, History]]:
    wanted = Filter(configuration=configuration, verdict="reviewed", order="oldest", limit=MAX_PAGE)
    while page := trail.find(wanted):
        with trail.reading() as connection:
            histories = read_histories(connection, [each.id for each in page], {})
        yield from ((each, histories[each.id]) for each in page)
        wanted = wanted.model_copy(update={"after": page[-1].id})


def _training_row(
    stored: Stored, history: History, frames: FrameFolder, day_as_case: bool
) -> TrainingRow | Omission:
    evidence, review = stored.evidence, stored.review
    if stored.finding == "disputed":
        return Omission.DISPUTED
    if evidence is None or review is None or stored.finding not in {"right", "wrong"}:
        return Omission.NO_VERDICT
    if (image := frames.add(stored)) is None:
        return Omission.NO_FRAME
    question, is_wrong = evidence["question"], stored.finding == "wrong"
    # As it would be served: a backbone must not be taught another model's thoughts and markup.
    answer = read_answer(evidence["most_likely_answer"], read_question(question)).text
    reference = (review.reference or "") if is_wrong else answer
    if is_wrong and not has_words(reference):
        return Omission.NO_CORRECTION
    if is_wrong and not _all_agree(question, corrections(history), reference):
        return Omission.DISPUTED
    if is_wrong and plain_text(reference) == plain_text(answer):
        return Omission.SAME_CORRECTION
    if not is_wrong and (evidence["cut_off"] or not has_words(answer) or len(answer) > MAX_ANSWER_CHARS):
        return Omission.BROKEN_ANSWER
    if not is_wrong and Evidence.decode(evidence).is_partial:
        return Omission.PARTIAL_ANSWER
    case = stored.case or (day_of(stored) if day_as_case else None)
    return TrainingRow(stored.id, image, question, answer, is_wrong, reference, review.type, case)


def _once_a_case(alike: Sequence[TrainingRow], left_out: Counter[Omission]) -> list[TrainingRow]:
    """Of the reviews of one question on one frame."""
    question, first = alike[0].question, alike[0].reference
    references = {each.reference for each in alike}
    refuted = {plain_text(each.answer) for each in alike if each.is_wrong}
    if not _all_agree(question, references, first) or refuted & set(map(plain_text, references)):
        left_out[Omission.CONTRADICTED] += len(alike)
        return []
    by_case: dict[str | None, TrainingRow] = {}
    for each in alike:
        by_case.setdefault(each.case and each.case.casefold(), each)
    left_out.update([Omission.REPEATED] * (len(alike) - len(by_case)))
    return list(by_case.values())


def _all_agree(question: str, references: Iterable[str], first: str) -> bool:
    return all(
        it == first or (is_right(question, it, first) and is_right(question, first, it)) for it in references
    )


def _line(row: TrainingRow) -> bytes:
    names = ("image", "question", "reference", "type", "case", "decision_id")
    fields = {name: value for name in names if (value := getattr(row, name))}
    return f"{json.dumps(fields, ensure_ascii=False)}\n".encode()
