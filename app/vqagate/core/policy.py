"""A policy is data: the checks that an answer must pass, how its risk is found, and where the gate abstains.

`gate/path.py` applies it.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from vqagate.core.decision import Answerer, Certificate, Reason, Risk
from vqagate.core.evidence import Evidence
from vqagate.core.question_types import ALL_TYPES, QuestionType, affirms, group_of, type_of
from vqagate.core.selector import DISAGREEMENT, Selector
from vqagate.core.signal import Signal, needs_of

PolicyName = Literal["paper", "guarded", "calibrated"]
RANGE_CHECKS = ("frame-range", "question-range")
RELEVANCE, PREMISE, REGION = "relevance", "premise", "region"
ODDS, MIRROR, WITHHOLD, SPECIALIST = "odds", "mirror", "withhold", "specialist"
HIGHEST_RISK = 1.0
RISK_THRESHOLD = 0.2
VETOED_RISK = 0.5  # of `guarded`: see `RiskRule.vetoed_risk`
# The signal of this name is the log-odds by the selector that came with the backbone.
BUNDLED = "selector"
BUNDLED_SELECTOR = Selector(weights={BUNDLED: 1.0})


@dataclass(frozen=True)
class RiskRule:
    """How signals become a risk from 0 to 1, and from which risk the gate abstains."""

    selector: Selector
    thresholds: Mapping[str, float]  # by type of question, or else under ALL_TYPES
    reason: Reason | None = None  # for a risk that is too high; without one, the disagreement's own cause
    question_types: Sequence[QuestionType] = ()
    own_bounds: Collection[str] | None = None  # as in `group_of`
    # The least risk of an answer that misses its question or has low odds. Below 1, it keeps its rank.
    vetoed_risk: float = HIGHEST_RISK
    states_probability: bool = True  # false for a selector that was fitted under other conditions

    @property
    def threshold(self) -> float | None:
        """None where it depends on the question."""
        return None if self.question_types else self.thresholds.get(ALL_TYPES)

    @property
    def highest(self) -> Risk:
        return Risk(score=HIGHEST_RISK, threshold=self.threshold or 0.0)

    def threshold_for(self, evidence: Evidence) -> float | None:
        """None for a type of question that was not certified."""
        return self.thresholds.get(self.group_for(evidence) or "")

    def group_for(self, evidence: Evidence) -> str | None:
        """The name of its threshold and its bound. None for a question unlike every type."""
        if not self.question_types:
            return ALL_TYPES
        [embedding] = evidence.aligners.embed([evidence.wording])
        return group_of(type_of(embedding, self.question_types), affirms(evidence), self.own_bounds)


@dataclass(frozen=True)
class Policy:
    name: PolicyName
    signals: Mapping[str, Signal] = field(repr=False)  # all that the gate knows, by name
    method: str  # the signal that each decision reports as `uncertainty`
    threshold: float  # the method's, for 20 samples
    method_decides: bool  # whether reaching that threshold abstains
    risk: RiskRule | None = None
    bundled_risk: RiskRule | None = None  # it takes the place of `risk` where the backbone brings a selector
    # Signals that test the answer against what the backbone saw, in the order of their reasons.
    frame_checks: tuple[str, ...] = ()
    # The checks of the range, the frame and the specialist that this gate has: each withholds the answer if
    # it cannot run. The others are read only where the evidence has their needs anyway.
    required: tuple[str, ...] = ()
    # What a general model's closed answers must pass too: the odds, and the mirror before a side is served.
    cross_checks: tuple[str, ...] = ()
    withholds: bool = False  # some types of question
    extra_signals: tuple[str, ...] = ()  # the operator's own: they are recorded, and their vetoes hold
    certificate: Certificate | None = None
    answered_by: Answerer | None = None  # None for answers that were made elsewhere
    # Its risk must be low enough too. For a calibration that states no bound, it is the default policy.
    ceiling: "Policy | None" = field(default=None, repr=False)

    @property
    def checks(self) -> tuple[str, ...]:
        """All that an answer must pass, as `/v1/info` names them."""
        of_the_text = (RELEVANCE, DISAGREEMENT) if self.risk else ()
        first = (*([WITHHOLD] if self.withholds else []), "reply", "samples", *self.required)
        return tuple(dict.fromkeys((*first, *of_the_text, *self.cross_checks, *self.extra_signals)))

    @property
    def scores(self) -> tuple[str, ...]:
        """The signals that it reads from any evidence."""
        weighed = (DISAGREEMENT, RELEVANCE, *self.risk.selector.inputs.values()) if self.risk else ()
        limiting = self.ceiling.scores if self.ceiling else ()
        return tuple(dict.fromkeys((self.method, *self.extra_signals, *weighed, *limiting)))

    @cached_property
    def needs(self) -> frozenset[str]:
        """What must be generated for it, and the aligners that must be loaded."""
        return needs_of(self.signals[name] for name in (*self.scores, *self.required))

    def cross_checks_on(self, evidence: Evidence) -> set[str]:
        """Where a backbone gives no odds, the samples decide."""
        if not evidence.is_of_a_general_model:
            return set()
        return {*self.cross_checks} - (
            set() if evidence.sight.tokens or evidence.sight.lacks_odds else {ODDS}
        )

    def risk_rule(self, evidence: Evidence) -> RiskRule | None:
        return self.bundled_risk if self.bundled_risk and evidence.sight.selector else self.risk
