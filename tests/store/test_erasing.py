"""An erasure is pending until the store's files are free of what it deleted."""

import hashlib
import json
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import psycopg
import pytest
from sqlalchemy import event
from typer.testing import CliRunner
from websockets import ConnectionClosed

from tests.support.disk import filled, own_disk
from tests.support.postgres import execute
from tests.support.service import ask, bearer, eventually, serving
from tests.support.stores import bytes_of, fill, on, opened, rows_of
from tests.support.video import live
from tests.support.weightless import QUESTION
from vqagate.cli import app
from vqagate.core.errors import DataError, InputError, StoreError
from vqagate.store import Entry, Filter
from vqagate.store.erasing import Subject, erase, erasures_made


def states(store):
    with opened(store) as trail:
        return [each.state for each in erasures_made(trail.access)]


def test_an_erased_case_leaves_no_byte_behind_and_every_other_record_whole(store, postgres):
    with opened(store) as trail:  # it stays open, as the service's would
        # Reviews and an earlier erasure move rows between pages, which leaves copies behind.
        entries = fill(trail, ["Jane Roe", "JANE ROE", "Jane Roe 2", "other", "first"], 250)
        on(store, "erase", "--case", "first", "--yes")
        others = [each for each in rows_of(trail) if each.case in {"Jane Roe 2", "other"}]
        env = {f"VQAGATE_{name.upper()}": str(value) for name, value in store.items()}
        refused = CliRunner().invoke(app, ["erase", "--case", "jane roe"], input="n\n", env=env)
        assert (refused.exit_code, "50 of JANE ROE" in refused.output) == (1, True)
        assert "100 decisions and 100 frames" in on(store, "erase", "--case", "jane roe", "--yes")
        assert rows_of(trail) == others
        assert all(trail.frame(each.id) == entries[each.id] for each in others)
        [_, record] = erasures_made(trail.access)
        assert record.case_digest == hashlib.sha256(f"{record.id}jane roe".encode()).hexdigest()
        kept = bytes_of(store, postgres)
    assert all(entries.pop(each.id)[:40] in kept for each in others)
    assert [
        id
        for id, it in entries.items()
        if any(map(kept.__contains__, [f"{id} ".encode(), it[:40], it[-40:]]))
    ] == []
    assert b"JANE ROE" not in kept


@contextmanager
def an_old_snapshot(store, postgres):
    with psycopg.connect(store["database_url"]) as other:
        other.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        other.execute("SELECT 1")
        yield store, "older transaction"


@contextmanager
def a_write_in_another_database(store, postgres):
    with psycopg.connect(postgres.new_database()) as other:
        other.execute("CREATE TABLE unrelated ()")
        yield store, "older transaction"


@contextmanager
def a_holder_that_is_not_listed(store, postgres):
    """As a replica's feedback is not."""
    with an_old_snapshot(store, postgres), pytest.MonkeyPatch.context() as patch:
        patch.setattr("vqagate.store.clearing._soon", lambda _: True)
        yield store, "a replica"


@contextmanager
def a_role_that_is_not_the_owner(store, postgres):
    url, role = store["database_url"], f"clerk_{uuid.uuid4().hex}"
    execute(url, f"CREATE ROLE {role} LOGIN", f"GRANT ALL ON ALL TABLES IN SCHEMA public TO {role}")
    yield {"database_url": url.replace("//gate@", f"//{role}@")}, "owner of the tables"


