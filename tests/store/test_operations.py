"""A store that vanishes or is replaced under a running gate, and readers beside its writer."""

import shutil
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.paths import VQAGATE
from tests.support.service import ask, eventually, serving
from tests.support.stores import fill, opened, reading_elsewhere, rows_of
from vqagate.core.errors import StoreError
from vqagate.store.sqlite import empty_log


def remove_all(folder, backup):
    shutil.rmtree(folder)
    yield
    folder.mkdir()
    (folder / "audit.sqlite3").write_bytes(backup.read_bytes()[:9000])  # a copy that is not done
    yield
    shutil.copy(backup, folder / "audit.sqlite3")


def remove_one(folder, backup):
    (folder / "audit.sqlite3").unlink()
    yield
    shutil.copy(backup, folder / "audit.sqlite3")


def rename_over(folder, backup):
    backup.replace(folder / "audit.sqlite3")
    yield from ()


def write_over(folder, backup):
    subprocess.check_call(["cp", backup, folder / "audit.sqlite3"])
    yield from ()


@pytest.mark.parametrize("mishap", [remove_all, remove_one, rename_over, write_over])
def test_nothing_is_answered_without_a_store_and_a_restored_backup_is_taken_up(
    tmp_path, monkeypatch, mishap, brisk
):
    monkeypatch.setenv("VQAGATE_DATA_DIR", str(folder := tmp_path / "data"))
    with serving(data_dir=folder, keep_frames=True) as client:
        before = ask(client).json()["id"]
        subprocess.check_call([*VQAGATE, "backup", "--out", tmp_path / "backup"], stdout=subprocess.DEVNULL)
        ask(client)
        for _ in mishap(folder, tmp_path / "backup"):
            eventually(lambda: "removed or replaced" in client.get("/readyz").text)
            time.sleep(0.1)
            assert ask(client).json()["code"] == "audit_failed"
        after = eventually(lambda: (reply := ask(client)).is_success and reply.json()["id"])
        eventually(lambda: client.get("/readyz").is_success)
    with opened({"data_dir": folder}) as trail, trail.engine.connect() as connection:
        assert [(each.id, each.has_frame) for each in rows_of(trail)] == [(before, True), (after, True)]
        assert connection.exec_driver_sql("PRAGMA integrity_check").scalar() == "ok"


@pytest.mark.parametrize("name", ["audit.sqlite3", "audit.sqlite3-wal", "audit.sqlite3-shm"])
def test_a_file_that_is_moved_away_and_back_or_a_deleted_log_loses_no_record(tmp_path, name, brisk):
    with serving(data_dir=tmp_path) as client:
        before = ask(client).json()["id"]
        (tmp_path / name).rename(tmp_path / "away")
        if name == "audit.sqlite3":
            assert ask(client).json()["code"] == "audit_failed"
            time.sleep(0.1)
            (tmp_path / "away").rename(tmp_path / name)
        after = eventually(lambda: (reply := ask(client)).is_success and reply.json()["id"])
    with opened({"data_dir": tmp_path}) as trail:
        assert [each.id for each in rows_of(trail)] == [before, after]


def test_a_write_does_not_wait_for_readers(store):
    with opened(store) as trail, ThreadPoolExecutor(30) as pool:
        has_begun, done = threading.Event(), threading.Event()

        def read():
            with trail.access.reading():
                has_begun.set()
                done.wait(20)

        readers = [pool.submit(read) for _ in range(30)]
        assert has_begun.wait(20)
        fill(trail, ["a"], 1)
        assert not any(each.done() for each in readers)
        done.set()


def test_another_reader_causes_no_false_alarm_on_an_older_store_and_spoils_no_restored_one(tmp_path):
    for name in ("old", "backup"):
        with opened({"data_dir": tmp_path / name}) as trail, trail.engine.connect() as connection:
            kept = fill(trail, ["a"], 3, seed=len(name))
            connection.exec_driver_sql("PRAGMA application_id=0")
    path = tmp_path / "old/audit.sqlite3"
    with reading_elsewhere(path):
        reopened = opened({"data_dir": path.parent})
    with reopened as trail:
        with trail.engine.connect() as connection:
            assert empty_log(connection)
        with reading_elsewhere(path):
            fill(trail, ["b"], 9)
            (tmp_path / "backup/audit.sqlite3").replace(path)
            with pytest.raises(StoreError):
                trail.look_after()
            trail.look_after()
        assert [each.id for each in rows_of(trail)] == list(kept)
