"""Backing up, restoring and moving."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from tests.support.disk import filled, own_disk, room_for
from tests.support.postgres import execute
from tests.support.service import eventually
from tests.support.stores import bytes_of, fill, mark, on, opened, reading_elsewhere, rows_of
from vqagate.core.errors import DataError, SetupError, StoreError
from vqagate.store import moving
from vqagate.store.erasing import erasures_made
from vqagate.store.scratch import staged_records


def test_a_move_needs_the_gate_stopped_and_no_gate_starts_during_it(store, postgres, monkeypatch):
    target, compare = {"database_url": postgres.new_database()}, moving._compare
    with opened(store) as trail:
        frames, wanted = fill(trail, ["a", "b"], 9), rows_of(trail)
        with pytest.raises(SetupError, match="Stop it first"):
            on(store, "migrate", "--to", target["database_url"])

    def compare_while_a_gate_starts(*arguments):
        with pytest.raises(SetupError, match="mov"):
            opened(store)
        return compare(*arguments)

    monkeypatch.setattr(moving, "_compare", compare_while_a_gate_starts)
    with opened(target) as trail:  # a gate that was started there first
        assert "holds all 9 decisions" in on(store, "migrate", "--to", target["database_url"])
        assert rows_of(trail) == wanted
        assert all(trail.frame(id) == jpeg for id, jpeg in frames.items())
        fill(trail, ["later"], 3, seed=1)  # its numbers go on from the last


def test_a_store_that_any_other_program_has_open_is_neither_moved_nor_replaced(postgres, tmp_path):
    """Such as a gate of an earlier release, which takes no lock but SQLite's."""
    with opened(store := {"data_dir": tmp_path / "data"}) as trail:
        fill(trail, ["a"], 1)
    on(store, "backup", "--out", backup := tmp_path / "backup")
    with reading_elsewhere(tmp_path / "data/audit.sqlite3"):
        for arguments in (["migrate", "--to", postgres.new_database()], ["restore", backup, "--yes"]):
            with pytest.raises(SetupError, match="Stop it first"):
                on(store, *arguments)


def test_a_store_is_not_moved_onto_itself(postgres):
    with opened(store := {"database_url": postgres.new_database()}) as trail:
        fill(trail, ["a"], 1)
    with pytest.raises(SetupError, match="is moving this store"):
        on(store, "migrate", "--to", f"{store['database_url']}?application_name=other")


@pytest.mark.parametrize(
    "change",
    [
        None,
        "UPDATE reviews SET reference = 'other'",
        "UPDATE frames SET jpeg = jpeg || 'x'",
        "DELETE FROM marks",
    ],
)
def test_a_second_move_compares_contents_and_merges_nothing(change, postgres, tmp_path):
    source, target = {"data_dir": tmp_path}, {"database_url": (url := postgres.new_database())}
    with opened(source) as trail:
        first, second, *_ = fill(trail, ["a"], 6)
    on(source, "migrate", "--to", url)
    if change:
        execute(url, change)
    else:
        with opened(source) as old, opened(target) as new:
            mark(old, first, "right")
            mark(new, first, "unsure")
            mark(new, second, "right")
    with opened(target) as trail:
        before = rows_of(trail)
        with pytest.raises(StoreError, match="differ from this store's"):
            on(source, "migrate", "--to", url)
        assert rows_of(trail) == before


def test_a_copy_that_is_wrong_is_not_kept_and_an_earlier_release_s_half_copy_is_replaced(
    postgres, tmp_path, monkeypatch
):
    source, target, copy = {"data_dir": tmp_path}, {"database_url": postgres.new_database()}, moving._copy
    with opened(source) as trail:
        fill(trail, ["Jane Roe"], 3)
    with opened(target) as trail:
        fill(trail, ["erased since"], 3, seed=1)
    execute(url := target["database_url"], "CREATE TABLE vqagate_move ()")

    def copy_wrongly(place, into):
        copy(place, into)
        into.exec_driver_sql("UPDATE reviews SET verdict = 'right'")

    with monkeypatch.context() as patch:
        patch.setattr(moving, "_copy", copy_wrongly)
        with pytest.raises(StoreError):
            on(source, "migrate", "--to", url)
    assert b"Jane Roe" not in bytes_of(target, postgres)
    with pytest.raises(SetupError, match="unfinished"):
        opened(target)
    on(source, "migrate", "--to", url)
    assert [each in bytes_of(target, postgres) for each in (b"Jane Roe", b"erased since")] == [True, False]


