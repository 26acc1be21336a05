"""Which of an operation's decisions the queue draws. `calibration/sample.py` says why that is enough."""

from collections import defaultdict
from typing import Any, Literal

from sqlalchemy import Connection, select

from vqagate.calibration.sample import SAMPLE_SIZE, to_review
from vqagate.core.decision import Reason
from vqagate.core.policy import BUNDLED, RELEVANCE
from vqagate.core.selector import DISAGREEMENT
from vqagate.review.operations import Operation, bounds_in
from vqagate.store.queries import IS_DRAWN, IS_SERVED
from vqagate.store.schema import decisions

Purpose = Literal["check", "calibrate"]
_LOT_DIGITS = 12  # of a UUID, all before its version


def lot_of(decision_id: str) -> float:
    """The gate draws each id at random, before there is an answer."""
    return int(decision_id[:_LOT_DIGITS].ljust(_LOT_DIGITS, "0"), 16) / (1 << 4 * _LOT_DIGITS)


def for_the_monitor(operation: Operation, connection: Connection) -> list[str]:
    """Under each bound that has no sample yet, the served answers with the lowest lots.

    A sample is drawn once. One that followed a running operation would be a new bet at each reading.
    """
    sampled = {each.bound for each in operation.seen if each.is_monitored}
    found: list[str] = []
    for bound in bounds_in([operation]):
        if operation.served[bound] and bound not in sampled:
            served = select(decisions.c.id).where(operation.holds, IS_SERVED, decisions.c.bound == bound)
            found += sorted(connection.scalars(served), key=lot_of)[:SAMPLE_SIZE]
    return found


def for_a_calibration(operation: Operation, connection: Connection) -> list[str]:
    """Those that some threshold draws. There are none unless it has grown since they were last drawn."""
    if any(each.drawn_through >= operation.last for each in operation.seen):
        return []
    rows = connection.execute(
        select(*decisions.c["id", "bound", "reply", "draw"]).where(operation.holds)
    ).all()
    by_bound = defaultdict[str | None, list[tuple[str, float]]](list)
    for row in rows:
        if not row.draw.get("parts") and (risk := _own_risk(row.reply)) is not None:
            by_bound[row.bound].append((row.id, risk))
    found = [
        answers[place][0]
        for answers in by_bound.values()
        for place in to_review([risk for _, risk in answers], [lot_of(id) for id, _ in answers])
    ]
    # An operation in which nothing can be served counts too, and one draw puts it into the sample.
    return found or sorted((row.id for row in rows), key=lot_of)[:1]


def one_of_the_rest(operation: Operation, connection: Connection) -> list[str]:
    if len(operation.seen) >= operation.size:
        return []
    left = select(decisions.c.id).where(operation.holds, ~IS_DRAWN, decisions.c.finding.is_(None))
    return sorted(connection.scalars(left), key=lot_of)[:1]


def reviews_left(operation: Operation, purpose: Purpose, connection: Connection) -> int:
    """Until its sample serves that purpose."""
    if purpose == "check" and not operation.seen:
        return sum(min(SAMPLE_SIZE, operation.served[bound]) for bound in bounds_in([operation]))
    wanted = {each.id for each in operation.seen if each.is_monitored}
    wanted.update(for_the_monitor(operation, connection))
    if purpose == "calibrate":
        wanted.update(each.id for each in operation.seen if each.drawn_through)
        wanted.update(for_a_calibration(operation, connection))
    return len(wanted.difference(each.id for each in operation.seen if each.is_marked))


def _own_risk(reply: dict[str, Any]) -> float | None:
    """What orders the answers in `calibrate`. None for one that failed a check, which no threshold serves."""
    scores, reasons = reply.get("signals", {}), set(reply["reasons"])
    # The disagreement is read only after all checks but these two have passed.
    if DISAGREEMENT in scores and not scores.get(RELEVANCE) and Reason.LOW_ODDS not in reasons:
        return float(scores.get(BUNDLED, scores[DISAGREEMENT]))
    # The policy `paper` reads no risk, so its score stands in.
    if "risk" not in reply and reasons <= {Reason.UNCERTAIN} and reply.get("uncertainty"):
        return float(reply["uncertainty"]["score"])
    return None
