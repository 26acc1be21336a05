from itertools import permutations
from types import SimpleNamespace

import numpy as np
import pytest
import sacrebleu
from hypothesis import assume, given
from hypothesis import strategies as st
from nltk.stem.porter import PorterStemmer
from nltk.translate.meteor_score import single_meteor_score
from sklearn.metrics import roc_auc_score

from vqagate.evaluation.metrics import utility
from vqagate.evaluation.metrics.bootstrap import estimate, resample
from vqagate.evaluation.metrics.ranking import Ranking

SENTENCES = st.lists(st.sampled_from(["the", "hook", "is", "left-top", "Left,", "3.5"]), max_size=9).map(
    " ".join
)


def rows_of(most):
    """(score, wrong, times drawn), with many ties."""
    return st.lists(
        st.tuples(st.integers(0, 4), st.integers(0, 1), st.integers(0, 3)), min_size=2, max_size=most
    )


@given(rows_of(40))
def test_auroc_equals_scikit_learn_s_on_any_resample(rows):
    scores, wrong, weights = np.array(rows, dtype=float).T
    assume(0 < weights @ wrong < weights.sum())
    [auroc], _ = Ranking(scores).areas(wrong, weights[None])
    assert auroc == pytest.approx(roc_auc_score(wrong, scores, sample_weight=weights))


@given(rows_of(4))
def test_the_risk_coverage_curve_is_the_mean_over_every_order_of_ties(rows):
    scores, wrong, weights = np.array(rows, dtype=float).T
    drawn = [(score, error) for score, error, times in rows for _ in range(times)]
    assume(0 < len(drawn) <= 6)
    orders = [[error for _, error in sorted(order, key=lambda row: row[0])] for order in permutations(drawn)]
    curve = (np.cumsum(orders, axis=1) / np.arange(1, len(drawn) + 1)).mean(axis=0)
    _, [area] = Ranking(scores).areas(wrong, weights[None])
    assert area == pytest.approx(curve.mean())
    drawn_scores, drawn_wrong = np.array(drawn, dtype=float).T
    assert Ranking(drawn_scores).mean_of_surest(drawn_wrong) == pytest.approx(curve)


@given(st.lists(st.tuples(SENTENCES, SENTENCES), min_size=1, max_size=8))
def test_bleu_equals_sacrebleu_s(pairs):
    pairs += [("the hook is at the top", "the hook is at the left")]
    answers, references = zip(*pairs, strict=True)
    counts = np.array([utility.bleu_counts(*pair) for pair in pairs], dtype=float)
    expected = sacrebleu.corpus_bleu(answers, [references], smooth_method="none").score / 100
    assert utility.corpus_bleu(counts, np.ones((1, len(pairs)))) == pytest.approx([expected])


@pytest.mark.parametrize("installed", [False, True])
def test_meteor_equals_nltk_s_and_says_which_stages_ran(monkeypatch, installed):
    def synsets(word):
        names = ["top", "upper"] if installed and word in {"top", "upper"} else []
        return [SimpleNamespace(lemmas=lambda: [SimpleNamespace(name=lambda n=n: n) for n in names])]

    wordnet = SimpleNamespace(ensure_loaded=lambda: installed or [][0], synsets=synsets)
    monkeypatch.setattr(utility, "wordnet", wordnet)
    meteor = utility.Meteor()
    answer, reference = "the hook cuts at the upper left", "hook is cutting at the top left"
    expected = single_meteor_score(
        reference.split(), answer.split(), stemmer=PorterStemmer(), wordnet=wordnet
    )
    assert meteor.stages == ["exact", "stem", "synonym"][: 2 + installed]
    assert meteor.score(answer, reference) == pytest.approx(expected)
    assert (meteor.score("upper", "top") > 0) == installed


def interval(values, cases):
    draws = resample(cases, lambda weights: {"mean": weights @ values / weights.sum(axis=1)})
    return estimate("mean", draws["mean"])["mean_interval"]


def test_intervals_over_cases_cover_the_truth_where_intervals_over_rows_do_not():
    generator = np.random.default_rng(0)
    cases = np.repeat(np.arange(40), 10)
    covered = np.zeros(2)
    for _ in range(100):
        wrong = (generator.random(400) < generator.beta(0.3, 0.3, size=40)[cases]).astype(float)
        covered += [low <= 0.5 <= high for low, high in (interval(wrong, cases), interval(wrong, range(400)))]
    assert covered[0] >= 89
    assert covered[1] < 75


def test_one_case_gives_no_interval():
    assert interval(np.array([0.0, 1.0, 1.0]), ["only"] * 3) is None