@pytest.mark.parametrize("files", [[""], ["", "-wal"], ["", "-wal", "-shm"]])
def test_a_read_only_volume_is_backed_up_and_moved_with_its_log(files, postgres, tmp_path):
    with own_disk(tmp_path / "disk", 8) as disk:
        with opened({"data_dir": tmp_path / "data"}) as trail:
            fill(trail, ["a"], 5)
            subprocess.check_call(["cp", *(tmp_path / f"data/audit.sqlite3{it}" for it in files), disk])
        if files == [""]:  # as a gate leaves it that has stopped
            shutil.copy(tmp_path / "data/audit.sqlite3", disk)
        subprocess.check_call(["mount", "-o", "remount,ro", disk])
        assert "holds 5 decisions" in on({"data_dir": disk}, "backup", "--out", tmp_path / "backup")
        assert "all 5 decisions" in on({"data_dir": disk}, "migrate", "--to", postgres.new_database())


def test_a_failed_backup_blames_the_right_side_and_leaves_nothing(tmp_path):
    with opened(store := {"data_dir": tmp_path / "data"}) as trail:
        fill(trail, ["a"], 60)
    (left := tmp_path / "backups/.sunday.sqlite3.99999999.partial").mkdir(parents=True)  # by a power cut
    with room_for(100_000), pytest.raises(DataError, match="monday cannot be written"):
        on(store, "backup", "--out", left.with_name("monday"))
    with (tmp_path / "data/audit.sqlite3").open("r+b") as file:
        file.seek(-40_000, 2)
        file.write(bytes(40_000))
    with pytest.raises(DataError, match=r"audit\.sqlite3 cannot be read: it is damaged"):
        on(store, "backup", "--out", left.with_name("monday"))
    assert list(left.parent.iterdir()) == []


def test_a_backup_that_is_killed_at_its_last_step_leaves_nothing(tmp_path):
    with opened({"data_dir": tmp_path / "data"}) as trail:
        fill(trail, ["a"], 3)
    script = (
        "import os, sys; from pathlib import Path; from vqagate.store.backups import back_up\n"
        "sys.addaudithook(lambda name, _: name == 'os.rename' and os.kill(os.getpid(), 9))\n"
        "back_up(Path('data/audit.sqlite3'), Path('backups/monday'))"
    )
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode == -9
    eventually(lambda: not list((tmp_path / "backups").iterdir()))


def test_an_unfinished_copy_is_known_by_its_lock_whatever_process_has_its_number(tmp_path):
    with staged_records(tmp_path / "audit.sqlite3", replace=True) as partial:
        left = shutil.copytree(partial.parent, tmp_path / f".audit.sqlite3.{os.getppid()}.partial")
        in_another_container = partial.parent.rename(tmp_path / ".monday.99999999.partial")
        (of_another_command := tmp_path / f".report.html.{os.getppid()}.partial").mkdir()
        opened({"data_dir": tmp_path}).thing.close()
        assert [it.exists() for it in (left, in_another_container, of_another_command)] == [False, True, True]
        in_another_container.rename(partial.parent)


def test_a_full_destination_is_named(tmp_path):
    with opened(store := {"data_dir": tmp_path / "data"}), own_disk(tmp_path / "disk", 1) as disk:
        with filled(disk, leaving=20_000), pytest.raises(DataError, match="monday cannot be written"):
            on(store, "backup", "--out", disk / "monday")
        assert list(disk.iterdir()) == []


def test_a_lost_store_is_restored_only_with_word_of_the_later_erasures(tmp_path):
    store, backup, listed = {"data_dir": tmp_path / "data"}, tmp_path / "backup", tmp_path / "erasures.json"
    with opened(store) as trail:
        fill(trail, ["Jane Roe", "other"], 6)
        on(store, "backup", "--out", backup)
        on(store, "erase", "--case", "jane roe", "--yes")
        wanted, made = rows_of(trail), erasures_made(trail.access)
        with pytest.raises(SetupError, match="Stop it first"):
            on(store, "restore", backup, "--yes")
    listed.write_text(json.dumps([each.model_dump(mode="json") for each in made]), encoding="utf-16")
    (tmp_path / "data/audit.sqlite3").write_bytes(b"")
    with pytest.raises(SetupError, match=r"damaged.*--erasures-from"):
        on(store, "restore", backup, "--yes")
    shutil.rmtree(tmp_path / "data")
    with opened(store) as trail:  # a gate has begun a new store in its place
        begun = fill(trail, ["other"], 1, seed=1)
    with pytest.raises(SetupError, match=r"not the store that was backed up.*--erasures-from"):
        on(store, "restore", backup, "--yes")
    with opened(store) as trail:
        assert [each.id for each in rows_of(trail)] == list(begun)
    assert "holds 3 decisions" in on(store, "restore", backup, "--erasures-from", listed, "--yes")
    assert b"Jane Roe" not in bytes_of(store, None)
    with opened(store) as trail:
        assert (rows_of(trail), erasures_made(trail.access)) == (wanted, made)
