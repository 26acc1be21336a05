"""Findings, reviewers' names, one form of each case's name, verified erasures, a clock, and bounds."""

import unicodedata
from contextlib import suppress
from datetime import UTC, datetime

import sqlalchemy as sa
from alembic import op

revision = "5"
down_revision = "4"

_TIME = sa.DateTime(timezone=True)


def upgrade() -> None:
    op.add_column("reviews", sa.Column("reviewer_name", sa.Text))
    _add_findings()
    _add_bounds()
    _draw_by_lots()
    _respell_cases()
    _widen_erasures()
    _start_the_clock()
    if op.get_bind().dialect.name == "postgresql":
        _keep_texts_out_of_the_statistics()


def _add_findings() -> None:
    """From the review that is in force, so that every decision counts as it did."""
    op.add_column("decisions", sa.Column("finding", sa.Text))
    op.execute(
        "UPDATE decisions SET finding = ("
        "  SELECT CASE WHEN settles IS NOT TRUE AND ("
        "    SELECT min(verdict) <> max(verdict) FROM marks WHERE marks.decision_id = decisions.id"
        "  ) THEN 'disputed' ELSE verdict END FROM reviews WHERE reviews.number = decisions.review_number"
        ") WHERE id IN (SELECT decision_id FROM marks)"
    )


def _add_bounds() -> None:
    """No earlier calibration states a bound any more, so no earlier decision gets one."""
    op.add_column("decisions", sa.Column("bound", sa.Text))
    op.drop_index("ix_decisions_reviewable", "decisions")
    has_answer = sa.text("draw IS NOT NULL")
    op.create_index(
        "ix_decisions_reviewable",
        "decisions",
        ["configuration_id", "case_id", "number", "time", "outcome", "bound"],
        sqlite_where=has_answer,
        postgresql_where=has_answer,
    )
    op.create_table(
        "broken_bounds",
        *(sa.Column(name, sa.Text, primary_key=True) for name in ("calibration", "bound")),
        sa.Column("time", _TIME, nullable=False),
    )


def _draw_by_lots() -> None:
    with op.batch_alter_table("drawn") as drawn:
        for name in ("first", "last", "size", "served"):
            drawn.alter_column(f"stratum_{name}", nullable=True)
        drawn.add_column(sa.Column("is_monitored", sa.Boolean))
        drawn.add_column(sa.Column("drawn_through", sa.BigInteger().with_variant(sa.Integer(), "sqlite")))


def _respell_cases() -> None:
    connection, decisions = op.get_bind(), sa.table("decisions", sa.column("case_id"))
    for stored in connection.scalars(sa.select(decisions.c.case_id).distinct()).all():
        if stored and (name := _one_form(stored)) != stored:
            connection.execute(decisions.update().filter_by(case_id=stored).values(case_id=name))


def _one_form(text: str) -> str:
    name = text
    with suppress(UnicodeError):
        name = name.encode("latin-1").decode()
    name = unicodedata.normalize("NFC", name).strip()
    return name if name == text else _one_form(name)


def _widen_erasures() -> None:
    """Those made so far were never verified, so they are pending."""
    with op.batch_alter_table("erasures") as erasures:
        erasures.alter_column("case_digest", nullable=True)
        erasures.add_column(sa.Column("decision_digest", sa.Text))
        erasures.add_column(sa.Column("since", _TIME))
        erasures.add_column(sa.Column("until", _TIME))
        erasures.add_column(sa.Column("state", sa.Text, nullable=False, server_default="pending"))


def _start_the_clock() -> None:
    """At the last decision, since the clock may be wrong at this very start."""
    clock = op.create_table("clock", *(sa.Column(name, _TIME, nullable=False) for name in ("wall", "time")))
    decisions = sa.table("decisions", sa.column("number"), sa.column("time", _TIME))
    last = op.get_bind().scalar(sa.select(decisions.c.time).order_by(decisions.c.number.desc()).limit(1))
    op.bulk_insert(clock, [dict.fromkeys(["wall", "time"], last or datetime.now(UTC))])


def _keep_texts_out_of_the_statistics() -> None:
    """Only the database's owner could clear them. Declaring a column's type again drops those that it has."""
    texts = {"decisions": ["case_id", "question", "frame_sha256"], "reviews": ["reference", "type"]}
    for table, columns in (texts | {"frames": ["jpeg"]}).items():
        kind = "text" if table in texts else "bytea"
        changes = (f"ALTER {each} TYPE {kind}, ALTER {each} SET STATISTICS 0" for each in columns)
        op.execute(f"ALTER TABLE {table} {', '.join(changes)}")
