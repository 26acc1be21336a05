"""One configuration's reviewed decisions, and the rest of the operations in its sample, as a run."""

from collections.abc import Iterator, Sequence
from typing import Any

from sqlalchemy import select

from vqagate.core.errors import InputError
from vqagate.core.policy import SPECIALIST
from vqagate.data.runs.rows import RunRow
from vqagate.review.frames import day_of
from vqagate.review.marks import History, Names, read_histories
from vqagate.review.operations import read_operations
from vqagate.review.reviewer import Reviewer
from vqagate.review.sample import lot_of
from vqagate.store import AuditTrail, ConfigurationUse, Filter, HumanReview, Stored
from vqagate.store.entries import MAX_PAGE
from vqagate.store.queries import as_stored
from vqagate.store.schema import decisions

_NAMED = 10


class ReviewedRow(RunRow):
    marks: list[HumanReview]
    settlement: HumanReview | None


def choose_configuration(trail: AuditTrail, wanted: str | None) -> ConfigurationUse:
    """Without a name, the only one that has reviews."""
    reviewed = [use for use in trail.configurations() if use.reviewed]
    chosen = [use for use in reviewed if wanted in {None, use.id}]
    if len(chosen) == 1:
        return chosen[0]
    if not reviewed:
        raise InputError("nothing_to_export", "No decision has been reviewed yet.")
    listed = "; ".join(
        f"{use.id} ({use.description.get('backbone', '/v1/score')}, {use.description.get('policy')}, "
        f"{use.reviewed} reviewed, last used {use.last_used:%Y-%m-%d})"
        for use in reviewed[:_NAMED]
    )
    raise InputError("nothing_to_export", f"Name one of the configurations that have reviews: {listed}.")


def exported_lines(
    trail: AuditTrail,
    use: ConfigurationUse,
    day_as_case: bool,
    only: tuple[Reviewer, Filter] | None = None,
    names: Names | None = None,
) -> Iterator[str]:
    """A page at a time, so that neither memory nor a transaction grows with the store.

    A filter would break the sample, so the rows that `only` leaves have no lots. Nor does a whole review.
    """
    paging: dict[str, Any] = {"configuration": use.id, "order": "oldest", "limit": MAX_PAGE}
    wanted = (only[1] if only else Filter()).model_copy(update=paging)
    wanted = wanted.model_copy(update={"verdict": wanted.verdict or "reviewed"})
    share = (only[0].count(wanted).reviewed if only else use.reviewed) / use.decisions
    with trail.reading() as connection:
        operations = [] if only or share == 1 else read_operations([use.id], connection)
        begun = [each for each in operations if each.is_begun]
        left = {id: None for it in begun for id in connection.scalars(select(decisions.c.id).where(it.holds))}
    skipped = {seen.id for each in begun for seen in each.seen if seen.finding == "skipped"}

    def line(stored: Stored, history: History) -> str:
        row = _row(stored, history, stored.id in skipped, day_as_case)
        row.reviewed_share, row.review_lot = share, lot_of(stored.id) if stored.id in left else None
        left.pop(stored.id, None)
        return f"{row.model_dump_json(exclude_none=True)}\n"

    def lines(page: Sequence[Stored]) -> str:
        with trail.reading() as connection:
            histories = read_histories(connection, [each.id for each in page], names or {})
        return "".join(line(each, histories[each.id]) for each in page)

    while page := (only[0] if only else trail).find(wanted):
        yield lines([each for each in page if each.finding != "unreviewed"])
        wanted = wanted.model_copy(update={"after": page[-1].id})
    # Which answers a threshold draws depends on all of an operation's, also on those without a mark.
    unmarked = list(left)
    for start in range(0, len(unmarked), MAX_PAGE):
        with trail.reading() as connection:
            query = trail.stored_decisions(connection).order_by(decisions.c.number)
            rows = connection.execute(query.where(decisions.c.id.in_(unmarked[start : start + MAX_PAGE])))
            found = list(map(as_stored, rows.mappings()))
        yield lines(found)


def _row(stored: Stored, history: History, is_skipped: bool, day_as_case: bool) -> ReviewedRow:
    assert stored.evidence is not None  # only an answer can be reviewed
    finding = ("skipped" if is_skipped else "waiting") if stored.finding == "unreviewed" else stored.finding
    answerer = stored.reply.get("answered_by")
    has_two_models = answerer == "specialist" or SPECIALIST in stored.configuration
    return ReviewedRow(
        **stored.evidence,
        decision_id=stored.id,
        answered_by=answerer if has_two_models else None,
        reference=(stored.review and stored.review.reference) or "",
        type=stored.review.type if stored.review else None,
        case=stored.case or (day_of(stored) if day_as_case else None),
        frame_sha256=stored.frame_sha256,
        correct=finding == "right",
        review_doubt=None if finding in ("right", "wrong") else finding,
        marks=list(history.marks.values()),
        settlement=history.settlement,
        configuration=stored.configuration,
    )
