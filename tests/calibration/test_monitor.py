"""The monitor's figures. `test_simulation.py` has its error rates."""

import numpy as np
import pytest

from benchmarks.promises import ALPHA, BOUND, in_the_queue, verdicts
from vqagate.calibration.monitor import Marks, Reviews


def health(*operations, bound=BOUND):
    """Each is the size, the right and the wrong of its served answers, and then of its sample."""
    columns = np.array(operations, dtype=int).reshape(-1, 6).T
    return Reviews(Marks(*columns[:3]), Marks(*columns[3:])).health(bound, ALPHA)


@pytest.mark.parametrize("operations", [[], [(30, 0, 0, 10, 0, 0)] * 50])
def test_without_marks_it_says_that_it_could_have_seen_nothing(operations):
    found = health(*operations)
    assert (found.state, found.estimate, found.detectable, found.is_exact) == ("open", None, None, False)
    assert (found.lower, found.upper) == (0, 1)


def test_with_every_mark_in_the_figure_is_exact_and_an_unlucky_sample_raises_no_alarm():
    assert health(*[(40, 2, 8, 10, 2, 8)] * 6, bound=0.3).state == "broken"
    found = health(*[(40, 32, 8, 10, 2, 8)] * 6, bound=0.3)
    assert (found.state, found.is_exact, found.estimate) == ("open", True, pytest.approx(0.2))
    assert found.lower < 0.2 < found.upper


def test_errors_that_come_first_weigh_no_more_than_later_ones():
    operations = [(1, 0, 1, 1, 0, 1)] * 8 + [(1, 1, 0, 1, 1, 0)] * 33
    first, last = health(*operations, bound=0.3), health(*operations[::-1], bound=0.3)
    assert (first.state, first.lower, first.upper) == ("open", last.lower, last.upper)


def test_marks_picked_by_hand_can_raise_the_alarm_and_one_in_the_queue_does_not_clear_it():
    by_hand = [(10, 0, 6, 0, 0, 0)] * 8
    assert health(*by_hand).state == health(*by_hand, (10, 1, 0, 10, 1, 0)).state == "broken"


def test_marks_picked_by_hand_cannot_show_that_it_is_kept():
    assert health(*[(30, 20, 0, 0, 0, 0)] * 100).state == "open"
    assert health(*[(30, 10, 0, 10, 10, 0)] * 35).state == "kept"


def test_one_bad_operation_is_one_draw():
    assert health((500, 0, 500, 10, 0, 10)).state == "open"


def test_it_would_have_seen_the_excess_that_it_names():
    few, more = (health(*[(30, 9, 1, 10, 9, 1)] * count).detectable for count in (5, 20))
    assert BOUND < more < few
    assert verdicts("alike", more, 20, in_the_queue, 300)[0] > 0.75
    assert verdicts("alike", more - 0.03, 20, in_the_queue, 300)[0] < 0.75
