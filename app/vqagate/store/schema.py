"""The tables as they are now. A change here needs a migration, and a test fails until it has one."""

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    DateTime,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
)

metadata = MetaData()
# SQLite numbers only a column that is declared INTEGER.
_Number = BigInteger().with_variant(Integer(), "sqlite")

configurations = Table(
    "configurations",
    metadata,
    Column("id", Text, primary_key=True),
    Column("description", JSON, nullable=False),
)

# Models' texts lie in JSON, not JSONB or TEXT: only that holds a NUL character in PostgreSQL.
decisions = Table(
    "decisions",
    metadata,
    Column("number", _Number, primary_key=True),
    Column("id", Text, nullable=False, unique=True),
    Column("time", DateTime(timezone=True), nullable=False, index=True),
    Column("route", Text, nullable=False),
    Column("caller", Text),
    Column("case_id", Text, index=True),
    Column("configuration_id", Text, ForeignKey("configurations.id"), nullable=False, index=True),
    Column("frame_sha256", Text),
    Column("frame_index", Integer),
    Column("question", Text, nullable=False),
    Column("outcome", Text, nullable=False),
    Column("reason", Text),
    Column("draw", JSON(none_as_null=True)),  # the evidence; null if the model was not asked
    Column("signals", JSON, nullable=False),
    Column("reply", JSON, nullable=False),
    Column("review_number", _Number),  # the review in force
    Column("finding", Text),  # what the reviews come to; only `review/marks.py` writes this and the last
    Column("bound", Text),  # of the promise that it was made under
)
# The queue counts each case's answers from this alone, without reading their wide rows.
Index(
    "ix_decisions_reviewable",
    *decisions.c["configuration_id", "case_id", "number", "time", "outcome", "bound"],
    sqlite_where=decisions.c.draw.is_not(None),
    postgresql_where=decisions.c.draw.is_not(None),
)

# Rows are only ever added, so that every change of mind stays on record.
reviews = Table(
    "reviews",
    metadata,
    Column("number", _Number, primary_key=True),
    Column("decision_id", Text, ForeignKey("decisions.id"), nullable=False, index=True),
    Column("time", DateTime(timezone=True), nullable=False),
    Column("reviewer", Text),
    Column("verdict", Text),
    Column("reference", Text),
    Column("type", Text),
    Column("settles", Boolean),  # it says what counts where marks differ, and is nobody's own mark
    Column("reviewer_name", Text),
)

# Each reviewer's last review of a decision. Here and in `turns`, a reviewer without a key is "".
marks = Table(
    "marks",
    metadata,
    Column("decision_id", Text, ForeignKey("decisions.id"), primary_key=True),
    Column("reviewer", Text, primary_key=True),
    Column("review_number", _Number, nullable=False),
    Column("verdict", Text),
)

# What the queue has drawn.
drawn = Table(
    "drawn",
    metadata,
    Column("decision_id", Text, ForeignKey("decisions.id"), primary_key=True),
    Column("position", Integer, nullable=False, index=True),
    Column("time", DateTime(timezone=True), nullable=False),  # when it was drawn, or last handed out
    # Format 4 drew by strata. Its rows keep these, and nothing reads them.
    Column("stratum_first", _Number),
    Column("stratum_last", _Number),
    Column("stratum_size", Integer),
    Column("stratum_served", Integer),
    Column("is_monitored", Boolean),  # it is in the monitor's sample
    Column("drawn_through", _Number),  # a calibration needs it, of its operation up to this decision
)

# A bound stays broken for as long as its calibration is used, whatever becomes of the marks.
broken_bounds = Table(
    "broken_bounds",
    metadata,
    Column("calibration", Text, primary_key=True),  # its digest
    Column("bound", Text, primary_key=True),
    Column("time", DateTime(timezone=True), nullable=False),
)

# Whom the queue handed a decision to.
turns = Table(
    "turns",
    metadata,
    Column("decision_id", Text, ForeignKey("decisions.id"), primary_key=True),
    Column("reviewer", Text, primary_key=True),
    Column("state", Text, nullable=False),  # open, skipped, marked or withdrawn
)

frames = Table(
    "frames",
    metadata,
    Column("decision_id", Text, ForeignKey("decisions.id"), primary_key=True),
    Column("time", DateTime(timezone=True), nullable=False, index=True),  # by the store's own clock
    Column("jpeg", LargeBinary, nullable=False),
)

# It has one row: what the clock last read, and the store's own time then.
clock = Table(
    "clock",
    metadata,
    Column("wall", DateTime(timezone=True), nullable=False),
    Column("time", DateTime(timezone=True), nullable=False),
)

erasures = Table(
    "erasures",
    metadata,
    Column("id", Text, primary_key=True),
    Column("time", DateTime(timezone=True), nullable=False),
    Column("case_digest", Text),  # the case's name may itself name the patient
    Column("eraser", Text),
    Column("decisions", Integer, nullable=False),
    Column("frames", Integer, nullable=False),
    Column("decision_digest", Text),
    Column("since", DateTime(timezone=True)),
    Column("until", DateTime(timezone=True)),
    Column("state", Text, nullable=False, server_default="pending"),
)

# What an erasure deletes from: the decisions, and then every table whose `decision_id` names one.
RECORDS = [decisions, *(table for table in metadata.sorted_tables if "decision_id" in table.c)]
