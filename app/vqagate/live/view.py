"""Follows a stream's pictures: whether each offers a view, and whether it continues the one before."""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from PIL.Image import Image, Resampling

from vqagate.core.view import NoView, View, ViewCheck
from vqagate.data.media.picture import examine, reduced
from vqagate.live import LIVE_RULE

_FROZEN_SECONDS = 0.9
_MOST_ROWS_MOVED, _MOST_COLUMNS_MOVED = 4, 6  # of the cells, between two looks
_Cells = NDArray[np.float32]  # [rows, columns, 3]


def rule_name(check: ViewCheck) -> str:
    return f"{LIVE_RULE} {check}"


class Viewer:
    def __init__(self, check: ViewCheck) -> None:
        self._check = check
        self._last: _Cells | None = None
        self._resting: _Cells | None = None  # the picture as it was when it last moved
        self._time = self._moved_at = -math.inf

    def look(self, frame: Image, time: float) -> View:
        small = reduced(frame)
        cells = np.asarray(small.resize((32, 18), Resampling.BOX), dtype=np.float32)
        is_cut = self._last is not None and (
            time < self._time or (_is_another_scene(self._last, cells) and not _goes_on(self._last, cells))
        )
        # One frame cannot show that a stream is alive, so the first counts as frozen.
        if self._resting is None:
            self._resting = cells
        elif _has_moved(self._resting, cells):
            self._resting, self._moved_at = cells, time
        elif time <= self._time:
            self._moved_at = -math.inf
        self._last, self._time = cells, time
        picture = examine(small, expects_tissue=self._check == "endoscope")
        if picture.fault is NoView.DARK:
            self._resting, self._moved_at = None, -math.inf  # a picture that comes back must move too
        fault = picture.fault or (NoView.FROZEN if time - self._moved_at > _FROZEN_SECONDS else None)
        is_inside = picture.is_surely_inside and not fault
        return View(rule=rule_name(self._check), fault=fault, is_cut=is_cut, is_surely_inside=is_inside)


def _has_moved(before: _Cells, now: _Cells) -> bool:
    """A cell averages out an encoder's noise, and a clock in a corner fills too few of them."""
    return bool((np.abs(now - before).max(axis=2) > 3).mean() > 0.02)


def _goes_on(before: _Cells, now: _Cells) -> bool:
    """With the camera's motion taken out, much of the view is as it was, whatever has come into the rest."""
    margins = ((_MOST_ROWS_MOVED,) * 2, (_MOST_COLUMNS_MOVED,) * 2, (0, 0))
    moved = sliding_window_view(np.pad(before, margins), now.shape)  # [down, across, 1, rows, columns, 3]
    light = now.max(axis=2)
    is_lit = light > 40
    is_same = is_lit & (np.abs(moved - now).max(axis=-1) < 0.15 * light)
    return bool(is_same.sum(axis=(-2, -1)).max() > 0.3 * is_lit.sum())


def _is_another_scene(before: _Cells, now: _Cells) -> bool:
    """Its colours and its layout both differ. A change of exposure moves only the first."""
    before, now = (each.reshape(9, 2, 16, 2, 3).mean(axis=(1, 3)) for each in (before, now))
    lit_before, lit_now = (each.max(axis=2) > 20 for each in (before, now))
    if not (both := lit_before & lit_now).any():
        return bool((lit_before | lit_now).any())
    first, second = (each[both] - each[both].mean(axis=0) for each in (before, now))
    likeness = (first * second).sum() / math.sqrt(np.square(first).sum() * np.square(second).sum() + 1e-6)
    return bool(np.abs(now - before)[lit_before | lit_now].mean() > 30 and likeness < 0.6)
