import json
import math
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.paths import CASES
from vqagate.scoring import (
    entailment_alignment,
    qa_snne,
    similarity_matrix,
    snne,
    snne_range,
    snne_threshold,
)

EXPECTED = json.loads((CASES / "scores.json").read_text())
SAMPLES = st.lists(st.text("ab c", max_size=12), min_size=2, max_size=30)


@pytest.mark.parametrize("case", EXPECTED, ids=lambda case: case["name"])
def test_scores_equal_the_recorded_ones(case):
    samples, alignment = case["samples"], case["alignment"]
    printed = qa_snne(samples, alignment, rescale=False, include_diagonal=False)
    assert snne(samples) == pytest.approx(case["snne"], abs=1e-6)
    assert qa_snne(samples, alignment) == pytest.approx(case["qa_snne"], abs=1e-6)
    assert printed == pytest.approx(case["qa_snne_as_printed"], abs=1e-6)


@given(SAMPLES, st.randoms())
def test_a_score_lies_in_its_range_whatever_the_order(samples, random):
    pairs = [(sample, random.uniform(-500, 500)) for sample in samples]
    score = qa_snne(*zip(*pairs, strict=True))
    lowest, highest = snne_range(len(samples))
    random.shuffle(pairs)
    assert lowest - 1e-9 <= score <= highest + 1e-9
    assert qa_snne(*zip(*pairs, strict=True)) == pytest.approx(score)


@given(SAMPLES)
def test_equal_alignments_give_plain_snne(samples):
    assert qa_snne(samples, [3.0] * len(samples)) == pytest.approx(snne(samples))
    assert snne(similarity_matrix(samples)) == snne(samples)


@pytest.mark.parametrize("n", [5, 12, 20, 32, 100])
def test_the_threshold_keeps_its_place_in_the_range(n):
    assert snne(["same"] * n) == pytest.approx(snne_range(n)[0])
    assert snne_threshold(n) - snne_range(n)[0] == pytest.approx(-3.5 + math.log(20) + 1)


def test_tau_scales_the_similarities():
    assert snne(["a", "b"], tau=0.5) == pytest.approx(-math.log(math.exp(2) + 1))


def test_entailment_alignment_weighs_both_directions():
    assert entailment_alignment([[1, 2], [0, 0]], [[4, 0], [1, 1]]).tolist() == [1, -1]


@pytest.mark.parametrize("value", [math.nan, math.inf, -math.inf])
def test_an_alignment_that_is_not_finite_gives_nan(value):
    assert math.isnan(qa_snne(["a", "a"], [0, value]))


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: snne(["one"]), "at least 2"),
        (lambda: snne("one string"), "not one string"),
        (lambda: snne(["a", "b"], tau=0), "positive"),
        (lambda: snne(np.ones((2, 3))), "square"),
        (lambda: qa_snne(["a", "b"], [1.0]), "one alignment for each"),
    ],
)
def test_misuse_is_refused(call, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        call()


def test_scoring_loads_no_torch():
    code = "import sys, vqagate.scoring; print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
