"""What a gate knows of the reviews of its promise, and for how long it may rely on that."""

import math
import time
from collections.abc import Collection

from vqagate.core.decision import Reason

_SECONDS_TRUSTED = 60


class PromiseState:
    """It lapses by itself, so a reader that fails, hangs or has ended leaves no answer unwatched."""

    def __init__(self) -> None:
        self.broken: set[str] = set()  # the groups whose bound is broken
        self._trusted_until = math.inf  # a gate without a promise reads no reviews

    def was_read(self) -> None:
        self._trusted_until = time.monotonic() + _SECONDS_TRUSTED

    def objection(self, groups: Collection[str | None]) -> Reason | None:
        """To an answer under the bounds of these groups."""
        if any(each in self.broken for each in groups):
            return Reason.PROMISE_BROKEN
        has_lapsed = time.monotonic() > self._trusted_until
        return Reason.PROMISE_UNCHECKED if has_lapsed and any(groups) else None
