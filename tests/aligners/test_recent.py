import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from vqagate.models.aligners.recent import Recent

PAIRS = st.tuples(st.text("ab", max_size=2), st.text("ab", max_size=2))


def plain(pairs):
    return np.array([[hash(pair) % 997, len(pair[0])] for pair in pairs], dtype=float)


@given(st.lists(st.lists(PAIRS, min_size=1, max_size=8), max_size=8), st.integers(0, 6))
def test_it_equals_the_plain_model(batches, kept):
    recent = Recent(plain, kept)
    for batch in batches:
        remembered = recent(batch)
        assert np.array_equal(remembered, plain(batch))
        remembered[:] = -1  # a caller's changes must not reach the next one


def test_it_computes_only_what_is_new_forgets_the_oldest_and_keeps_no_nan():
    computed = []
    recent = Recent(
        lambda texts: computed.extend(texts) or np.array([[np.nan if t == "x" else 1] for t in texts]), 2
    )
    for batch in ("aab", "ba", "c", "a", "b", "x", "x"):
        recent(list(batch))
    assert "".join(computed) == "abcbxx"
