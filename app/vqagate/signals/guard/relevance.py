"""Whether an English answer addresses its question at all."""

from vqagate.scoring.tokens import words
from vqagate.signals.guard.findings import Fault
from vqagate.signals.guard.kinds import DOUBT_HEARD, fits, idle_share, is_idle_talk
from vqagate.signals.guard.lexicon import cues, vocabulary
from vqagate.signals.guard.models import SURE, Models
from vqagate.signals.guard.question import NAMING, Question
from vqagate.signals.guard.statement import Statement, Term
from vqagate.signals.guard.subject import is_about_something_else
from vqagate.signals.guard.verdicts import verdicts

_PLACES = {"side", "height", "depth", "reach", "layer", "level", "enclosure", "lobe"}
# The vocabulary's kinds of concept that answer each kind of question.
_ANSWERING = {
    "count": {"number"},
    "measure": {"number", "size"},
    "colour": {"colour"},
    "location": _PLACES,
    "action": {"action", "phase", "step"},
    "state": {"action", "normality", "size", "grade", "extent", "change", "colour"},
    "phase": {"phase", "step", "action"},
    "instrument": {"instrument"},
    "anatomy": {"anatomy", "lobe"},
    "part": {"anatomy", "ordinal", *_PLACES},
}
_BARE_QUALITIES = {"side", "height", "colour", "number"}
_DOUBT_SUSPECTED = 0.25
_NOT_KNOWING = "I do not know."


def fault_of(question: Question, answer: Statement, models: Models) -> Fault | None:
    if answer.refuses:
        return "refusal"
    if _only_repeats(question, answer):
        return "echo"
    if answer.hedges:
        return "hedged"
    news = [term for term in answer.beyond(question.given) if not term.is_general]
    focus = " ".join(word for word in words(answer.plain) if not _is_given(word, question, news))
    # A doubt may be one clause of many.
    clauses = [each for each in answer.clauses if len(answer.clauses) > 1 and Statement(each).is_sentence]
    rest, whole, *parts = models.kinds("answers", [focus or answer.text, answer.text, *clauses])
    doubting = [part for part in parts if part["refusal"] + part["hedge"] >= SURE]
    if doubting or _declines(answer, whole, models):
        heard = next(iter(doubting), whole)
        return "refusal" if heard["refusal"] > heard["hedge"] else "hedged"
    if question.kind == "yes_no":
        answered = verdicts(question, [answer], models)[0] is not None
    elif question.kind == "choice":
        chosen = answer.takes_up(question.options)
        answered = chosen or cues("both_or_neither").found(answer.tokens)
    elif not news:
        if not answer.says_none:
            return "off_question" if {"yes", "no"} & set(answer.tokens) else "echo"
        answered = True
    else:
        by_words = _has_the_kind(question, answer, news)
        strays = answer.is_sentence and not answer.takes_up(question.topic)
        if by_words is None:
            answered = fits(question.kind, rest) and not (
                strays and is_idle_talk(whole, _has_its_own_subject(answer))
            )
        else:
            answered = by_words and not (strays and idle_share(whole) >= SURE)
    if not answered:
        return "off_question"
    return "other_subject" if is_about_something_else(question, answer, models) else None


def _has_its_own_subject(answer: Statement) -> bool:
    verb = next((at for at, token in enumerate(answer.tokens) if token in cues("auxiliaries")), 0)
    return any(term.start < verb and not term.is_general and not term.concepts for term in answer.terms)


def _declines(answer: Statement, likelihoods: dict[str, float], models: Models) -> bool:
    """The classifier decides where it is clear, and the inference model where it only suspects."""
    doubt = likelihoods["refusal"] + likelihoods["hedge"]
    opens_with_a_verdict = answer.tokens[:2] in (["yes", ","], ["no", ","], ["not", "yet"])
    if answer.is_sentence and doubt >= (SURE if opens_with_a_verdict else DOUBT_HEARD):
        return True
    return doubt >= _DOUBT_SUSPECTED and models.infer([(answer.text, _NOT_KNOWING)])[0].entails >= SURE


def _only_repeats(question: Question, answer: Statement) -> bool:
    asks_back = answer.text.rstrip().endswith("?") and not {".", "!"} & set(answer.tokens)
    restates = any(cues("about_the_question").spans(answer.tokens[:4])) and "answer" not in answer.tokens
    return asks_back or restates or words(answer.text) == words(question.text)


def _is_given(word: str, question: Question, news: list[Term]) -> bool:
    """The classifier reads what the answer adds, with the small words that tell a place from an action."""
    forms = {word, word.removesuffix("s")}
    is_new = any(forms & set(term.words) for term in news)
    return not is_new and any(forms & set(term.words) for term in question.given)


def _has_the_kind(question: Question, answer: Statement, news: list[Term]) -> bool | None:
    """None where the words cannot tell."""
    asked, kinds = question.kind, {kind for term in news for kind in term.kinds}
    all_known = all(term.concepts for term in news)
    if asked not in _ANSWERING:
        # Neither "What is it holding?" nor "Why?" is answered by a side, a colour or a number.
        wants_more = asked == "object" or "why" in question.tokens
        return False if wants_more and all_known and kinds <= _BARE_QUALITIES else None
    if asked == "count" and "unit" in kinds:
        return False
    if kinds & _ANSWERING[asked] or cues("asks", asked, "answers").found(answer.tokens):
        return True
    if asked == "location" and kinds == {"anatomy"} and not any(term.is_verb for term in news):
        return True
    is_another_thing = asked in NAMING and news[-1].kinds & vocabulary().thing_kinds
    return False if all_known or is_another_thing else None
