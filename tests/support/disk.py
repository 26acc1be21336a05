import resource
import shutil
import subprocess
from contextlib import contextmanager, suppress

import pytest


@contextmanager
def room_for(size):
    """A write past this size fails, as on a full disk."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@contextmanager
def own_disk(folder, megabytes):
    folder.mkdir()
    command = ["mount", "-t", "tmpfs", "-o", f"size={megabytes}m", "none", folder]
    if subprocess.run(["env", *command], capture_output=True).returncode:
        pytest.skip("Needs the right to mount a small disk.")
    try:
        yield folder
    finally:
        subprocess.check_call(["umount", "--lazy", folder])


@contextmanager
def filled(folder, leaving=0):
    """The folder is on a disk from `own_disk`."""
    with suppress(OSError):  # a server may take some of the room meanwhile
        (folder / "filler").write_bytes(bytes(shutil.disk_usage(folder).free - leaving))
    try:
        yield
    finally:
        (folder / "filler").unlink()
