"""Each decision's finding, and reviewers' names."""

import sqlalchemy as sa
from alembic import op

revision = "5"
down_revision = "4"


def upgrade() -> None:
    _add_findings()
    op.add_column("reviews", sa.Column("reviewer_name", sa.Text))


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
