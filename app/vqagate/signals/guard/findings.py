"""What the guard finds, and the risk score that sums it up."""

from dataclasses import dataclass
from typing import Literal

Fault = Literal["refusal", "hedged", "echo", "off_question", "other_subject", "language_unsupported"]
Stance = Literal["agrees", "conflicts", "differs", "unreadable"]

# At the default threshold, four plain conflicts among 20 samples abstain. So do six or seven samples that
# only a model finds different, since it misreads some rewordings.
RISK_THRESHOLD = 0.2

# A faulty answer is never served, but it keeps its rank among the others: a check can be mistaken.
FAULT_RISK = 0.5


@dataclass(frozen=True)
class Relation:
    """How one sample stands to the served answer."""

    stance: Stance
    cost: float


SAME = Relation("agrees", 0.0)
CONFLICT = Relation("conflicts", 1.0)
DIFFERENT = Relation("differs", 0.6)
UNREADABLE = Relation("unreadable", DIFFERENT.cost)


@dataclass(frozen=True)
class Findings:
    fault: Fault | None  # of the served answer itself
    relations: tuple[Relation, ...]  # one a sample

    @property
    def disagreement(self) -> float:
        return round(sum(each.cost for each in self.relations) / len(self.relations), 9)

    @property
    def weightiest_stance(self) -> Stance:
        """The stance that adds most to the disagreement."""
        stances: tuple[Stance, ...] = ("differs", "conflicts", "unreadable")
        return max(stances, key=lambda name: sum(each.cost for each in self.relations if each.stance == name))
