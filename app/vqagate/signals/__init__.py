"""The built-in signals by name. A check is a signal that can veto an answer."""

from vqagate.core.signal import Signal
from vqagate.signals.bundled import bundled_selector
from vqagate.signals.familiarity import RangeCheck
from vqagate.signals.grounding import PremiseCheck, RegionCheck
from vqagate.signals.likelihood import ESTIMATORS
from vqagate.signals.methods import METHODS
from vqagate.signals.mirror import MirrorCheck
from vqagate.signals.odds import MIN_ODDS, ClosedOdds
from vqagate.signals.specialist import SpecialistCheck
from vqagate.signals.support import Disagreement, Relevance
from vqagate.signals.withheld import Withheld


def _by_name(*signals: Signal) -> dict[str, Signal]:
    return {each.name: each for each in signals}


# They test an answer against what the backbone saw. One that is listed here runs under every policy but
# `paper`, with each backbone that supplies its needs, and `/v1/info` shows it.
FRAME_CHECKS = _by_name(PremiseCheck(), RegionCheck())
_OF_THE_BACKBONE = _by_name(*ESTIMATORS, *FRAME_CHECKS.values())
# Those that read more of the backbone than its words.
SEEING = _OF_THE_BACKBONE | _by_name(bundled_selector({**METHODS, **_OF_THE_BACKBONE}))
_OF_THE_TEXT = _by_name(*METHODS.values(), Disagreement(), Relevance())
_OTHER_CHECKS = _by_name(
    RangeCheck("frame"),
    RangeCheck("question"),
    ClosedOdds(MIN_ODDS),
    MirrorCheck(),
    SpecialistCheck(),
    Withheld(),
)
BUILT_IN = _OF_THE_TEXT | _OTHER_CHECKS | SEEING