@pytest.mark.parametrize(
    "obstacle",
    [an_old_snapshot, a_write_in_another_database, a_holder_that_is_not_listed, a_role_that_is_not_the_owner],
)
def test_what_keeps_the_text_in_postgresql_keeps_the_erasure_pending(obstacle, postgres, monkeypatch):
    with opened(store := {"database_url": postgres.new_database()}) as trail:
        fill(trail, ["Jane Roe", "other"], 12)
    execute(store["database_url"], "ANALYZE")
    with obstacle(store, postgres) as (hindered, cause), monkeypatch.context() as patch:
        patch.setattr("vqagate.store.clearing._WAIT_SECONDS", 0.2 if hindered is store else 15)
        with pytest.raises(StoreError, match=f"is pending.*{cause}"):
            on(hindered, "erase", "--case", "Jane Roe", "--yes")
        assert (states(store), b"Jane Roe" in bytes_of(store, postgres)) == (["pending"], True)
    assert "6 decisions" in on(store, "erase", "--case", "Jane Roe", "--yes")
    assert (states(store), b"Jane Roe" in bytes_of(store, postgres)) == (["complete"], False)


def test_an_erasure_that_runs_out_of_room_is_pending(tmp_path):
    with own_disk(tmp_path / "disk", 16) as disk:
        with opened(store := {"data_dir": disk / "data"}) as trail:
            fill(trail, ["Jane Roe", *["other"] * 59], 240)
        with filled(disk, leaving=400_000), pytest.raises(StoreError, match=r"is pending.*disk is full"):
            on(store, "erase", "--case", "Jane Roe", "--yes")
        assert states(store) == ["pending"]
        assert "1 pending" in on(store, "erase", "--pending")
        assert (states(store), b"Jane Roe" in bytes_of(store, None)) == (["complete"], False)


def test_only_a_reviewer_erases_over_http_by_case_decision_or_span(store):
    with serving(api_keys="c", reviewer_keys="r", keep_frames=True, **store) as client:
        cases = ["op1", "op2", "", "", "", ""]
        ids = [ask(client, headers=bearer("c") | {"X-Case-ID": case}).json()["id"] for case in cases]
        times = [client.service.trail.get(each).time.isoformat() for each in ids]

        def erase(key="r", **subject):
            return client.post("/v1/audit/erasures", json=subject, headers=bearer(key))

        assert (erase("c", case="op1").status_code, erase(case="op").json()["code"]) == (403, "case_unknown")
        for unclear in ({}, {"since": times[0]}, {"since": times[0][:19], "until": times[5][:19]}):
            assert erase(**unclear).status_code == 422
        assert erase(case="op2", decision=ids[0]).status_code == 404
        subjects = [{"case": "OP1"}, {"decision": ids[2]}, {"since": times[3], "until": times[5]}]
        records = [erase(**each).json() for each in subjects]
        assert [(it["decisions"], it["frames"], it["state"]) for it in records] == [
            (count, count, "complete") for count in (1, 1, 2)
        ]
        assert [erase(**each).json() for each in subjects] == records
        assert client.get("/v1/audit/erasures", headers=bearer("r")).json() == records
        assert [each.id for each in rows_of(client.service.trail)] == [ids[1], ids[5]]
        assert ask(client, headers=bearer("c")).is_success


def test_a_name_is_one_case_however_it_is_sent_and_an_unreadable_one_is_refused():
    sent = ["M%C3%BCller-%C3%A0", "Mu%CC%88ller-a%CC%80", "Müller-à".encode(), "Müller-à".encode("latin-1")]
    with serving() as client:
        for name in [*sent, "Mu\u0308ller-à".encode(), "Möller-à".encode("latin-1")]:
            ask(client, headers={"X-Case-ID": name}).raise_for_status()
        for name in ("M%FCller", "M%F6ller", "M%EF%BF%BDller", b"M\x9fller", "a%00"):
            assert ask(client, headers={"X-Case-ID": name}).json()["code"] == "header_invalid"
        assert [each.case for each in rows_of(client.service.trail)] == [*["Müller-à"] * 5, "Möller-à"]
        assert client.get("/v1/audit/counts", params={"case": "MU\u0308LLER-À"}).json()["decisions"] == 5
        assert client.post("/v1/audit/erasures", json={"case": "mu\u0308ller-à"}).json()["decisions"] == 5


