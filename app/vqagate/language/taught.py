"""From a question as it is spoken to the questions that a fine-tuned backbone was taught.

Embeddings cannot tell a question from its opposite, so each of its words must be accounted for.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence, Set
from functools import cache
from typing import NamedTuple

from vqagate.language.things import PLACEHOLDER, Masked, Things
from vqagate.language.tokens import singular
from vqagate.language.vocabulary import Phrase, table
from vqagate.scoring.tokens import stem, words

MAX_PARTS, MAX_SUGGESTIONS = 3, 3
_THING = f"the {PLACEHOLDER}"
_THINGS_LISTED = re.compile(rf"{_THING}(?:(?: and)? {_THING})* and {_THING}")
_NEXT_QUESTION = re.compile(r" (?:and|also|plus) | (?=(?:what|where|which|how)\b)")
_ASKING = frozenset({"place", "count", "action", "acting", "target", "phase", "tools"})
_DONE = frozenset({"critical_view", "two_structures", "met", "cleared", "lifted"})
_SUBJECTS = (_ASKING - {"acting"}) | {"critical_view", "two_structures", "tissue"}
_CLOSED = re.compile(r"(?!.*\b(?:wh|how))(?:\w+ ){0,2}?(?:is|are|does|has|have|any)\b")
# "What is the hook on?" asks for a target, and "Is the hook on the screen?" does not.
_ONLY_LAST = frozenset({(PLACEHOLDER, "on"), (PLACEHOLDER, "still")})
_AFTERWORDS = frozenset({"now", "right", "here", "please", "currently"})
_IDLE, _OPENER, _PREPOSITION = "", "opener", "preposition"
_ANYWHERE = frozenset(
    {None, _IDLE, _OPENER, "please", "open", "visible", "place", "count", "absent", "tools", "use"}
)


class Sense(NamedTuple):
    """What is left of a question without its things and its idle words."""

    meanings: frozenset[str]
    words: tuple[str, ...]


class Understanding(NamedTuple):
    questions: tuple[str, ...] = ()  # the taught ones that it asks; none if it was not understood
    is_opposite: bool = False  # it asks the reverse of the first suggestion
    suggestions: tuple[str, ...] = ()  # all taught questions, the nearest first


class TaughtQuestions:
    def __init__(self, things: Sequence[str], wordings: Sequence[tuple[str, Mapping[Phrase, str]]]) -> None:
        """Each wording is masked, and comes with its taught question for each choice of things."""
        self._things = Things(things)
        self._by_wording = dict(reversed(wordings))
        self._by_sense: dict[Sense, dict[Phrase, set[str]]] = defaultdict(lambda: defaultdict(set))
        self._described: dict[str, set[str]] = defaultdict(set)
        for wording, questions in wordings:
            sense = _sense_of(wording)
            for named, question in questions.items():
                self._by_sense[sense][named].add(question)
                self._described[question].update(sense.meanings, sense.words, named)

    def understand(self, question: str, names: Mapping[str, list[str]] | None = None) -> Understanding:
        """`names` are a team's own for some of the things."""
        masked = self._things.mask(question)
        if exact := self._by_wording.get(masked.text, {}).get(masked.things):
            return Understanding((exact,))
        question = re.sub(r"\?+\s+(?!and\b|also\b)(?=\w)", " and ", question, flags=re.IGNORECASE)
        masked = self._things.mask(question, [*self._things.spoken_names, *(names or {}).items()])
        if 0 < len(found := self._parts(masked, MAX_PARTS)) <= MAX_PARTS:
            return Understanding(tuple(dict.fromkeys(found)))
        sense = _sense_of(masked.text)
        reverse = "absent" in sense.meanings and self._one(
            _sense_of(masked.text, without="absent"), masked.things
        )

        def nearness(taught: str) -> tuple[bool, int]:
            shared = self._described[taught].intersection([*sense.meanings, *sense.words, *masked.things])
            return taught == reverse, len(shared - {"open"}) + len(shared.intersection(masked.things))

        return Understanding((), bool(reverse), tuple(sorted(self._described, key=nearness, reverse=True)))

    def _one(self, sense: Sense, things: Phrase) -> str | None:
        """None too where two taught questions have that sense."""
        questions = self._by_sense.get(sense, {}).get(things, set())
        return min(questions) if len(questions) == 1 else None

    def _parts(self, masked: Masked, most: int) -> list[str]:
        """Empty unless every part is understood."""
        if (listed := _THINGS_LISTED.search(masked.text)) and listed[0].count(_THING) == len(masked.things):
            sense = _sense_of(masked.text.replace(listed[0], _THING))
            each = list(filter(None, (self._one(sense, (thing,)) for thing in masked.things)))
            if len(each) == len(masked.things):
                return each
        for joint in list(_NEXT_QUESTION.finditer(masked.text))[: 2 * MAX_PARTS] if most > 1 else ():
            first, rest = masked.text[: joint.start()], masked.text[joint.end() :]
            named, others = masked.things[: first.count(_THING)], masked.things[first.count(_THING) :]
            # A bare name is a question only by itself: "the hook, what is it doing?" is one.
            is_a_question = _sense_of(first).meanings or re.match(r"(?:is|are|do|can)\b", first)
            if not (is_a_question and (question := self._one(_sense_of(first), named))):
                continue
            if others and not re.search(r"\b(?:is|are)\b", rest) and _sense_of(rest) == _sense_of(_THING):
                rest = first  # "… and the grasper?"
            # "… and what is it doing?"
            about_it = Masked(re.sub(r"\b(?:it|they)\b", _THING, rest, count=1), named)
            later = self._parts(Masked(rest, others), most - 1) or (
                [] if others else self._parts(about_it, most - 1)
            )
            if later:
                return [question, *later]
        # What only seems to be a second question, as in "… and to what?", must not be dropped.
        has_two = re.search(r" and (?:\w+ )?(?:what|where|which|how)\b", masked.text)
        return [] if has_two else list(filter(None, [self._one(_sense_of(masked.text), masked.things)]))


