import json
import sqlite3
import stat
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext

from tests.support.postgres import execute
from tests.support.service import reserved_port
from tests.support.stores import fill, mark, on, opened, released_store, rows_of
from vqagate.core.errors import SetupError
from vqagate.review.export import choose_configuration, exported_lines
from vqagate.review.reviewer import Reviewer
from vqagate.store import Filter
from vqagate.store.erasing import erasures_made
from vqagate.store.schema import metadata


def test_the_migrations_make_the_schema_that_the_code_uses(store):
    with opened(store) as trail, trail.engine.connect() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": "vqagate_format"})
        assert compare_metadata(context, metadata) == []


@pytest.mark.parametrize("version", [1, 2, 3, 4])
def test_an_older_store_opens_whole_in_place_from_its_backup_and_after_a_move(version, postgres, tmp_path):
    old, url = released_store(tmp_path / "old", version), postgres.new_database()
    before = {path.name: path.read_bytes() for path in old["data_dir"].iterdir()}
    with closing(sqlite3.connect(":memory:")) as stored:
        stored.deserialize(
            before["audit.sqlite3"][:18] + b"\1\1" + before["audit.sqlite3"][20:]
        )  # without WAL
        in_force = "decisions LEFT JOIN reviews ON reviews.number = review_number ORDER BY decisions.number"
        then = stored.execute(f"SELECT id, question, case_id, verdict, reference FROM {in_force}").fetchall()
    on(old, "backup", "--out", backup := tmp_path / "backup")
    on(old, "migrate", "--to", url)
    assert "wrote 0 rows" in on(old, "migrate", "--to", url)
    assert {path.name: path.read_bytes() for path in old["data_dir"].iterdir()} == before
    on(restored := {"data_dir": tmp_path / "restored"}, "restore", backup, "--erasures-from", backup)

    def read(store):
        with opened(store) as trail:
            rows = Reviewer(trail, "").find(Filter(order="oldest"))
            return rows, [trail.frame(each.id) for each in rows]

    rows, _ = read(old)
    notes = [(it.review.verdict, it.review.reference) if it.review else (None, None) for it in rows]
    assert [(it.id, it.question, it.case, *note) for it, note in zip(rows, notes, strict=True)] == then
    assert all(it.finding in {it.review.verdict or "unreviewed", "disputed"} for it in rows if it.review)
    assert read(restored) == read({"database_url": url}) == read(old)


def test_an_upgrade_gives_each_case_one_name_and_an_earlier_erasure_is_pending(tmp_path, postgres):
    old, url = released_store(tmp_path / "old", 4), postgres.new_database()
    names = ["M\xfcller", "Mu\u0308ller", "M\xc3\xbcller", "M\ufffdller"]
    with closing(sqlite3.connect(tmp_path / "old/audit.sqlite3")) as connection, connection:
        connection.executemany(
            "UPDATE decisions SET case_id = ? WHERE number = ?", zip(names, range(1, 5), strict=True)
        )
    on(old, "migrate", "--to", url)
    for store in (old, {"database_url": url}):
        with opened(store) as trail:
            assert [each.case for each in rows_of(trail)[:4]] == [*["Müller"] * 3, names[3]]
            assert [each.state for each in erasures_made(trail.access)] == ["pending"]
            told = on(store, "erase", "--case", names[1], "--yes")
            assert ("3 decisions" in told, f"{names[3]} lost a letter" in told) == (True, True)
            assert [each.state for each in erasures_made(trail.access)] == ["complete"] * 2


def test_a_settlement_that_had_lapsed_before_an_upgrade_counts_nowhere(tmp_path):
    """Format 4 ended a settlement for good at any change of a verdict, even at one that was undone."""
    old, id = released_store(tmp_path / "old", 4), "03d5fca68c73424585a29c8886076e34"
    with closing(sqlite3.connect(tmp_path / "old/audit.sqlite3")) as connection, connection:
        connection.execute("UPDATE decisions SET review_number = 4 WHERE id = ?", [id])
    with opened(old) as trail:
        use = choose_configuration(trail, trail.get(id).configuration_id)
        rows = map(json.loads, "".join(exported_lines(trail, use, False)).splitlines())
        [row] = [each for each in rows if each["decision_id"] == id]
    assert (row["review_doubt"], row.get("settlement")) == ("disputed", None)


