"""What a question and its answer say, together, about things that a detector knows.

Where a wording has two readings, the one that asks more of the detector is taken.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache, cached_property
from typing import NamedTuple

from vqagate.language.answers import Answer
from vqagate.language.questions import Question
from vqagate.language.reply_cues import cue
from vqagate.language.statements import Statement
from vqagate.language.text import Term, Text
from vqagate.language.things import Things
from vqagate.language.tokens import tokenize
from vqagate.language.vocabulary import table

_SIDES = frozenset({"left", "right", "top", "bottom", "centre"})
_ANY_INSTRUMENT = frozenset({"instrument", "tool"})


class Place(NamedTuple):
    sides: frozenset[str] = frozenset()  # none for anywhere in the frame
    of: str | None = None  # the thing from which they are taken, if not from the frame's middle


class Assertion(NamedTuple):
    thing: str
    holds: bool  # that the thing is in that place
    place: Place = Place()


class _Mention(NamedTuple):
    name: str | None  # None for a thing that the detector does not know
    term: Term
    end: int


class _Placing(NamedTuple):
    place: Place
    terms: Sequence[Term]

    @property
    def holds(self) -> bool:
        return not self.terms[0].denied


def assertions_in(
    answer: Answer, question: Question, things: Things, names: Mapping[str, list[str]]
) -> set[Assertion]:
    """`names` are a team's own for some of the things."""
    offered = [term for each in question.alternatives for term in each]
    if len(sides := list(filter(_sides_of, offered))) == 1:
        offered.remove(sides[0])  # it is asked for in "Which is higher, the hook or the grasper?"
    asked, found = _Passage(question.text, things, names, offered), set[Assertion]()
    for statement in answer.statements:
        key = _Passage(statement.key, things, names) if statement.key else None
        said = _Passage(statement.text.with_short_negations(), things, names)
        if key and (key.known or key.loose_placings):
            found.update(_exchange(key, said, statement, is_closed=False))
        else:
            found.update(_exchange(asked, said, statement, question.kind in {"yes_no", "terse"}))
    return found


def _exchange(asked: "_Passage", said: "_Passage", statement: Statement, is_closed: bool) -> set[Assertion]:
    own, granted = set(said.assertions()), set(asked.assertions())
    value = statement.claim.value if statement.claim else None
    if value in ("no", 0, ()):
        return own | set(asked.denials(is_of_all=not is_closed and value == "no"))
    # "Where is the hook?" is answered by "left", and "What is on the left?" by "a hook".
    for placed, named in ((said, asked), (asked, said)):
        for name in named.subjects:
            own.update(Assertion(name, each.holds, each.place) for each in placed.loose_placings)
    corrected = {each.thing for each in own if not each.holds and not each.place.sides}
    return own | {each for each in granted if each.thing not in corrected}


