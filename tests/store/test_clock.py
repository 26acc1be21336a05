"""A wrong clock destroys nothing."""

from contextlib import closing, contextmanager
from datetime import datetime, timedelta

import pytest

from tests.support.stores import bytes_of, fill, on, opened, released_store, rows_of
from vqagate.store import AuditTrail

YEAR = timedelta(days=365)


@contextmanager
def clock_off_by(error):
    class Wrong(datetime):
        @classmethod
        def now(cls, zone=None):
            return datetime.now(zone) + error

    with pytest.MonkeyPatch.context() as patch:
        for module in ("clock", "entries", "erasing", "trail"):
            patch.setattr(f"vqagate.store.{module}.datetime", Wrong)
        yield


def purged_at_a_start(store, error):
    with (
        clock_off_by(error),
        closing(AuditTrail.open(store.get("database_url"), store.get("data_dir"), 30)) as trail,
    ):
        return trail.purge_frames() + trail.purge_frames()


@pytest.mark.parametrize("error", [YEAR, -YEAR, timedelta(days=31)])
def test_no_frame_is_deleted_during_or_after_a_wrong_clock(store, error):
    with opened(store) as trail:
        frames = fill(trail, ["a"], 2)
        with clock_off_by(error):
            frames |= fill(trail, ["a"], 2, seed=1)
    assert [purged_at_a_start(store, each) for each in (error, error, timedelta())] == [0, 0, 0]
    with opened(store) as trail:
        assert {id: trail.frame(id) for id in frames} == frames


def test_an_upgrade_under_a_wrong_clock_deletes_no_frame(tmp_path):
    assert purged_at_a_start(released_store(tmp_path / "data", 4), 100 * YEAR) == 0


def test_frames_expire_over_weekends_and_also_those_from_a_clock_that_was_ahead(tmp_path):
    with opened(store := {"data_dir": tmp_path}) as trail:
        fill(trail, ["a"], 1)
        with clock_off_by(YEAR):
            fill(trail, ["a"], 1, seed=1)
    days = [*range(0, 28, 3), 29, 31]
    assert [purged_at_a_start(store, timedelta(days=day)) for day in days] == [0] * 11 + [2]


def test_an_erasure_under_a_clock_that_is_behind_holds_in_every_copy(tmp_path, postgres):
    store, target = {"data_dir": tmp_path / "data"}, {"database_url": postgres.new_database()}
    with opened(store) as trail:
        fill(trail, ["Jane Roe", "other"], 4)
    on(store, "backup", "--out", tmp_path / "backup")
    with clock_off_by(-timedelta(hours=1)):
        on(store, "erase", "--case", "Jane Roe", "--yes")
    on(store, "restore", tmp_path / "backup", "--yes")
    on(store, "migrate", "--to", target["database_url"])
    with opened(target) as trail:
        assert [each.case for each in rows_of(trail)] == ["other"] * 2
    assert b"Jane Roe" not in bytes_of(target, postgres)
