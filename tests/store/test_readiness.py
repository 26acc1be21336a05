"""`/readyz` under faults of the store, with no question asked.

`REAL_WAITS=1 pytest -s` keeps the service's own waits, and prints how long each fault went unnoticed.
"""

import os
import shutil
import sqlite3
import time
from contextlib import closing, contextmanager

import psycopg
import pytest

from tests.support.disk import filled, own_disk
from tests.support.images import encoded, noise
from tests.support.postgres import Proxy, execute
from tests.support.service import ask, eventually, serving
from tests.support.stores import rows_of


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


def test_a_disk_that_fills_up_under_sqlite_does_not_flap(tmp_path):
    with own_disk(tmp_path / "disk", 8) as disk, serving(data_dir=disk, keep_frames=True) as client:
        assert is_noticed_and_recovered_from(client, filled(disk))
        seen = []
        with filled(disk, leaving=1_200_000):
            for number in range(20):
                answered = ask(client, encoded(noise((240, 160), number))).is_success
                time.sleep(0.05)
                seen.append((client.get("/readyz").is_success, answered))
        assert (seen[0], seen[-1][0]) == ((True, True), False)
        assert [ready for ready, _ in seen] == sorted((ready for ready, _ in seen), reverse=True)
        assert not all(answered for _, answered in seen)
        eventually(lambda: client.get("/readyz").is_success)