class _Passage:
    """A question, a key or a statement. The `ignored` terms are offered as a choice, and assert nothing."""

    def __init__(
        self, text: Text, things: Things, names: Mapping[str, list[str]], ignored: Sequence[Term] = ()
    ) -> None:
        self._text, self._things = text, things
        self._terms = [term for term in text.terms if term not in ignored]
        self.known = [
            _Mention(name, term, end)
            for start, end, name in things.mentions(text.tokens, names)
            for term in self._terms
            if term.start <= start < term.end
        ]
        self._others = [
            term for term in self._terms if not any(it.term.start <= term.start < it.end for it in self.known)
        ]
        unknown = (_Mention(None, term, term.end) for term in self._others if term in text.things)
        self._mentions = sorted([*self.known, *unknown], key=lambda each: each.end)

    def assertions(self) -> Iterator[Assertion]:
        for mention in self.known:
            name, placings = str(mention.name), self._placings_of(mention)
            after = self._tokens_after(mention)
            is_gone = bool(cue("gone").search(" ".join(after)))
            is_negated = any(0 <= it.start - mention.end < len(after) for it in self._text.negations)
            is_only_of_being_there = not (placings or self._describes(mention))
            if is_gone and not is_only_of_being_there:
                # "It should be fired and then withdrawn" is of one that is there.
                yield from (Assertion(name, holds) for holds in (True, False))
            elif is_gone != is_negated and is_only_of_being_there:
                yield Assertion(name, False)
            elif is_gone or not mention.term.denied:
                yield Assertion(name, True)
                yield from (Assertion(name, each.holds, each.place) for each in placings)
            elif self._is_only_an_object(mention):
                yield Assertion(name, True)
            else:
                yield from self._absent_from(name, placings)
        if cue("no_other_instrument").search(" ".join(self._text.tokens)):
            unnamed = self._things.instruments - {each.name for each in self.known}
            yield from (Assertion(name, False) for name in unnamed)
        for negation in self._text.negations:
            if _ANY_INSTRUMENT.intersection(self._text.tokens[negation.stop : negation.stop + 2]):
                yield from self._without_instruments(self._text.clause_at(negation.start))

    def denials(self, is_of_all: bool) -> Iterator[Assertion]:
        """What a "no" to it says. That to "Is the hook hot?" is true whether there is one or not."""
        said = set(self.assertions())
        for mention in self.known:
            name, placings = str(mention.name), self._placings_of(mention)
            if Assertion(name, True) not in said:
                # "No" confirms "Is there no hook?" for some speakers, and denies it for others.
                yield from (Assertion(name, holds) for holds in (True, False))
            elif is_of_all or placings or "the" not in mention.term.article or not self._describes(mention):
                yield from self._absent_from(name, placings)
        if _ANY_INSTRUMENT.intersection(self._text.tokens):
            yield from self._without_instruments(range(len(self._text.tokens)))

    @property
    def subjects(self) -> set[str]:
        """The things of the first clause that names any, if they are said to be there."""
        first = self._text.clause_at(self.known[0].term.start) if self.known else range(0)
        there = {each.thing for each in self.assertions() if each.holds}
        anchors = {placing.place.of for placing, _ in self._owners}
        return there & {each.name for each in self.known if each.term.start in first} - anchors

    @property
    def loose_placings(self) -> list[_Placing]:
        """Those of no thing that it names."""
        return [placing for placing, owners in self._owners if not owners]

    def _absent_from(self, name: str, placings: Sequence[_Placing]) -> Iterator[Assertion]:
        return (Assertion(name, False, place) for place in [it.place for it in placings] or [Place()])

    def _without_instruments(self, span: range) -> Iterator[Assertion]:
        if all(_is_idle(term) for term in self._terms if term.start in span):
            for name in self._things.instruments:
                yield from self._absent_from(name, self.loose_placings)

    def _tokens_after(self, mention: _Mention) -> Sequence[str]:
        """In its clause, up to the next thing."""
        stops = [it.term.start for it in self._mentions if it.term.start >= mention.end]
        return self._text.tokens[mention.end : min([*stops, self._text.clause_at(mention.term.start).stop])]

    def _describes(self, mention: _Mention) -> bool:
        """Whether more is asked of it than whether it is in view."""
        clause = self._text.clause_at(mention.term.start)
        later = (term for term in self._terms if mention.end <= term.start < clause.stop)
        return not all(_is_idle(term) or cue("gone").fullmatch(term.tokens[0]) for term in later)

    def _is_only_an_object(self, mention: _Mention) -> bool:
        """As the liver is in "it is not touching the liver", which takes it for granted that one is there."""
        clause = self._text.clause_at(mention.term.start)
        before = (it for it in self._others if it.denied and clause.start <= it.start < mention.term.start)
        return "the" in mention.term.article and (mention.term.is_landmark or not all(map(_is_idle, before)))

    def _placings_of(self, mention: _Mention) -> list[_Placing]:
        return [placing for placing, owners in self._owners if mention in owners]

    @cached_property
    def _owners(self) -> list[tuple[_Placing, list[_Mention]]]:
        placings = list(self._placings())
        return [(each, self._placed_by(each, placings)) for each in placings]

    def _placed_by(self, placing: _Placing, placings: Sequence[_Placing]) -> list[_Mention]:
        start, end = placing.terms[0].start, placing.terms[-1].end
        anchors = {it.place.of for it in placings} - {None}
        candidates = [
            it
            for it in self._mentions
            if not it.term.is_landmark and not (it.name in anchors and "of" in it.term.article)
        ]
        if named_by_it := [it for it in candidates if it.term.start == end and not it.term.article]:
            return named_by_it  # "the left grasper"
        clause = self._text.clause_at(start)
        starts = [it.terms[0].start for it in placings if it.terms[0].start in clause]
        inside = [it for it in candidates if it.term.start in clause]
        if not inside:
            # "There is a hook. It is on the left."
            return [it for it in candidates if it.end <= clause.start][-1:]
        if starts[0] < inside[0].term.start:
            # "On the left is a hook, and on the right a grasper."
            stop = min((it for it in starts if it > start), default=clause.stop)
            return [it for it in inside if start < it.term.start < stop]
        since = max((it for it in starts if it < start), default=-1)
        earlier = [it for it in inside if it.term.start < start]
        return [it for it in earlier if it.term.start > since] or earlier[-1:]

    def _placings(self) -> Iterator[_Placing]:
        runs: list[list[Term]] = []
        for term in filter(_sides_of, self._others):
            if runs and runs[-1][-1].end == term.start:
                runs[-1].append(term)
            else:
                runs.append([term])
        for run in runs:
            sides, end = frozenset().union(*map(_sides_of, run)), run[-1].end
            thing = next((it for it in self._mentions if it.term.start >= end), None)
            between = range(end, thing.term.start if thing else end)
            is_joined = len(between) <= 2 and self._text.positions("preposition").isdisjoint(between)
            if (
                thing
                and is_joined
                and "of" in thing.term.article
                and end in self._text.clause_at(thing.term.start)
            ):
                # "Left of the hook" is taken from the hook. "The left lobe of the liver" is a name.
                if thing.name:
                    yield _Placing(Place(sides, thing.name), run)
            elif between or not thing or thing.name or thing.term.article:  # not "the left ureter"
                yield _Placing(Place(sides), run)


def _sides_of(term: Term) -> frozenset[str]:
    if compared := cue("top", "bottom").fullmatch(term.tokens[0]):
        return frozenset({str(compared.lastgroup)})
    return _SIDES.intersection(it.name for it in term.concepts if it.kind in {"side", "height"})


def _is_idle(term: Term) -> bool:
    return term.is_general or bool(_sides_of(term)) or _words_of_seeing().issuperset(term.tokens)


@cache
def _words_of_seeing() -> frozenset[str]:
    spoken = table("spoken")
    lists = [
        spoken["idle"],
        spoken["scene"],
        *(spoken["meanings"][it] for it in ("visible", "inside", "use")),
    ]
    return frozenset(token for phrases in lists for phrase in phrases for token in tokenize(phrase))
