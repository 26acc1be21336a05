"""The clauses of a text about a frame: the things that each names, and the place that it gives."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

from vqagate.language.scene import ANY_INSTRUMENT, THINGS, Part, Word
from vqagate.language.things import Things

_BREAKS = frozenset({Part.JOINING, Part.CONTRAST, Part.STOP})
_IDLE = frozenset({Part.SMALL, Part.FRAME, Part.COPULA})


class UnreadableError(Exception):
    """A text may say something of a known thing, in a way that cannot be checked."""


class Place(NamedTuple):
    sides: frozenset[str] = frozenset()  # none for anywhere in the frame
    of: str | None = None  # the thing from which they are taken, if not from the frame's middle


@dataclass(frozen=True, eq=False)
class Clause:
    words: Sequence[Word]
    subjects: Sequence[Word]  # the things that its place and its negation are of
    place: Place | None
    sentence: int
    stretch: int  # a list of things may run through the clauses of one

    @cached_property
    def shape(self) -> str:
        return "".join(word.part for word in self.words if word.part not in _IDLE)

    @property
    def things(self) -> list[Word]:
        return [word for word in self.words if word.part in THINGS]

    @property
    def is_negated(self) -> bool:
        return Part.NEGATION in self.shape or Part.ABSENT in self.shape

    @property
    def names_a_thing(self) -> bool:
        """It names one that the detector knows, and not just "an instrument"."""
        return Part.THING in self.shape


def clauses_of(words: Sequence[Word], things: Things) -> list[Clause]:
    clauses, sentence, stretch = [], 0, 0
    for is_break, group in groupby(words, key=lambda word: word.part in _BREAKS):
        run = list(group)
        if is_break:
            sentence += any(word.part == Part.STOP for word in run)
            stretch += any(word.part != Part.JOINING for word in run)
        else:
            place = _place_in(run)
            clauses.append(Clause(run, list(_subjects_in(run, place, things)), place, sentence, stretch))
    return clauses


def _place_in(words: Sequence[Word]) -> Place | None:
    """All its sides together, so that a clause which gives two things a side each is not confirmed."""
    at = [at for at, word in enumerate(words) if word.part == Part.SIDE]
    if not at:
        return None
    sides = frozenset(words[each].name for each in at)
    after = [word for word in words[at[0] :] if word.part not in {Part.SIDE, Part.FRAME}]
    anchors = [word for word in after if "of" in word.article]
    if not anchors:
        return Place(sides)
    is_one_run = at[-1] - at[0] < len(at)
    if anchors != after[:1] or anchors[0].part != Part.THING or not is_one_run:
        raise UnreadableError  # "left of the liver"
    return Place(sides, anchors[0].name)


def _subjects_in(words: Sequence[Word], place: Place | None, things: Things) -> Iterator[Word]:
    """Not the gallbladder of "left of the gallbladder", or of "the left grasper holds the gallbladder"."""
    for at, word in enumerate(words):
        is_acted_on = (
            word.name not in {*things.instruments, ANY_INSTRUMENT}
            and word.article in {"the", "a"}
            and [it.part for it in words[at - 1 : at]] == [Part.DESCRIBING]
            and all(it.part != Part.SIDE for it in words[at:])
        )
        if word.part in THINGS and not is_acted_on and not (place and word.name == place.of):
            yield word
