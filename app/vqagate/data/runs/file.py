"""A run being written: whole rows are appended one at a time, so that a kill costs at most the last."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from filelock import FileLock, Timeout
from pydantic import JsonValue

from vqagate.core.configuration import Configuration, differences
from vqagate.core.errors import DataError
from vqagate.data.runs.rows import RunRow, read_run

_ROW_START = b'{"format_version":'
_ANY_ROW = re.compile(
    rb'[^"[]*{.*"format_version"'
)  # not a run as CSV or as a list, which takes no more lines


class RunFile:
    def __init__(self, path: Path, file: BinaryIO) -> None:
        self._path, self._file = path, file
        self._mend_last_line()
        self.done: set[int] = set()
        self._configurations: list[Configuration] = []
        for place, row in read_run(path):
            if row.row is None or row.configuration is None:
                raise DataError(f"{place}: this run records no configuration, so it cannot be resumed.")
            self.done.add(row.row)
            if row.configuration not in self._configurations:
                self._configurations.append(row.configuration)

    @property
    def dialect(self) -> JsonValue:
        return self._configurations[0].get("dialect") if self._configurations else None

    def require(self, configuration: Configuration) -> None:
        for recorded in self._configurations:
            if changed := differences(recorded, configuration):
                raise DataError(
                    f"{self._path} was recorded under another configuration: {'; '.join(changed)}. "
                    "Restore that, or name another --out."
                )

    def append(self, row: RunRow) -> None:
        self._file.write(row.model_dump_json(exclude_none=True).encode() + b"\n")
        self._file.flush()
        os.fsync(self._file.fileno())

    def _mend_last_line(self) -> None:
        """Drops a row that a kill tore. Any other file is left as it is."""
        self._file.seek(0)
        last = b"\n"
        for number, last in enumerate(self._file):
            if number == 0 and not _starts_like_a_row(last) and not _ANY_ROW.match(last):
                raise DataError(f"{self._path} exists, and `generate` did not write it. Name another --out.")
        if last.endswith(b"\n"):
            return
        try:
            json.loads(last)
            self._file.write(b"\n")
        except ValueError:
            if _starts_like_a_row(last):
                self._file.truncate(self._file.tell() - len(last))
        self._file.flush()


def _starts_like_a_row(line: bytes) -> bool:
    return _ROW_START.startswith(line[: len(_ROW_START)])


@contextmanager
def open_run(path: Path) -> Iterator[RunFile]:
    """The system frees the lock when its process dies, so a killed run never blocks its own resumption."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{path}.lock", blocking=False), path.open("a+b") as file:
            yield RunFile(path, file)
    except Timeout:
        raise DataError(f"Another `generate` is writing {path}.") from None
    except OSError as error:
        raise DataError(f"{path} cannot be written: {error.strerror}.") from None
