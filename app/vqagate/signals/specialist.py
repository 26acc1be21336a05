"""Checks what a general model says against what the specialist finds in the same frame."""

from collections.abc import Mapping

from vqagate.core.decision import Reason
from vqagate.core.evidence import Evidence
from vqagate.core.generation import SIGHTING, Detection
from vqagate.core.policy import RISK_THRESHOLD, SPECIALIST
from vqagate.core.signal import BuiltInSignal, DetailedReading, Reading, could_not_run
from vqagate.language.assertions import Assertion, assertions_in
from vqagate.language.clauses import UnreadableError
from vqagate.language.languages import is_english
from vqagate.language.scene import ANY_INSTRUMENT
from vqagate.language.things import Things
from vqagate.signals.grounding import DIRECTIONS

_MIDDLE, _HALF_THE_CENTRE = (0.5, 0.5), 0.25
_WORDING = "a wording that the check cannot read"


class SpecialistCheck(BuiltInSignal):
    """Its score is the chance, by the specialist, that the answer's weakest assertion is false."""

    name, needs = SPECIALIST, frozenset({SIGHTING})

    def read(self, evidence: Evidence) -> Reading:
        if (sighting := evidence.sight.sighting) is None:
            return could_not_run(self.name, "the specialist did not look at the frame")
        if sighting.no_view:
            return Reading(1.0, Reason.NO_VIEW)
        found = {each.name: each for each in sighting.things}
        if not found:
            return Reading(0.0)
        answer, things = evidence.answers[0], Things(list(found))
        if not (evidence.asked.is_english and is_english(answer.meaning)):
            # It knows its things by their English names, so any word might be one of them.
            return Reading(1.0, Reason.LANGUAGE_UNSUPPORTED)
        try:
            said = assertions_in(answer, evidence.asked, things, sighting.names)
        except UnreadableError:
            return DetailedReading(1.0, Reason.NOT_CONFIRMED, details={"not_confirmed": [_WORDING]})
        if said and not sighting.is_familiar:
            return Reading(1.0, Reason.UNFAMILIAR_FRAME)
        doubts = {each: _doubt(each, found, things) for each in said}
        unconfirmed = sorted({each.thing for each, doubt in doubts.items() if doubt >= RISK_THRESHOLD})
        return DetailedReading(
            max(doubts.values(), default=0.0),
            Reason.NOT_CONFIRMED if unconfirmed else None,
            details={"not_confirmed": unconfirmed} if unconfirmed else {},
        )


def _doubt(assertion: Assertion, found: Mapping[str, Detection], things: Things) -> float:
    if assertion.thing == ANY_INSTRUMENT:
        doubts = [_doubt(assertion._replace(thing=name), found, things) for name in things.instruments]
        return min(doubts) if assertion.holds else max(doubts)
    thing, (sides, other) = found[assertion.thing], assertion.place
    is_in_place = True
    if sides:
        origins = found[other].centres if other else [_MIDDLE]
        if not (thing.centres and origins):
            # Nothing tells where it is. Only its absence settles the matter.
            return 1.0 if assertion.holds else thing.chance
        is_in_place = any(_lies(sides, centre, origin) for centre in thing.centres for origin in origins)
    chance = thing.chance * is_in_place
    return 1 - chance if assertion.holds else chance


def _lies(sides: frozenset[str], centre: tuple[float, float], origin: tuple[float, float]) -> bool:
    offsets = [own - other for own, other in zip(centre, origin, strict=True)]
    ways = [DIRECTIONS[side] for side in sides if side in DIRECTIONS]
    # "Centre" speaks of each axis that no other word does.
    central = {0, 1} - {axis for axis, _ in ways} if "centre" in sides else set()
    return all(way * offsets[axis] > 0 for axis, way in ways) and all(
        abs(offsets[axis]) <= _HALF_THE_CENTRE for axis in central
    )
