"""Real processes, real signals and a real PostgreSQL."""

import random
import resource
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress

import httpx2
import pytest

from tests.support.service import WEIGHTLESS, ask, environment, eventually, metric, serve_command, serving
from vqagate.store import AuditTrail


def ask_until_it_dies(client, received):
    with suppress(httpx2.TransportError):
        while True:
            received.append(ask(client).json()["id"])


def rows(store, query):
    trail = AuditTrail.open(store.get("database_url"), store.get("data_dir"), 30)
    with closing(trail), trail.engine.connect() as connection:
        return connection.exec_driver_sql(query).scalars().all()


def test_every_id_that_a_client_received_outlives_kill_9(store, tmp_path):
    received, generator = [], random.Random(0)
    for _ in range(3 if "data_dir" in store else 2):
        env = environment(**store, keep_frames=True)
        with (
            serve_command(tmp_path / "log", env, WEIGHTLESS) as (process, client),
            ThreadPoolExecutor(6) as pool,
        ):
            before = len(received)
            callers = [pool.submit(ask_until_it_dies, client, received) for _ in range(6)]
            eventually(lambda: len(received) > before + 10)  # noqa: B023
            time.sleep(generator.uniform(0, 0.1))
            process.kill()
            for caller in callers:
                caller.result()
        assert set(received) <= set(rows(store, "SELECT id FROM decisions JOIN frames ON id = decision_id"))
    if "data_dir" in store:
        assert rows(store, "PRAGMA integrity_check") == ["ok"]


def test_gates_that_start_together_migrate_once_and_lose_nothing(store, tmp_path):
    with ExitStack() as stack, ThreadPoolExecutor(8) as pool:

        def start(name):
            return stack.enter_context(serve_command(tmp_path / name, environment(**store), WEIGHTLESS))[1]

        gates = list(pool.map(start, ["first", "second"]))
        received = list(pool.map(lambda number: ask(gates[number % 2]).json()["id"], range(80)))
        assert gates[1].get(f"/v1/audit/decisions/{received[0]}").is_success
    assert sorted(rows(store, "SELECT id FROM decisions")) == sorted(received)
    assert rows(store, "SELECT version_num FROM vqagate_format") == ["5"]


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="Limits a running process, which needs Linux.")
def test_a_full_disk_gives_errors_and_not_answers_until_there_is_room(tmp_path):
    with serve_command(tmp_path / "log", environment(log_level="info"), WEIGHTLESS) as (process, client):
        room = max(path.stat().st_size for path in (tmp_path / "data").iterdir()) + 200_000
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (room, resource.RLIM_INFINITY))
        replies = [ask(client) for _ in range(30)]
        assert (replies[0].status_code, replies[-1].status_code) == (200, 503)
        assert {reply.json()["code"] for reply in replies if reply.is_error} == {"audit_failed"}
        assert "audit store failed" in client.get("/readyz").text
        assert metric(client, "vqagate_store_failing") == 1
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        eventually(lambda: client.get("/readyz").is_success)
    answered = [reply.json()["id"] for reply in replies if reply.is_success]
    assert rows({"data_dir": tmp_path / "data"}, "SELECT id FROM decisions ORDER BY number") == answered


def test_nothing_is_answered_while_postgresql_is_down_and_a_crash_loses_nothing(postgres):
    with serving(database_url=postgres.new_database()) as client:
        before = ask(client).json()["id"]
        postgres.stop()
        try:
            assert ask(client).json()["code"] == "audit_failed"
        finally:
            postgres.start()
        eventually(lambda: client.get("/readyz").is_success)
        after = ask(client).json()["id"]
        assert [each["id"] for each in client.get("/v1/audit/decisions").json()] == [after, before]