@pytest.mark.parametrize("encoding", ["UTF8", "SQL_ASCII"])
def test_the_defaults_of_a_postgresql_server_change_nothing(encoding, postgres):
    url = postgres.new_database(encoding)
    defaults = [
        "DateStyle = German",
        "TimeZone = 'Asia/Tokyo'",
        "default_transaction_isolation = serializable",
    ]
    execute(url, *(f"ALTER DATABASE {url.rpartition('/')[2]} SET {each}" for each in defaults))
    with opened(store := {"database_url": url}) as trail, ThreadPoolExecutor(4) as pool:
        first, *_ = fill(trail, ["Łukasz 肝"], 2)
        list(pool.map(lambda who: mark(trail, first, "right", reviewer=who), "abcd"))
        assert [each.case for each in rows_of(trail)] == ["Łukasz 肝"] * 2
        on(store, "erase", "--since", "2000-01-01T00:00Z", "--until", "9999-12-31T23:59Z", "--yes")
        assert [(each.decisions, each.state) for each in erasures_made(trail.access)] == [(2, "complete")]


def test_no_store_is_made_in_a_database_that_could_not_hold_it(postgres, tmp_path):
    old, in_use = released_store(tmp_path / "old", 4), postgres.new_database()
    execute(in_use, "CREATE TABLE clock ()")
    for url, cause in [
        (postgres.new_database("LATIN1"), "encoding is LATIN1"),
        (in_use, "tables .clock"),
    ]:
        with pytest.raises(SetupError, match=cause):
            opened({"database_url": url})
        with pytest.raises(SetupError, match=cause):
            on(old, "migrate", "--to", url)


@pytest.mark.parametrize("left", [b"", b"S", None])
def test_an_emptied_store_is_not_taken_for_a_new_one(left, tmp_path):
    store, path = {"data_dir": tmp_path}, tmp_path / "audit.sqlite3"
    (log := tmp_path / "audit.sqlite3-wal").write_bytes(b"the last decisions")
    if left is not None:
        path.write_bytes(left)
        for arguments in (["backup", "--out", tmp_path / "backup"], ["erase", "--pending"]):
            with pytest.raises(SetupError, match="empty or gone"):
                on(store, *arguments)
    with pytest.raises(SetupError, match="empty or gone"):
        opened(store)
    assert (log.read_bytes(), (tmp_path / "backup").exists()) == (b"the last decisions", False)


def test_many_may_open_a_new_store_at_once(store):
    def count(_):
        with opened(store) as trail:
            return len(trail.find(Filter()))

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(count, range(6))) == [0] * 6


def test_a_newer_store_is_left_alone(store):
    with opened(store) as trail, trail.engine.begin() as connection:
        connection.exec_driver_sql("UPDATE vqagate_format SET version_num = '99'")
    with pytest.raises(SetupError, match="format 99 is newer"):
        opened(store)


def test_only_its_owner_can_read_the_embedded_store(tmp_path):
    with opened({"data_dir": tmp_path / "data"}):
        assert {stat.S_IMODE(path.stat().st_mode) & 0o077 for path in tmp_path.rglob("*")} == {0}


def test_a_store_that_cannot_be_opened_is_named_without_its_password(tmp_path):
    (tmp_path / "audit.sqlite3").write_text("not a database" * 100)
    for store, cause in [
        ({"data_dir": tmp_path}, "not a database"),
        ({"data_dir": tmp_path / "audit.sqlite3"}, "VQAGATE_DATA_DIR"),
        ({"database_url": "mysql://gate:s3cret@127.0.0.1/gate"}, "must look like"),
        ({"database_url": f"postgres://gate:s3cret@127.0.0.1:{reserved_port()}/gate"}, "refused"),
    ]:
        with pytest.raises(SetupError, match=cause) as error:
            opened(store)
        assert "s3cret" not in str(error.value)
