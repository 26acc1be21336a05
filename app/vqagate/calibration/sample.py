"""The review sample, from which an operation's error rate is estimated without bias at every threshold.

Each answer has a lot, a random number that is fixed before anyone marks it. Under any threshold, the served
answers with the lowest lots are a simple random sample of all that are served, so it cannot miss them.
"""

from bisect import insort
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from vqagate.calibration.promises import Floats, Mask

SAMPLE_SIZE = 10  # for each operation and bound


def drawn(served: Mask, operations: NDArray[np.intp], lots: Floats) -> Mask:
    """The served answers that count. A lot is NaN in an operation that is labelled whole, where all do."""
    counted = served & np.isnan(lots)
    entrants = np.flatnonzero(served & ~counted)
    entrants = entrants[np.lexsort((lots[entrants], operations[entrants]))]
    places = np.arange(len(entrants)) - np.searchsorted(operations[entrants], operations[entrants])
    counted[entrants[places < SAMPLE_SIZE]] = True
    return counted


def to_review(risks: Sequence[float], lots: Sequence[float]) -> list[int]:
    """Of one operation's answers under one bound that pass every check, those that some threshold draws.

    Only the order of the risks matters. Of n answers, it takes at most about 10 (1 + ln(n / 10)).
    """
    needed: list[int] = []
    lowest_risks: list[float] = []
    for answer in sorted(range(len(lots)), key=lots.__getitem__):
        if len(needed) < SAMPLE_SIZE or risks[answer] < lowest_risks[SAMPLE_SIZE - 1]:
            needed.append(answer)
            insort(lowest_risks, risks[answer])
    return needed
