"""What a question and its answer say, together, about things that a detector knows.

Only listed words in a few shapes of clause are read, and anything else raises `UnreadableError`. Where
such a clause has two readings, the one that asks more of the detector is taken.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import dropwhile
from typing import NamedTuple

from vqagate.language.answers import Answer
from vqagate.language.clauses import Clause, Place, UnreadableError, clauses_of
from vqagate.language.questions import Question
from vqagate.language.scene import THINGS, Part, Word, words_of
from vqagate.language.statements import Statement
from vqagate.language.text import Text
from vqagate.language.things import Things

_NO = ("no", 0, ())
_UNCHECKED_CLAIMS = frozenset({"count", "box", "point"})

# What a clause with a negation may be, in the letters of `Part`.
_ECHO = re.compile(r"[PV]?N")  # an answer's "no", and "it is not"
_DESCRIPTION = re.compile(
    r"[TIP]+S*ND[DOTI|]*"  # "the hook is not touching the liver"
    r"|[PVDO]*NV*[DO][DOVPN|]*"  # "there is no bleeding"
)
_ABSENCE = re.compile(
    r"[PV]*(?:[NA]V*[TI]+(?:\|[TI]+)*)+[PVS]*"  # "there is no hook or clipper in this view"
    r"|[TIP]*(?:NV|A)[PVS]*"  # "the hook is not visible"
)
_ELSEWHERE = re.compile(r"[TP]?NS+")  # "the hook is not on the left"


class Assertion(NamedTuple):
    thing: str  # or `ANY_INSTRUMENT`
    holds: bool  # that the thing is in that place
    place: Place = Place()


def assertions_in(
    answer: Answer, question: Question, things: Things, names: Mapping[str, list[str]]
) -> set[Assertion]:
    """`names` are a team's own for some of the things."""
    asked = words_of(question.text, things, names)
    said = [word for each in answer.statements for word in _words_said(each, things, names)]
    # Statements leave out a key that only seems to repeat the question.
    written = words_of(Text(answer.meaning, question.vocabulary), things, names)
    if all(word.part not in {*THINGS, Part.VAGUE} for word in [*asked, *written]):
        return set()
    # Then "What lies behind the gallbladder?" can only place the reply's liver.
    if len(_named([*asked, *said])) == 1 and any(word.part == Part.OTHER_THING for word in said):
        asked, said = _with_depth_as_description(asked), _with_depth_as_description(said)
    if (
        any(word.part in {Part.UNKNOWN, Part.VAGUE, Part.DEPTH} for word in [*asked, *said])
        or not _named([*asked, *said])
        or any(it.kind in _UNCHECKED_CLAIMS and it.value not in _NO for it in answer.claims)
    ):
        raise UnreadableError

    is_denied = any(it.claim and it.claim.value in _NO for it in answer.statements if not it.key)
    put = clauses_of(asked if is_denied else _without_its_offers(asked, question), things)
    if any(it.is_negated for it in put):
        raise UnreadableError  # "no" confirms "Is there no hook?" for some speakers, and denies it for others
    reply = list(dropwhile(lambda it: is_denied and _ECHO.fullmatch(it.shape), clauses_of(said, things)))
    exchange = _Exchange(put, reply)
    own = {each for clause in reply for each in exchange.said_by(clause)}
    if is_denied:
        granted = set(exchange.denials(is_closed=question.kind in {"yes_no", "terse"}))
    else:
        granted = {each for clause in put for each in exchange.said_by(clause)}
    corrected = {each.thing for each in own if not each.holds and not each.place.sides}
    return own | {each for each in granted if each.thing not in corrected}


def _named(words: Sequence[Word]) -> set[str]:
    return {word.name for word in words if word.part in THINGS}


def _with_depth_as_description(words: Sequence[Word]) -> list[Word]:
    return [word._replace(part=Part.DESCRIBING) if word.part == Part.DEPTH else word for word in words]


def _without_its_offers(asked: Sequence[Word], question: Question) -> list[Word]:
    """The sides or things between which it offers a choice, since it takes none of those for granted."""
    starts = [{term.start for term in each} for each in question.alternatives]
    offers = []
    for parts in ({Part.SIDE}, {Part.THING, Part.OTHER_THING}):
        found = [[word for word in asked if word.start in each and word.part in parts] for each in starts]
        if sum(map(bool, found)) > 1:
            offers += [word for each in found for word in each]
    return [word for word in asked if word not in offers]


def _words_said(statement: Statement, things: Things, names: Mapping[str, list[str]]) -> list[Word]:
    """A key and its value make one sentence, in which "hook: no" says that the hook is absent."""
    key = words_of(statement.key, things, names) if statement.key else []
    value = words_of(statement.text, things, names)
    if key and [word.part for word in value] == [Part.NEGATION]:
        value = [Word(Part.ABSENT)]
    return [*key, *value, Word(Part.STOP)]


