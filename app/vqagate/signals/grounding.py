"""Whether the frame shows what the question is about, and shows it where the answer says."""

from vqagate.core.decision import Reason, Region
from vqagate.core.evidence import Evidence
from vqagate.core.generation import PREMISES, REGIONS
from vqagate.core.policy import PREMISE, REGION
from vqagate.core.signal import BuiltInSignal, Reading, could_not_run
from vqagate.language.premises import says_absent

_SURELY_THERE = 0.8
# For each word of a place: its axis, and its direction from the middle of the frame.
DIRECTIONS = {"left": (0, -1), "right": (0, 1), "top": (1, -1), "bottom": (1, 1)}


class PremiseCheck(BuiltInSignal):
    """Its score is the chance that the answer is wrong about whether its subject is there."""

    name, needs = PREMISE, frozenset({PREMISES})

    def read(self, evidence: Evidence) -> Reading:
        premises = evidence.sight.premises
        chances = [each.chance for each in premises or () if each.chance is not None]
        if premises is None or len(chances) < len(premises):
            return could_not_run(self.name, "could not tell whether its subject is there")
        if not premises:
            return Reading(0.0)
        there = min(chances)
        if says_absent(evidence.answer):
            return Reading(there, Reason.SAMPLES_CONFLICT if there > _SURELY_THERE else None)
        if [claim.value for claim in evidence.answers[0].claims] in (["no"], [0]):
            return Reading(0.0)  # true whether the thing is there or not
        return Reading(1 - there, Reason.PREMISE_UNSUPPORTED if there < 0.5 else None)


class RegionCheck(BuiltInSignal):
    """Its score is how far the region's centre lies on the wrong side of a midline, in frame sides."""

    name, needs = REGION, frozenset({REGIONS})

    def read(self, evidence: Evidence) -> Reading:
        if (regions := evidence.sight.regions) is None:
            return could_not_run(self.name, "the backbone gave no regions")
        if not regions:
            return Reading(0.0)  # an answer that points nowhere is served without a region
        centre = _centre(regions[0])
        strayed = max((way * (0.5 - centre[axis]) for axis, way in _directions(evidence)), default=0.0)
        return Reading(strayed, Reason.REGION_CONFLICT if strayed > 0 else None)


def _centre(region: Region) -> tuple[float, float]:
    left, top, width, height = region.box_xywh
    return left + width / 2, top + height / 2


def _directions(evidence: Evidence) -> list[tuple[int, int]]:
    """The sides that the answer gives on the screen."""
    places = (claim for claim in evidence.answers[0].claims if claim.kind == "place")
    return [DIRECTIONS[word] for claim in places for word in str(claim.value).split() if word in DIRECTIONS]
