"""An export's files, which only their owner can read, and which are whole or absent."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from vqagate.core.errors import DataError


def private_file(path: Path) -> BinaryIO:
    return open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600))


@contextmanager
def made_whole(path: Path, is_folder: bool = False) -> Iterator[None]:
    """Claims a new name for patient data, and takes it back on a fault: a part would pass for the whole."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        if is_folder:
            path.mkdir(mode=0o700)
        else:
            path.touch(mode=0o600, exist_ok=False)
    except OSError as error:
        raise DataError(f"{path} cannot be made: {error.strerror}.") from None
    try:
        yield
    except BaseException as error:
        (shutil.rmtree if is_folder else os.unlink)(path)
        if isinstance(error, OSError):
            raise DataError(f"{path} cannot be written: {error.strerror}.") from None
        raise
