"""Writes files that belong together: all of them whole, or none."""

import errno
import glob
import os
import shutil
import signal
import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psutil

_STOPS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]


def write_together(files: Mapping[Path, bytes], private: bool = False, backup: Path | None = None) -> None:
    """The first file is never missing, and `backup` keeps what it held. A failed write changes nothing.

    No system call replaces several files. So the others go before the first is replaced, and come after it:
    `kill -9` in that instant can leave one missing, but never an old one beside a new one.
    """
    contents = {path.resolve(): data for path, data in files.items()}
    first, *others = contents
    backups = {backup.resolve(): first.read_bytes()} if backup else {}
    with _stops_deferred(), ExitStack() as cleanup:
        for path, data in (backups | contents).items():
            cleanup.callback(_partial(path).unlink, missing_ok=True)
            _stage(path, data, None if private else first if path in backups else path)
        for path in others:
            path.unlink(missing_ok=True)
        for path in (*backups, *contents):
            _partial(path).replace(path)


def _partial(path: Path) -> Path:
    return path.with_name(f".{path.name}.{os.getpid()}.partial")


def _stage(path: Path, data: bytes, mode_from: Path | None) -> None:
    """Without `mode_from`, only the owner can read it."""
    if path.exists() and not path.is_file():
        raise FileExistsError(errno.EEXIST, f"{path.name} exists, and is not a file")
    for left_by_a_kill in path.parent.glob(f".{glob.escape(path.name)}.*.partial"):
        writer = left_by_a_kill.stem.removeprefix(f".{path.name}.")
        if writer.isdecimal() and (int(writer) == os.getpid() or not psutil.pid_exists(int(writer))):
            left_by_a_kill.unlink(missing_ok=True)
    mode = 0o666 if mode_from else 0o600
    with open(_partial(path), "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
        if mode_from and mode_from.exists():
            shutil.copymode(mode_from, _partial(path))
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


@contextmanager
def _stops_deferred() -> Iterator[None]:
    arrived: list[int] = []
    stops = _STOPS if threading.current_thread() is threading.main_thread() else []
    handlers = {stop: signal.signal(stop, lambda number, _: arrived.append(number)) for stop in stops}
    try:
        yield
    finally:
        for stop, handler in handlers.items():
            signal.signal(stop, handler)
        for number in arrived:
            signal.raise_signal(number)
