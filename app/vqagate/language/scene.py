"""A text as the parts that its words play in telling what a frame shows. Every word gets one."""

from collections.abc import Iterator, Mapping, Sequence
from enum import StrEnum
from functools import cache
from typing import NamedTuple

from vqagate.language.text import Term, Text
from vqagate.language.things import Things
from vqagate.language.tokens import SENTENCE_MARKS, tokenize
from vqagate.language.vocabulary import Phrase, table
from vqagate.scoring.tokens import stem

ANY_INSTRUMENT = "an instrument"
_SIDES = frozenset({"left", "right", "top", "bottom", "centre"})
_DESCRIBING_KINDS = frozenset({"action", "colour", "normality", "size", "grade", "unit"})
_IDLE_MARKS = frozenset({"", ":", "(", ")"})  # an idiom leaves empty tokens


class Part(StrEnum):
    """One letter each, so that the shape of a clause is a regular expression. scene.toml has the words."""

    THING = "T"  # one that the detector knows
    ANY_INSTRUMENT = "I"
    OTHER_THING = "O"
    SIDE = "S"
    NEGATION = "N"
    ABSENT = "A"
    SEEING = "V"
    DESCRIBING = "D"
    PRONOUN = "P"
    CHOICE = "|"
    COPULA = "="
    FRAME = "f"
    SMALL = "s"
    JOINING = ","
    CONTRAST = ";"
    STOP = "."
    VAGUE = "v"
    DEGREE = "d"
    NEARNESS = "n"
    DEPTH = "b"
    UNKNOWN = "?"


THINGS = frozenset({Part.THING, Part.ANY_INSTRUMENT})


class Word(NamedTuple):
    part: Part
    name: str = ""  # of a thing or a side
    article: str = ""  # such as "the" or "of the"
    is_plural: bool = False
    start: int = 0  # among the tokens of its text


def words_of(text: Text, things: Things, names: Mapping[str, list[str]]) -> list[Word]:
    """`names` are a team's own for some of the things."""
    known = {start: (end, Part.THING, name) for start, end, name in things.mentions(text.tokens, names)}
    terms = {it.start: it for it in text.terms}
    words, at = [], 0
    while at < len(text.tokens):
        end, part, name = known.get(at) or max(_readings(text, at, terms), key=lambda each: each[0])
        if part == Part.ANY_INSTRUMENT:
            part, name = (part, ANY_INSTRUMENT) if things.instruments else (Part.OTHER_THING, "")
        words.append(Word(part, name, text.article_at(at), text.spelled(at, end).endswith("s"), at))
        at = end
    return [_beside_its_neighbours(words, at) for at in range(len(words))]


def _readings(text: Text, at: int, terms: Mapping[int, Term]) -> Iterator[tuple[int, Part, str]]:
    """Where each ends, with its part and name. The longest counts, and of those the first."""
    token = text.tokens[at]
    if token in SENTENCE_MARKS | _IDLE_MARKS:
        yield at + 1, Part.STOP if token in SENTENCE_MARKS else Part.SMALL, ""
    for phrase, part in _listed().get(token, ()):
        if tuple(text.tokens[at : at + len(phrase)]) == phrase:
            yield at + len(phrase), part, ""
    if (term := terms.get(at)) and (found := _of_the_vocabulary(term, terms.get(term.end), text)):
        yield term.end, *found
    yield at + 1, Part.DESCRIBING if stem(token) in _describing_stems() else Part.UNKNOWN, ""


def _of_the_vocabulary(term: Term, following: Term | None, text: Text) -> tuple[Part, str] | None:
    if sides := _SIDES.intersection(it.name for it in term.concepts):
        # "Rightmost" compares things, which a side does not.
        return None if term.tokens[0].endswith("most") else (Part.SIDE, min(sides))
    if term.kinds & text.vocabulary.thing_kinds:
        return Part.OTHER_THING, ""
    is_a_measure = "number" in term.kinds and following is not None and "unit" in following.kinds
    is_a_pronoun = term.tokens == ("one",) and text.tokens[term.end :] in ([], ["?"]) and term.start > 0
    # An "unused" thing may be one that is not there.
    if is_a_measure or is_a_pronoun or (term.kinds & _DESCRIBING_KINDS and term.name != "idle"):
        return Part.DESCRIBING, ""
    return None


def _beside_its_neighbours(words: Sequence[Word], at: int) -> Word:
    word = words[at]
    before = words[at - 1].part if at and not word.article else None
    after = words[at + 1].part if at + 1 < len(words) and not words[at + 1].article else None
    if word.part == Part.VAGUE and Part.THING in {before, after}:
        return word._replace(part=Part.SMALL)  # "a monopolar hook"
    if word.part in {Part.DEGREE, Part.NEARNESS}:
        return word._replace(part=_part_before(word.part, words[at + 1 :]))
    if word.part == Part.DEPTH and _places_another_thing(words[:at], words[at + 1 :]):
        return word._replace(part=Part.DESCRIBING)
    if word.part == Part.SIDE and before in {*THINGS, Part.OTHER_THING, Part.PRONOUN}:
        return word._replace(part=Part.UNKNOWN)  # "the patient's left", "the hook left the field"
    if word.part == Part.SIDE and after == Part.OTHER_THING:
        return word._replace(part=Part.DESCRIBING)  # "the left ureter"
    return word


def _part_before(part: Part, following: Sequence[Word]) -> Part:
    """Of a word whose sense lies in what follows it."""
    after = next((each.part for each in following if each.part != Part.SMALL), None)
    if after == Part.SIDE:
        return Part.SMALL
    return Part.DESCRIBING if (part, after) == (Part.NEARNESS, Part.OTHER_THING) else Part.UNKNOWN


def _places_another_thing(earlier: Sequence[Word], following: Sequence[Word]) -> bool:
    """As in "against the liver", and in "with the liver behind it"."""
    before, after = (
        next((each.part for each in side if each.part not in {Part.SMALL, Part.JOINING}), None)
        for side in (reversed(earlier), following)
    )
    return after == Part.OTHER_THING or (
        before == Part.OTHER_THING and after in {Part.PRONOUN, Part.STOP, None}
    )


@cache
def _listed() -> dict[str, list[tuple[Phrase, Part]]]:
    """By their first token."""
    lists = {**table("scene"), "describing": table("scene")["describing_as_written"]}
    listed: dict[str, list[tuple[Phrase, Part]]] = {}
    for part in Part:
        for phrase in map(tokenize, lists.get(part.name.lower(), ())):
            listed.setdefault(phrase[0], []).append((tuple(phrase), part))
    return listed


@cache
def _describing_stems() -> frozenset[str]:
    return frozenset(stem(token) for word in table("scene")["describing"] for token in tokenize(word))
