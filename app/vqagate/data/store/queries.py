"""What reviewers read."""

from collections.abc import Collection
from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, RowMapping, Select, case, exists, func, select

from vqagate.data.store.entries import Filter, HumanReview, Stored
from vqagate.data.store.format_1 import in_todays_layout
from vqagate.data.store.schema import configurations, decisions, frames, reviews

_WITH_REVIEWS = decisions.outerjoin(reviews, reviews.c.number == decisions.c.review_number)


def stored_decisions(kept_since: datetime) -> Select[Any]:
    return select(
        decisions,
        configurations.c.description.label("configuration"),
        *(reviews.c[name].label(f"review_{name}") for name in HumanReview.model_fields),
        exists()
        .where(frames.c.decision_id == decisions.c.id, frames.c.time >= kept_since)
        .label("has_frame"),
    ).select_from(_WITH_REVIEWS.join(configurations))


def as_stored(row: RowMapping) -> Stored:
    review = {name: row[f"review_{name}"] for name in HumanReview.model_fields}
    return Stored.model_validate(
        {
            **row,
            "evidence": row["draw"] and in_todays_layout(row["draw"]),
            "case": row["case_id"],
            "review": review if review["time"] else None,
        }
    )


def filtered(query: Select[Any], wanted: Filter) -> Select[Any]:
    equal = {"outcome": wanted.decision, "reason": wanted.reason, "case_id": wanted.case}
    equal["configuration_id"] = wanted.configuration
    conditions = [decisions.c[name] == value for name, value in equal.items() if value]
    if wanted.since:
        conditions.append(decisions.c.time >= wanted.since)
    if wanted.until:
        conditions.append(decisions.c.time < wanted.until)
    if wanted.verdict:
        conditions.append(_has_verdict(wanted.verdict))
    # Ids are random, so their order is a shuffle that stays the same from page to page.
    key = decisions.c.id if wanted.order == "random" else decisions.c.number
    if wanted.after:
        other = decisions.alias()
        last = select(other.c[key.name]).where(other.c.id == wanted.after).scalar_subquery()
        conditions.append(key < last if wanted.order == "newest" else key > last)
    order = key.desc() if wanted.order == "newest" else key
    return query.where(*conditions).order_by(order).limit(wanted.limit)


def _has_verdict(verdict: str) -> ColumnElement[bool]:
    if verdict == "unreviewed":
        return reviews.c.verdict.is_(None) & decisions.c.draw.is_not(None)
    return reviews.c.verdict.is_not(None) if verdict == "reviewed" else reviews.c.verdict == verdict


def configuration_uses() -> Select[Any]:
    counts = (
        select(
            decisions.c.configuration_id.label("id"),
            func.count(decisions.c.draw).label("decisions"),
            func.count(reviews.c.verdict).label("reviewed"),
            func.max(decisions.c.time).label("last_used"),
        )
        .select_from(_WITH_REVIEWS)
        .group_by(decisions.c.configuration_id)
        .subquery()
    )
    query = select(counts, configurations.c.description).where(configurations.c.id == counts.c.id)
    return query.order_by(counts.c.last_used.desc())


def reviewed_answers(configuration_ids: Collection[str]) -> Select[Any]:
    """Served answers about a frame, oldest first."""
    return (
        select(decisions.c.case_id, reviews.c.verdict)
        .join_from(reviews, decisions, decisions.c.id == reviews.c.decision_id)
        .where(decisions.c.review_number == reviews.c.number, reviews.c.verdict.is_not(None))
        .where(decisions.c.outcome == "answer", decisions.c.frame_sha256.is_not(None))
        .where(decisions.c.configuration_id.in_(configuration_ids))
        .order_by(decisions.c.number)
    )


def served_shares(configuration_ids: Collection[str]) -> Select[Any]:
    """For each case, the share of its questions about a frame that were answered."""
    share = func.avg(case((decisions.c.outcome == "answer", 1.0), else_=0.0)).label("share")
    return (
        select(decisions.c.case_id, share)
        .where(decisions.c.case_id.is_not(None), decisions.c.frame_sha256.is_not(None))
        .where(decisions.c.configuration_id.in_(configuration_ids))
        .group_by(decisions.c.case_id)
    )
