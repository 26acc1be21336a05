"""A timeline as a table: one row for each span in which a question had one value, or none."""

import csv
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import NamedTuple, TextIO

from vqagate.core.errors import DataError
from vqagate.core.files import is_stream, staged, writing
from vqagate.data.fields import reading
from vqagate.evaluation.spreadsheets import as_cell
from vqagate.evaluation.timeline.tracks import Stretch


class _Span(NamedTuple):
    question: str
    value: str  # empty for no answer
    start: float
    end: float
    part: int
    answered_by: str


_HEADER = ",".join(_Span._fields)


class Summary:
    """A span is written when it ends, so a long video takes no more memory than a short one."""

    def __init__(self, file: TextIO) -> None:
        file.write(f"{_HEADER}\r\n")
        # Quoting all text keeps a ";" from opening a new cell.
        self._writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
        self._open: dict[str, _Span] = {}  # by watch
        self._part = 1

    def add(self, stretch: Stretch) -> None:
        line, start, end = stretch
        if line.part != self._part:
            self.finish()
            self._part = line.part
        value = "" if line.answer is None else line.words
        span = _Span(line.question, value, start, end, line.part, line.answered_by)
        if (before := self._open.pop(line.watch, None)) and before.value == span.value:
            span = span._replace(start=before.start)
        elif before:
            self._write(before)
        self._open[line.watch] = span

    def finish(self) -> None:
        for watch in sorted(self._open):
            self._write(self._open.pop(watch))

    def _write(self, span: _Span) -> None:
        self._writer.writerow(map(as_cell, span._replace(start=round(span.start, 3), end=round(span.end, 3))))


@contextmanager
def open_summary(path: Path, questions: Sequence[str]) -> Iterator[Summary]:
    """It replaces `path` if the block ends well, unless that is another table, such as a data set."""
    if path.is_file():
        with reading(path), path.open(encoding="utf-8-sig", errors="replace") as file:
            if file.readline(100).strip() not in {"", _HEADER}:
                raise DataError(f"{path} exists, and is not a summary. Name another --summary.")
    # Excel reads UTF-8 only after a byte-order mark, on which other readers stumble.
    encoding = "utf-8" if all(map(str.isascii, questions)) else "utf-8-sig"
    with (
        writing(path),
        nullcontext(path) if is_stream(path) else staged(path, replace=True) as target,
        target.open("w", encoding=encoding, newline="") as file,
    ):
        yield (summary := Summary(file))
        summary.finish()