class _Exchange:
    """The clauses of a question and then of its reply, each of which may lean on the others."""

    def __init__(self, put: Sequence[Clause], reply: Sequence[Clause]) -> None:
        self._put, self._reply = put, reply

    def said_by(self, clause: Clause) -> Iterator[Assertion]:
        if not clause.is_negated or _is_a_description(clause):
            yield from self._affirmed(clause)
        elif _ABSENCE.fullmatch(clause.shape):
            yield from (Assertion(name, False) for name in self._denied_by(clause))
        elif _ELSEWHERE.fullmatch(clause.shape) and clause.place:
            for name in self._denied_by(clause):
                yield from (Assertion(name, True), Assertion(name, False, clause.place))
        else:
            raise UnreadableError

    def denials(self, is_closed: bool) -> Iterator[Assertion]:
        """What a "no" to the question says. That to "Is the hook hot?" leaves the hook there."""
        is_described = is_closed and bool(re.search("[TI].*D", "".join(it.shape for it in self._put)))
        if is_described and any(it.place for it in self._put):
            raise UnreadableError  # it may deny the description or the side
        for clause in self._put:
            for thing in clause.things:
                is_a_landmark = clause.place is not None and thing not in clause.subjects
                if is_a_landmark or (is_described and thing.article != "a"):
                    yield Assertion(thing.name, True)
                elif thing.part == Part.THING or not clause.names_a_thing:
                    places = [clause.place] if clause.place else self._places_beside(clause) or [Place()]
                    yield from (Assertion(thing.name, False, place) for place in places)

    def _affirmed(self, clause: Clause) -> Iterator[Assertion]:
        if clause.things and not clause.is_negated and self._may_be_denied(clause):
            raise UnreadableError
        yield from (Assertion(thing.name, True) for thing in clause.things)
        places = {clause.place} if clause.place else self._places_beside(clause)
        if clause in self._reply:
            # "What is on the left?" places the whole answer.
            places |= {it.place for it in self._put if it.place and not it.names_a_thing}
        for subject in clause.subjects:
            if places and subject.is_plural and not clause.names_a_thing:
                raise UnreadableError  # "the instruments" does not say which
            yield from (Assertion(subject.name, True, place) for place in places)
        if clause.place:
            yield from (Assertion(name, True, clause.place) for name in self._placed_later_by(clause))

    def _denied_by(self, clause: Clause) -> set[str]:
        """Its own subjects, or else the one thing that "it" can be."""
        if clause.subjects:
            return _named(clause.subjects)
        earlier = {word.name for it in self._before(clause) for word in it.things if word.part == Part.THING}
        if len(earlier) != 1:
            raise UnreadableError
        return earlier

    def _may_be_denied(self, clause: Clause) -> bool:
        """As the hook is in "no smoke, hook or clipper", and in "the hook and the clipper are absent"."""
        stretch = [it for it in self._passage_of(clause) if it.stretch == clause.stretch]
        at, is_whole = stretch.index(clause), any(word.part == Part.COPULA for word in clause.words)
        if any(it.is_negated for it in stretch[:at]) and (Part.CHOICE in clause.shape or not is_whole):
            return True
        return not is_whole and any(it.is_negated and it.shape[0] != Part.NEGATION for it in stretch[at:])

    def _places_beside(self, clause: Clause) -> set[Place]:
        """For one without a place: the last that was given, and the next in its sentence."""
        sentence = self._sentence_of(clause)
        last = [it.place for it in self._before(clause) if it.place][-1:]
        following = [it.place for it in sentence[sentence.index(clause) :] if it.place][:1]
        return {*last, *following}

    def _placed_later_by(self, clause: Clause) -> set[str]:
        """The earlier things that its side may be of, as in "There is a hook. It is on the left"."""
        if Part.THING in clause.shape.partition(Part.SIDE)[0]:
            return set()
        earlier, sentence = [it for it in self._before(clause) if it.names_a_thing], self._sentence_of(clause)
        if Part.PRONOUN not in clause.shape and any(
            it.names_a_thing for it in sentence[sentence.index(clause) :]
        ):
            earlier = [it for it in earlier if not it.place]  # "On the left, a grasper."
        return _named([subject for it in earlier for subject in it.subjects])

    def _before(self, clause: Clause) -> list[Clause]:
        clauses = [*self._put, *self._reply]
        return clauses[: clauses.index(clause)]

    def _sentence_of(self, clause: Clause) -> list[Clause]:
        return [it for it in self._passage_of(clause) if it.sentence == clause.sentence]

    def _passage_of(self, clause: Clause) -> Sequence[Clause]:
        return self._put if clause in self._put else self._reply


def _is_a_description(clause: Clause) -> bool:
    """Its negation leaves its things there. That of "it is not a metal hook" does not."""
    is_granted = all("the" in thing.article for thing in clause.things)
    return is_granted and bool(_DESCRIPTION.fullmatch(clause.shape))
