"""Remembers a model's latest results. A fine-tuned backbone says the same few sentences all day."""

import hashlib
from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

import numpy as np
from cachetools import LRUCache
from numpy.typing import NDArray

_Input = TypeVar("_Input")


class Recent(Generic[_Input]):
    """Kept under digests, so that no question stays in memory and no long one takes more room."""

    def __init__(self, compute: Callable[[Sequence[_Input]], NDArray[np.float64]], kept: int) -> None:
        self._compute, self._rows = compute, LRUCache[bytes, NDArray[np.float64]](kept)

    def __call__(self, inputs: Sequence[_Input]) -> NDArray[np.float64]:
        """[inputs, width]. Those that are new go to the model in one batch."""
        keys = [hashlib.sha256(ascii(each).encode()).digest() for each in inputs]
        rows = {key: self._rows[key] for key in keys if key in self._rows}
        if new := {key: each for key, each in zip(keys, inputs, strict=True) if key not in rows}:
            rows.update(zip(new, map(np.copy, self._compute(list(new.values()))), strict=True))
        # A NaN may be a passing fault.
        sound = {key: rows[key] for key in new if np.isfinite(rows[key]).all()}
        self._rows.update(sound if self._rows.maxsize else {})
        return np.array([rows[key] for key in keys])
