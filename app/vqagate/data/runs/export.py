"""One configuration's reviewed decisions, as a run."""

from collections.abc import Iterator

from vqagate.core.errors import InputError
from vqagate.data.runs.rows import RunRow
from vqagate.data.store import AuditTrail, ConfigurationUse, Filter, Stored
from vqagate.data.store.entries import MAX_PAGE

_NAMED = 10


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


def exported_lines(trail: AuditTrail, use: ConfigurationUse, day_as_case: bool) -> Iterator[str]:
    """A page at a time, so that neither memory nor a transaction grows with the store."""
    wanted = Filter(configuration=use.id, verdict="reviewed", order="oldest", limit=MAX_PAGE)
    while page := trail.find(wanted):
        rows = (_row(each, use, day_as_case) for each in page)
        yield "".join(f"{row.model_dump_json(exclude_none=True)}\n" for row in rows)
        wanted = wanted.model_copy(update={"after": page[-1].id})


def _row(stored: Stored, use: ConfigurationUse, day_as_case: bool) -> RunRow:
    evidence, review = stored.evidence, stored.review
    assert evidence is not None  # only an answer can be reviewed
    assert review is not None
    return RunRow(
        **evidence,
        decision_id=stored.id,
        reference=review.reference or "",
        type=review.type,
        case=f"{stored.time:%Y-%m-%d}" if day_as_case else stored.case,
        frame_sha256=stored.frame_sha256,
        correct=review.verdict == "right",
        reviewed_share=use.reviewed / use.decisions,
        configuration=stored.configuration,
    )
