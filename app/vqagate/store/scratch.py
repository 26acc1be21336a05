"""Unfinished copies of the store's records, which must not outlive the command that was writing them."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil

from vqagate.core.files import PARTIAL, staged
from vqagate.store.sqlite import using

_WAS_LOCKED = ".was-locked"
_REMOVE_AT_THE_END = "import shutil, sys; sys.stdin.read(); shutil.rmtree(sys.argv[1], ignore_errors=True)"


@contextmanager
def staged_records(path: Path, *, replace: bool) -> Iterator[Path]:
    """As `staged`, with a process that outlives even `kill -9` of this one to remove what is unfinished."""
    remove_abandoned(folder := Path(os.path.realpath(path)).parent)
    with ExitStack() as at_the_end, staged(path, replace=replace) as partial:
        at_the_end.enter_context(using(partial.parent, alone=False))
        partial.with_name(_WAS_LOCKED).touch()
        command = [sys.executable, "-I", "-S", "-c", _REMOVE_AT_THE_END, str(partial.parent)]
        at_the_end.enter_context(subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True))
        yield partial
    # Or a power cut could take the new name back. Not every system can do this.
    with suppress(OSError), ExitStack() as held:
        held.callback(os.close, descriptor := os.open(folder, os.O_RDONLY))
        os.fsync(descriptor)


def remove_abandoned(folder: Path) -> None:
    """What a power cut or a killed container left there, under whatever name.

    A lock tells where there was one, because a process's number is reused, and is 1 in every container.
    """
    for partial in folder.glob(f".*{PARTIAL}"):
        writer = partial.stem.rpartition(".")[2]
        has_ended = writer.isdecimal() and not psutil.pid_exists(int(writer))
        with suppress(OSError), using(partial, alone=True) as is_unlocked:
            if is_unlocked and (has_ended or (partial / _WAS_LOCKED).exists()):
                shutil.rmtree(partial)
