"""Progress and time left: a bar on a terminal, and a line now and then in a log."""

import sys
import time
from collections.abc import Iterable, Iterator
from datetime import timedelta
from typing import TypeVar

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

_SECONDS_BETWEEN_LINES = 15

_Item = TypeVar("_Item")


def with_progress(items: Iterable[_Item], what: str, total: int, done: int = 0) -> Iterator[_Item]:
    if sys.stderr.isatty():
        columns = (*Progress.get_default_columns(), MofNCompleteColumn())
        with Progress(*columns, console=Console(stderr=True), speed_estimate_period=600) as progress:
            yield from progress.track(items, total=total, completed=done, description=what)
        return
    started = time.monotonic()
    next_line = started
    for count, item in enumerate(items, 1):
        yield item
        if (now := time.monotonic()) >= next_line or done + count == total:
            left = timedelta(seconds=round((now - started) / count * (total - done - count)))
            print(f"{what}: {done + count}/{total}, {left} left", file=sys.stderr, flush=True)
            next_line = now + _SECONDS_BETWEEN_LINES
