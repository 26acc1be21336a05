"""Chooses the checks by language, and runs them."""

from collections import Counter

from vqagate.guard.agreement import relate
from vqagate.guard.findings import DIFFERENT, SAME, UNREADABLE, Review
from vqagate.guard.foreign import ForeignGuard
from vqagate.guard.languages import ENGLISH, is_english, language_of
from vqagate.guard.models import Models
from vqagate.guard.question import Question
from vqagate.guard.relevance import fault_of
from vqagate.guard.statement import Statement
from vqagate.records import Draw
from vqagate.scoring.tokens import words

# Calibration files name this. Raise it with any change, to code or data, that moves a risk score.
RULES_VERSION = 1
# Of the answer and one sample together. The NLI model would cut a longer pair short, and miss its end.
MAX_COMPARED_WORDS = 200


def review(draw: Draw, models: Models) -> Review:
    text, counts = draw.answer.text, Counter(draw.samples)
    language = language_of(draw.question)
    if language is None or (language.name == ENGLISH and not is_english(text)):
        return Review("language_unsupported", tuple(SAME if s == text else UNREADABLE for s in draw.samples))
    if language.name == ENGLISH:
        question, answer = Question(draw.question, models), Statement(text)
        fault = fault_of(question, answer, models)
        too_long = {
            each for each in counts if each != text and len(words(f"{text} {each}")) > MAX_COMPARED_WORDS
        }
        readable = {
            each: count for each, count in counts.items() if each not in too_long and is_english(each)
        }
        relations = relate(question, answer, readable, models) | dict.fromkeys(too_long, DIFFERENT)
    else:
        guard = ForeignGuard(draw.question, text, language, models)
        fault, relations = guard.fault(), guard.relations(counts)
    return Review(fault, tuple(relations.get(sample, UNREADABLE) for sample in draw.samples))
