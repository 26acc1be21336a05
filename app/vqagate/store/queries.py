"""What reviewers read."""

from typing import Any

from sqlalchemy import ColumnElement, Connection, RowMapping, Select, exists, func, select

from vqagate.core.errors import InputError
from vqagate.store.cases import count_spellings
from vqagate.store.entries import Filter, HumanReview, Selection, Stored
from vqagate.store.format_1 import in_todays_layout
from vqagate.store.schema import configurations, decisions, drawn, frames, marks, reviews

_WITH_REVIEWS = decisions.outerjoin(reviews, reviews.c.number == decisions.c.review_number)
IS_REVIEWABLE = decisions.c.draw.is_not(None)
IS_SERVED = decisions.c.outcome == "answer"
# A database cannot look this up in an index, so its search starts from the few marked or drawn decisions.
CONFIGURATION_UNINDEXED = decisions.c.configuration_id.concat("")
# Naming the marked decisions spares a search through all the others.
IS_REVIEWED = decisions.c.id.in_(select(marks.c.decision_id)) & decisions.c.finding.is_not(None)
IS_DRAWN = decisions.c.id.in_(select(drawn.alias().c.decision_id))


def count_of_marks(whose: ColumnElement[bool]) -> ColumnElement[int]:
    standing = select(func.count(marks.c.verdict)).where(marks.c.decision_id == decisions.c.id, whose)
    return standing.correlate(decisions).scalar_subquery()


def stored_decisions(is_frame_kept: ColumnElement[bool]) -> Select[Any]:
    return select(
        decisions,
        configurations.c.description.label("configuration"),
        *(reviews.c[name].label(f"review_{name}") for name in HumanReview.model_fields),
        exists().where(frames.c.decision_id == decisions.c.id, is_frame_kept).label("has_frame"),
    ).select_from(_WITH_REVIEWS.join(configurations))


def as_stored(row: RowMapping) -> Stored:
    review = {name: row[f"review_{name}"] for name in HumanReview.model_fields}
    return Stored.model_validate(
        {
            **row,
            "evidence": row["draw"] and in_todays_layout(row["draw"]),
            "case": row["case_id"],
            "finding": row["finding"] or (None if row["draw"] is None else "unreviewed"),
            "review": review if review["time"] else None,
        }
    )


def matching(wanted: Selection, connection: Connection, reviewer: str = "") -> list[ColumnElement[bool]]:
    equal = {"outcome": wanted.decision, "reason": wanted.reason, "bound": wanted.bound}
    conditions = [decisions.c[name] == value for name, value in equal.items() if value]
    if wanted.configuration:
        is_of_few = wanted.in_sample or wanted.verdict not in {None, "unreviewed", "unmarked_by_me"}
        column = CONFIGURATION_UNINDEXED if is_of_few else decisions.c.configuration_id
        conditions.append(column == wanted.configuration)
    if wanted.calibration:
        conditions.append(
            decisions.c.configuration_id.in_(configurations_under(wanted.calibration, connection))
        )
    if wanted.case:
        conditions.append(decisions.c.case_id.in_(count_spellings(connection, wanted.case)))
    if wanted.since:
        conditions.append(decisions.c.time >= wanted.since)
    if wanted.until:
        conditions.append(decisions.c.time < wanted.until)
    if wanted.in_sample == "monitor":
        conditions.append(decisions.c.id.in_(select(drawn.c.decision_id).where(drawn.c.is_monitored)))
    elif wanted.in_sample is not None:
        conditions.append(IS_DRAWN if wanted.in_sample else ~IS_DRAWN)
    if wanted.verdict:
        conditions.append(_has_verdict(wanted.verdict, reviewer))
    return conditions


def configurations_under(calibration: str, connection: Connection) -> list[str]:
    """Those whose answers its promise is judged on. One without a backbone gates answers made elsewhere."""
    return [
        id
        for id, described in connection.execute(select(configurations))
        if described.get("calibration") == calibration and "backbone" in described and "live" not in described
    ]


def paged(query: Select[Any], wanted: Filter, connection: Connection) -> Select[Any]:
    # Ids are random, so their order is a shuffle that stays the same from page to page.
    key = decisions.c.id if wanted.order == "random" else decisions.c.number
    if wanted.after:
        if (last := connection.scalar(select(key).where(decisions.c.id == wanted.after))) is None:
            # An empty page would pass for the end of the list.
            raise InputError("decision_unknown", "Decisions were erased while they were read. Begin again.")
        query = query.where(key < last if wanted.order == "newest" else key > last)
    return query.order_by(key.desc() if wanted.order == "newest" else key).limit(wanted.limit)


def _has_verdict(verdict: str, reviewer: str) -> ColumnElement[bool]:
    match verdict:
        case "unreviewed":
            return decisions.c.finding.is_(None) & IS_REVIEWABLE
        case "unmarked_by_me":
            return (count_of_marks(marks.c.reviewer == reviewer) == 0) & IS_REVIEWABLE
        case "reviewed":
            return IS_REVIEWED
    return IS_REVIEWED & (decisions.c.finding == verdict)


def configuration_uses() -> Select[Any]:
    of_it = decisions.c.configuration_id == configurations.c.id
    # By case first, which leads SQLite to the index that spares it the rows.
    of_case = decisions.c.configuration_id, decisions.c.case_id
    cases = select(*of_case, func.count().label("size")).where(IS_REVIEWABLE).group_by(*of_case).subquery()
    sizes = select(func.coalesce(func.sum(cases.c.size), 0))
    answered = sizes.where(cases.c.configuration_id == configurations.c.id).scalar_subquery()
    last = (
        select(decisions.c.time).where(of_it).order_by(decisions.c.number.desc()).limit(1).scalar_subquery()
    )
    key = CONFIGURATION_UNINDEXED.label("id")
    marked = select(key, func.count().label("reviewed")).where(IS_REVIEWED)
    counts = marked.group_by(key).subquery()
    return (
        select(configurations, answered.label("decisions"), last.label("last_used"))
        .add_columns(func.coalesce(counts.c.reviewed, 0).label("reviewed"))
        .outerjoin_from(configurations, counts, counts.c.id == configurations.c.id)
        .where(last.is_not(None))
        .order_by(last.desc())
    )
