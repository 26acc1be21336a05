"""How often reviewers give one decision the same mark."""

from collections import Counter, defaultdict
from collections.abc import Collection

from pydantic import BaseModel, Field
from sqlalchemy import func, select

from vqagate.store.queries import CONFIGURATION_UNINDEXED
from vqagate.store.schema import decisions, marks
from vqagate.store.trail import AuditTrail


class Agreement(BaseModel):
    reviewers: tuple[str, str] = Field(description="The digits of their keys. An empty one had no key.")
    both_marked: int
    agreed: int
    kappa: float | None = Field(
        description="Cohen's. Null while both have given one and the same mark to all."
    )


def read_agreements(trail: AuditTrail, configuration_ids: Collection[str]) -> list[Agreement]:
    """For each pair of reviewers, by their own marks. A settlement changes none of those."""
    first, second = marks.alias(), marks.alias()
    columns = first.c.reviewer, second.c.reviewer, first.c.verdict, second.c.verdict
    paired = (first.c.decision_id == second.c.decision_id) & (first.c.reviewer < second.c.reviewer)
    query = (
        select(*columns, func.count())
        .join_from(first, second, paired)
        .join(decisions, decisions.c.id == first.c.decision_id)
        .where(first.c.verdict.is_not(None), second.c.verdict.is_not(None))
        .where(CONFIGURATION_UNINDEXED.in_(configuration_ids))
        .group_by(*columns)
    )
    tables = defaultdict[tuple[str, str], Counter[tuple[str, str]]](Counter)
    with trail.reading() as connection:
        for one, other, of_one, of_other, count in connection.execute(query):
            tables[one, other][of_one, of_other] = count
    return [_agreement(pair, table) for pair, table in sorted(tables.items())]


def _agreement(reviewers: tuple[str, str], table: Counter[tuple[str, str]]) -> Agreement:
    total, agreed = table.total(), sum(count for (one, other), count in table.items() if one == other)
    by_chance = sum(table[one] * table[other] for one in table for other in table if one[0] == other[1])
    kappa = (agreed * total - by_chance) / (total**2 - by_chance) if by_chance < total**2 else None
    return Agreement(reviewers=reviewers, both_marked=total, agreed=agreed, kappa=kappa)
