"""`/readyz` under faults of the store, with no question asked.

`REAL_WAITS=1 pytest -s` keeps the service's own waits, and prints how long each fault went unnoticed.
"""

import os
import shutil
import sqlite3
import time
from contextlib import closing, contextmanager, suppress
from functools import partial

import psycopg
import pytest

from tests.support.disk import filled, own_disk
from tests.support.postgres import Proxy, execute
from tests.support.service import ask, eventually, serving
from tests.support.stores import fill, opened, rows_of
from vqagate.core.errors import StoreError
from vqagate.store import Entry


@pytest.fixture(autouse=True)
def _short_waits(request, monkeypatch):
    if not os.environ.get("REAL_WAITS"):
        request.getfixturevalue("brisk")
        for name, seconds in [("trail._TRIAL", 0.05), ("trail._STALLED", 0.5), ("postgresql._REPLY", 1.5)]:
            monkeypatch.setattr(f"vqagate.store.{name}_SECONDS", seconds)


def is_noticed_and_recovered_from(client, fault):
    def seconds_until(status):
        began = time.monotonic()
        eventually(lambda: time.sleep(0.05) or client.get("/readyz").status_code == status, 40)
        return time.monotonic() - began

    first = ask(client).json()["id"]
    with fault:
        noticed = seconds_until(503)
        assert {time.sleep(0.05) or client.get("/readyz").json().get("code") for _ in range(8)} == {
            "audit_failed"
        }
    print(f"503 after {noticed:.1f} s, and 200 again after {seconds_until(200):.1f} s")
    last = eventually(lambda: ask(client).json().get("decision") and rows_of(client.service.trail))
    return last[0].id == first and all(each.route for each in last)  # no trial has left a record


@contextmanager
def sqlite_locked(folder):
    with closing(sqlite3.connect(folder / "audit.sqlite3")) as other:
        other.execute("BEGIN IMMEDIATE")
        yield


@contextmanager
def frozen(postgres, proxy):
    with postgres.frozen():
        yield


@contextmanager
def read_only(postgres, proxy):
    with psycopg.connect(proxy.url, autocommit=True) as admin:
        try:
            admin.execute("ALTER SYSTEM SET default_transaction_read_only = on")
            admin.execute("SELECT pg_reload_conf()")
            yield
        finally:
            admin.execute("ALTER SYSTEM RESET default_transaction_read_only")
            admin.execute("SELECT pg_reload_conf()")


@contextmanager
def locked(postgres, proxy):
    with psycopg.connect(proxy.url) as other:
        other.execute("LOCK decisions")
        yield


@contextmanager
def replies_lost(postgres, proxy):
    proxy.loses_replies = True
    yield
    proxy.loses_replies = False  # but the connection that is waiting never gets its reply


@pytest.mark.parametrize("fault", [frozen, read_only, locked, replies_lost])
def test_a_fault_of_postgresql(fault, postgres):
    with closing(Proxy(postgres.new_database())) as proxy, serving(database_url=proxy.url) as client:
        assert is_noticed_and_recovered_from(client, fault(postgres, proxy))


def test_a_full_disk_under_postgresql(postgres):
    url = postgres.new_database()
    with own_disk(postgres.data.parent / "disk", 8) as disk:
        (disk / "space").mkdir()
        shutil.chown(disk / "space", postgres.data.stat().st_uid)
        execute(url, f"CREATE TABLESPACE small LOCATION '{disk}/space'")
        try:
            with serving(database_url=f"{url}?options=-cdefault_tablespace%3Dsmall") as client:
                assert is_noticed_and_recovered_from(client, filled(disk))
        finally:
            execute(url, "DROP SCHEMA public CASCADE", "DROP TABLESPACE small")


def test_a_locked_sqlite(tmp_path):
    with serving(data_dir=tmp_path) as client:
        assert is_noticed_and_recovered_from(client, sqlite_locked(tmp_path))


def test_a_full_disk_under_sqlite(tmp_path):
    with own_disk(tmp_path / "disk", 8) as disk, serving(data_dir=disk) as client:
        assert is_noticed_and_recovered_from(client, filled(disk))


def test_a_disk_that_fills_up_under_sqlite_does_not_flap(tmp_path):
    def works(job):
        with suppress(StoreError):
            job()
            return True
        return False

    with own_disk(tmp_path / "disk", 8) as disk, opened({"data_dir": disk}) as trail:
        fill(trail, ["a"], 1)
        first, ready, recorded = Entry(**dict(rows_of(trail)[0])), [], []
        with filled(disk, leaving=1_200_000):
            for number in range(30):
                entry = first.model_copy(update={"id": str(number)})
                recorded.append(works(partial(trail.record, entry, bytes(40_000))))
                ready.append(works(trail.look_after))
        assert (ready[0], ready) == (True, sorted(ready, reverse=True))
        assert ready.index(False) < recorded.index(False)
        trail.look_after()
        assert trail.fault is None


def test_a_trial_that_fails_in_any_way_is_a_fault(tmp_path, monkeypatch):
    with opened({"data_dir": tmp_path}) as trail:
        with monkeypatch.context() as patch:
            patch.setattr("vqagate.store.clock.store_time", lambda *_: int("Jane Roe"))
            with pytest.raises(ValueError, match="Jane"):
                trail.look_after()
        assert trail.fault == "The audit store failed: ValueError. The log says more."
        trail.look_after()
        assert trail.fault is None
