"""The one rule for marks.

Each mark and each settlement is a review of its own, and none is ever changed. After every one, `_judge`
works out the decision's finding from them all. The list, the filters, the counts, the exports, the sample
and the monitor only read that finding.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from pydantic import BaseModel, ConfigDict, Field
from sqlalchemy import Connection, exists, select

from vqagate.core.errors import InputError
from vqagate.limits import MAX_ANSWER_CHARS
from vqagate.store.entries import ONE_LINE, Finding, HumanReview, Verdict
from vqagate.store.schema import decisions, marks, reviews, turns

Names = Mapping[str, str]  # of reviewers, by their keys' digits
_LEAST_FAVOURABLE_FIRST = ("wrong", "unsure", "right")


class Mark(BaseModel):
    """What a reviewer says of the model's answer, served or not."""

    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True)

    verdict: Verdict | None = Field(description="`unsure` is “cannot tell”. Null takes back the notes too.")
    reference: str | None = Field(None, max_length=MAX_ANSWER_CHARS, pattern=ONE_LINE)
    type: str | None = Field(None, max_length=100, pattern=ONE_LINE, description="For calibrate --by-type.")
    replaces: int | None = Field(None, ge=0, description="If it is given and out of date, nothing is stored.")

    def by(self, reviewer: str, names: Names) -> HumanReview:
        notes = {"reference": self.reference or None, "type": self.type or None} if self.verdict else {}
        return HumanReview(
            reviewer=reviewer or None, reviewer_name=names.get(reviewer), verdict=self.verdict, **notes
        )


@dataclass
class History:
    """One decision's reviews. A reviewer without a key is ""."""

    reviews: dict[int, HumanReview] = field(default_factory=dict)  # by number, the oldest first
    mark_numbers: dict[str, int] = field(default_factory=dict)  # each reviewer's last
    settlement_numbers: list[int] = field(default_factory=list)
    settlement: HumanReview | None = None  # the one in force, as the stored finding has it

    @property
    def last_number(self) -> int:
        return max(self.reviews, default=0)

    @property
    def marks(self) -> dict[str, HumanReview]:
        """By reviewer, without those that were taken back."""
        return {who: self.reviews[it] for who, it in self.mark_numbers.items() if self.reviews[it].verdict}


def _standing_settlement(history: History) -> HumanReview | None:
    """The last one, while each reviewer's verdict is the one that it settled, or its own.

    So a changed note leaves it alone, and it is back when a changed verdict is undone.
    """
    if not history.settlement_numbers:
        return None
    settlement = history.reviews[last := history.settlement_numbers[-1]]
    settled = {
        review.reviewer or "": review.verdict
        for number, review in history.reviews.items()
        if number < last and number not in history.settlement_numbers
    }
    is_standing = all(
        history.reviews[number].verdict in {settled.get(who), settlement.verdict}
        for who, number in history.mark_numbers.items()
    )
    return settlement if settlement.verdict and is_standing else None


def _judge(history: History) -> tuple[Finding | None, int]:
    """The finding, and the number of the review whose notes go with it."""
    if settlement := _standing_settlement(history):
        return settlement.verdict, history.settlement_numbers[-1]
    if not (verdicts := {mark.verdict for mark in history.marks.values()}):
        return None, history.last_number
    worst = min(verdicts, key=_LEAST_FAVOURABLE_FIRST.index)
    *_, fullest = max(
        (bool(mark.reference), bool(mark.type), history.mark_numbers[who])
        for who, mark in history.marks.items()
        if mark.verdict == worst
    )
    return "disputed" if len(verdicts) > 1 else worst, fullest


def read_histories(connection: Connection, decision_ids: Collection[str], names: Names) -> dict[str, History]:
    """A name in `names` outranks the one that a review was stored with."""
    is_mark = (marks.c.decision_id == reviews.c.decision_id) & (marks.c.review_number == reviews.c.number)
    is_in_force = decisions.c.review_number == reviews.c.number
    roles = exists().where(is_mark).label("is_mark"), is_in_force.label("is_in_force")
    query = select(reviews, *roles).join_from(reviews, decisions).order_by(reviews.c.number)
    histories = defaultdict[str, History](History)
    for row in connection.execute(query.where(reviews.c.decision_id.in_(decision_ids))).mappings():
        history, who = histories[row["decision_id"]], row["reviewer"] or ""
        name = names.get(who, row["reviewer_name"])
        history.reviews[row["number"]] = HumanReview.model_validate({**row, "reviewer_name": name})
        if row["settles"]:
            history.settlement_numbers.append(row["number"])
            if row["is_in_force"]:
                history.settlement = history.reviews[row["number"]]
        elif row["is_mark"]:
            history.mark_numbers[who] = row["number"]
    return histories


def add_mark(connection: Connection, decision_id: str, review: HumanReview, replaces: int | None) -> None:
    """`replaces` is the number of the reviewer's last mark, as their page knew it, and 0 for none."""
    own = {"decision_id": decision_id, "reviewer": review.reviewer or ""}
    before = _locked_history(connection, decision_id).mark_numbers.get(own["reviewer"], 0)
    if replaces not in {None, before}:
        raise InputError("mark_changed", "Your mark was changed on another page. Look at it again.")
    number = _insert(connection, decision_id, review, settles=False)
    write = marks.update().filter_by(**own) if before else marks.insert().values(**own)
    connection.execute(write.values(review_number=number, verdict=review.verdict))
    turn = turns.update().filter_by(**own)
    if review.verdict:
        connection.execute(turn.values(state="marked"))
    else:
        connection.execute(turn.filter_by(state="marked").values(state="withdrawn"))
    _store_finding(connection, decision_id)


def add_settlement(
    connection: Connection, decision_id: str, review: HumanReview, replaces: int | None
) -> None:
    """`replaces` is the number of anybody's last review. Each mark stays as it was."""
    history = _locked_history(connection, decision_id)
    if replaces not in {None, history.last_number}:
        raise InputError("mark_changed", "The marks were changed meanwhile. Look at them again.")
    if not can_be_settled(history):
        raise InputError("nothing_to_settle", "The reviewers do not disagree on this decision.")
    _insert(connection, decision_id, review, settles=True)
    _store_finding(connection, decision_id)


def can_be_settled(history: History) -> bool:
    verdicts = {mark.verdict for mark in history.marks.values()}
    return len(verdicts) > 1 or len(corrections(history)) > 1 or history.settlement is not None


def corrections(history: History) -> set[str]:
    """The right answers that count: a settlement's, or else every reviewer's."""
    counted = [history.settlement] if history.settlement else history.marks.values()
    return {each.reference for each in counted if each.reference}


def _locked_history(connection: Connection, decision_id: str) -> History:
    """Two reviewers who mark at once would each overlook the other's mark."""
    unchanged = decisions.update().filter_by(id=decision_id).values(review_number=decisions.c.review_number)
    if not connection.execute(unchanged).rowcount:
        raise InputError("decision_unknown", "No decision has this id.")
    return read_histories(connection, [decision_id], {})[decision_id]


def _insert(connection: Connection, decision_id: str, review: HumanReview, settles: bool) -> int:
    added = reviews.insert().values(decision_id=decision_id, settles=settles, **review.model_dump())
    return int(connection.execute(added).inserted_primary_key[0])  # type: ignore[index]


def _store_finding(connection: Connection, decision_id: str) -> None:
    finding, number = _judge(read_histories(connection, [decision_id], {})[decision_id])
    connection.execute(
        decisions.update().filter_by(id=decision_id).values(finding=finding, review_number=number)
    )