@cache
def _meaning_of() -> dict[Phrase, str]:
    spoken = table("spoken")
    lists = {
        _IDLE: [*spoken["idle"], *spoken["scene"]],
        _OPENER: spoken["openers"],
        _PREPOSITION: spoken["prepositions"],
        **spoken["meanings"],
    }
    return {tuple(_tokens(phrase)): meaning for meaning, phrases in lists.items() for phrase in phrases}


def _tokens(text: str) -> list[str]:
    return [singular(word) for word in words(text) if word not in {"a", "an", "the"}]


def _phrases(tokens: Sequence[str]) -> Iterator[tuple[str | None, Phrase]]:
    """Left to right, the longest first. A word that no list has is its own phrase, without a meaning."""
    at = 0
    while at < len(tokens):
        candidates = (tuple(tokens[at:end]) for end in range(min(at + 5, len(tokens)), at, -1))
        is_last = set(tokens[at + 2 :]) <= _AFTERWORDS
        fitting = (it for it in candidates if is_last or it not in _ONLY_LAST)
        phrase = next((it for it in fitting if it in _meaning_of()), (tokens[at],))
        yield _meaning_of().get(phrase), phrase
        at += len(phrase)


def _acts_on_the_thing(verb: Phrase, following: Phrase, masked: str) -> bool:
    """As in "What is holding the hook?" and "What is the hook held by?"."""
    if following == ("by",):
        return PLACEHOLDER in masked.partition(" by")[0]
    return following == (PLACEHOLDER,) and verb[0].endswith("ing")


def _is_of_the_theatre(masked: str, meanings: Set[str | None], unlisted: Sequence[str]) -> bool:
    """Whether it is one of the questions that the lists were written for."""
    names_an_act = meanings & {"acting", "tissue"} and _CLOSED.match(masked)
    return not (unlisted or names_an_act) and bool(PLACEHOLDER in masked or meanings & _SUBJECTS)


def _literal(phrases: Sequence[tuple[str | None, Phrase]]) -> Iterator[str]:
    """The listed words that must then be the same. "On the screen" is none of them."""
    padded = [(None, ()), *phrases, (None, ())]
    for (before, _), (meaning, phrase), (after, _) in zip(padded, phrases, padded[2:], strict=False):
        if " ".join(phrase) in table("spoken")["scene"]:
            matters = before != _PREPOSITION
        else:
            matters = meaning not in _ANYWHERE and not (meaning == _PREPOSITION and after == _IDLE)
        if matters:
            yield " ".join(phrase)


def _sense_of(masked: str, without: str | None = None) -> Sense:
    phrases = list(_phrases(_tokens(masked)))
    meanings: set[str | None] = set()
    unlisted: list[str] = []
    for (meaning, phrase), (next_meaning, following) in zip(
        phrases, [*phrases[1:], (_IDLE, ())], strict=False
    ):
        if meaning == "acting" and _acts_on_the_thing(phrase, following, masked):
            unlisted.append("object acted on")
        elif meaning == _OPENER and meanings - {_IDLE, _OPENER}:
            unlisted += phrase  # "is the duct okay?"
        elif meaning == _PREPOSITION and next_meaning is None:
            unlisted.append(phrase[0])
        elif meaning is None and phrase != (PLACEHOLDER,):
            unlisted.append(stem(phrase[0]))
        elif meaning == "absent" != without:
            unlisted += phrase  # "unsafe" and "hidden" reverse a question, but are not one word
        meanings.add(meaning)
    if not _is_of_the_theatre(masked, meanings, unlisted):
        # The lists' synonyms hold only there: "Is the wound clean?" is not "Is the wound dissected?".
        unlisted += _literal(phrases)
    meanings -= {"time", "inside"} if meanings & _DONE else {"time", "inside", "process"}
    # "Is the hook positioned?" and "Are there tools?" want a yes or a no, and no place or list.
    if meanings & _ASKING and _CLOSED.match(masked):
        unlisted.append("yes or no")
    is_polite = len(meanings - {None, _IDLE, _OPENER}) > 1 or unlisted or _CLOSED.match(masked)
    meanings -= {"please"} if is_polite else set()
    meanings -= {None, _IDLE, _OPENER, _PREPOSITION, without}
    implied = {each for meaning in meanings for each in table("spoken")["implies"].get(meaning, ())}
    # "Scissors?" and "Are the scissors in?" ask whether they are visible.
    found = frozenset(filter(None, meanings - implied)) - ({"visible"} if "open" not in meanings else set())
    return Sense(found, tuple(unlisted))