@pytest.mark.parametrize("asks_anew", [False, True])
def test_a_live_session_ends_when_its_case_is_erased(asks_anew, store):
    with (
        serving(**store) as client,
        live(client, QUESTION, additional_headers={"X-Case-ID": "op1"}) as session,
    ):
        while not session.show()["answer"]:
            pass
        on(store, "erase", "--case", "op1", "--yes")
        shown = {}
        with suppress(ConnectionClosed):  # if the answer has expired meanwhile, that has ended it
            if asks_anew:
                session.send(type="watch", watch="q0", question=QUESTION)
            shown = session.show()
        ending = shown if "code" in shown else session.until(lambda message: "code" in message)
        assert (shown.get("answer"), ending["code"]) == (None, "session_erased")
        assert rows_of(client.service.trail) == []


def test_a_record_that_races_an_erasure_is_erased_or_refused(store):
    with opened(store) as trail, ThreadPoolExecutor() as pool:
        fill(trail, ["op1"], 1)
        [first], is_inserted, is_deleting = rows_of(trail), threading.Event(), threading.Event()
        entry = Entry(**{name: getattr(first, name) for name in Entry.model_fields})

        @event.listens_for(trail.engine, "before_cursor_execute")
        def note_deleting(connection, cursor, statement, *_):
            if statement.startswith("DELETE"):
                is_deleting.set()

        def is_waited_for():
            if url := store.get("database_url"):
                return execute(url, "SELECT 1 FROM pg_locks WHERE NOT granted").rowcount
            return is_deleting.is_set()

        @event.listens_for(trail.engine, "commit", once=True)
        def commit_late(_):
            is_inserted.set()
            eventually(is_waited_for)

        racing = pool.submit(trail.record, entry.model_copy(update={"id": "a" * 32}), follows={first.id})
        assert is_inserted.wait(30)
        assert erase(trail.access, Subject(case="op1"), None).decisions == 2
        racing.result()
        with pytest.raises(InputError, match="erased"):
            trail.record(entry.model_copy(update={"id": "b" * 32}), follows={first.id})
        assert (rows_of(trail), trail.fault) == ([], None)


def test_a_list_of_erasures_that_names_nothing_erases_nothing(tmp_path):
    with opened(store := {"data_dir": tmp_path}) as trail:
        fill(trail, ["a"], 2)
        record = {
            "id": "1",
            "time": "2026-01-01",
            "case_digest": None,
            "eraser": None,
            "decisions": 1,
            "frames": 0,
        }
        for text in (json.dumps([record]), "", '{"code": "key_invalid"}'):
            (tmp_path / "list").write_text(text)
            with pytest.raises(DataError, match="neither"):
                on(store, "erase", "--erasures-from", tmp_path / "list", "--yes")
        assert len(rows_of(trail)) == 2


def test_a_store_that_is_not_there_is_not_made_by_a_command(tmp_path, postgres):
    for store in ({"data_dir": tmp_path / "data"}, {"database_url": postgres.new_database()}):
        for arguments in (["export", "--out", tmp_path / "run"], ["erase", "--case", "a", "--yes"]):
            with pytest.raises(Exception, match="holds no audit store"):
                on(store, *arguments)
    assert not (tmp_path / "data").exists()


def test_an_erasure_after_a_move_names_the_store_that_it_does_not_reach(tmp_path, postgres):
    with opened(old := {"data_dir": tmp_path}) as trail:
        fill(trail, ["a"], 1)
    on(old, "migrate", "--to", url := postgres.new_database())
    told = on(old, "erase", "--case", "a", "--yes", database_url=url)
    assert f"Nothing is erased from the old store, {tmp_path}/audit.sqlite3" in told
    assert f"The store is {tmp_path}/audit.sqlite3" in on(old, "erase", "--case", "a", "--yes")


def test_an_erasure_between_two_pages_does_not_pass_for_the_end_of_the_list(store):
    with opened(store) as trail:
        first, *_ = fill(trail, ["a"], 3)
        erase(trail.access, Subject(decision=first), None)
        with pytest.raises(InputError, match="Begin again"):
            trail.find(Filter(order="oldest", after=first))
