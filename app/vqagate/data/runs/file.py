"""A run being written: whole rows are appended one at a time, so that a kill costs at most the last."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pydantic import JsonValue

from vqagate.core.configuration import Configuration, differences
from vqagate.core.decision import Answerer
from vqagate.core.errors import DataError
from vqagate.core.files import JsonLines, appending, is_stream
from vqagate.data.runs.rows import RunRow, read_run

_ROW_START = b'{"format_version":'
# Not a run as CSV or as a list, which takes no more lines.
_ANY_ROW = re.compile(rb'[^"[]*{.*"format_version"')


class RunFile:
    def __init__(self, lines: JsonLines) -> None:
        self._lines = lines
        self.done: set[int] = set()
        self._configurations: dict[Answerer, list[Configuration]] = defaultdict(list)
        for place, row in read_run(lines.path):
            if row.row is None or row.configuration is None:
                raise DataError(f"{place}: this run records no configuration, so it cannot be resumed.")
            self.done.add(row.row)
            if row.configuration not in (own := self._configurations[row.answered_by or "backbone"]):
                own.append(row.configuration)

    @property
    def dialect(self) -> JsonValue:
        return next((each.get("dialect") for each in self._configurations["backbone"]), None)

    def require(self, configuration: Configuration, answerer: Answerer) -> None:
        for recorded in self._configurations[answerer]:
            if changed := differences(recorded, configuration):
                raise DataError(
                    f"{self._lines.path} was recorded under another configuration: {'; '.join(changed)}. "
                    "Restore that, or name another --out."
                )

    def append(self, row: RunRow) -> None:
        self._lines.append(row.model_dump_json(exclude_none=True))
        self._lines.sync()


@contextmanager
def open_run(path: Path) -> Iterator[RunFile]:
    if is_stream(path):
        raise DataError(f"{path} is not a file. A run needs one, so that it can be resumed.")
    with appending(path, "generate", _ANY_ROW, _ROW_START) as lines:
        yield RunFile(lines)
