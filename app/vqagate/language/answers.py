"""Reads a model's reply into what it answers. Every score, check and label starts from this."""

import re
from dataclasses import dataclass, replace
from functools import cache
from typing import Literal

from vqagate.language.choices import choice_in
from vqagate.language.disclaimers import without_disclaimers
from vqagate.language.envelopes import inside_envelope
from vqagate.language.options import Listing
from vqagate.language.reply_cues import alternatives, cue
from vqagate.language.thoughts import without_thoughts
from vqagate.language.vocabulary import Vocabulary
from vqagate.language.wrappers import final_part, inside_tags, without_control_tokens
from vqagate.limits import MAX_ANSWER_CHARS
from vqagate.scoring.tokens import has_words, words

_TRUTH = re.compile(
    rf"(?:(?P<yes>{alternatives('true')})|{alternatives('false')})(?=\s*(?:\Z|[.,;:!\n(—–]|- |because\b))",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Answer:
    text: str  # the model's own words, as they would be served
    meaning: str  # what is scored: the option's words for its letter, and "yes" for "true"
    withdrawn: Literal["refusal", "hedged"] | None = None  # by a part of the reply that `text` leaves out
    picks: frozenset[int] = frozenset()  # of the question's options
    remarks: str | None = None  # set if `text` only picks options: what the reply says beside their words


@cache
def _shipped_vocabulary() -> Vocabulary:
    return Vocabulary()


def unwrap(reply: str) -> Answer:
    """Without its thoughts, tokens, tags, markup, reasons and disclaimers. A plain answer stays as it is."""
    text, asides = without_control_tokens(without_thoughts(reply)), []
    for step in (inside_tags, inside_envelope, final_part):
        text, aside = step(text)
        asides.append(aside)
    kept = without_disclaimers(text)
    if has_words(text) and not has_words(kept):
        return Answer(text, text, "refusal")
    return Answer(kept, kept, "hedged" if cue("inability").search(" ".join(asides)) else None)


def read_answer(reply: str, question: Listing, vocabulary: Vocabulary | None = None) -> Answer:
    answer = unwrap(reply)
    if question.options and has_words(answer.text) and len(answer.text) <= MAX_ANSWER_CHARS:
        answer = _with_its_choice(answer, question, vocabulary or _shipped_vocabulary())
    # "Is this the true or the false lumen?" is answered by the word itself.
    if (truth := _TRUTH.match(answer.meaning)) and not {"true", "false"} & set(words(question.stem)):
        verdict = "yes" if truth["yes"] else "no"
        rest = answer.meaning[truth.end() :]
        return replace(answer, meaning=verdict + ("," if rest[:1] == " " else "") + rest)
    return answer


def _with_its_choice(answer: Answer, question: Listing, vocabulary: Vocabulary) -> Answer:
    picks, stated = choice_in(answer.text, question, vocabulary)
    if stated is None:
        return answer if question.asks_for_a_verdict else replace(answer, picks=picks)
    chosen = [question.options[at] for at in sorted(picks)]
    if question.asks_for_a_verdict:
        # It stays a yes or a no with all that follows it, which may be about something else.
        return replace(
            answer, meaning=" or ".join(chosen) + re.sub(r"\A\s+(?=\w)", ", ", answer.text[len(stated) :])
        )
    remarks = re.sub("|".join(map(re.escape, chosen)), " ", answer.text, flags=re.IGNORECASE)
    return replace(answer, text=stated, meaning=", ".join(chosen), picks=picks, remarks=remarks)
