"""QA-SNNE's beta, gamma and lambda: as settings, and swept by `evaluate`."""

import math
import random

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score
from typer.testing import CliRunner

from tests.support.studies import evaluated, run_row
from tests.support.weightless import ANSWER, QUESTION, WordAligner, weightless_gate, without_weights
from vqagate.cli import app
from vqagate.config.settings import Settings
from vqagate.scoring import effective_samples, entailment_alignment, qa_snne, snne

VARIANTS = ["qa-snne-entailment", "qa-snne-embedding", "qa-snne-cross-encoder"]


@pytest.fixture
def aligners(monkeypatch):
    built = without_weights(monkeypatch)
    for role in ("embedding", "cross_encoder"):
        # Alignments far enough apart for beta to change the ranking.
        built[role].relevance = lambda *texts, own=built[role].relevance: 30 * own(*texts)
    return built


def rows():
    generator = random.Random(0)
    made = [run_row(n % 3 > 0, generator.randint(2, 19), case=n % 20) for n in range(40)]
    for row in made[::4]:
        row["generated_answers"][-1] = "where is the grasper located"
    return made


def test_the_effective_number_runs_from_every_sample_to_one():
    assert effective_samples([3, 1, 2], beta=0) == pytest.approx(3)
    assert effective_samples([3, 1, 2], beta=1000) == pytest.approx(1)
    assert effective_samples([0, math.log(3)], beta=1) == pytest.approx(1 / (0.25**2 + 0.75**2))
    assert math.isnan(effective_samples([0, math.inf], beta=0))


def test_each_beta_of_the_sweep_has_the_auroc_of_that_score(tmp_path, aligners):
    figures = evaluated(tmp_path, rows(), "--betas", "2, 0.5", methods="snne,qa-snne-embedding")
    [(name, sweep)] = figures["beta_sweep"].items()
    assert (name, [each["beta"] for each in sweep]) == ("qa-snne-embedding", [0, 0.5, 2, 10])
    samples = [row["generated_answers"] for row in rows()]
    wrong = [row["most_likely_answer"] != ANSWER for row in rows()]
    alignments = [aligners["embedding"].relevance(QUESTION, each) for each in samples]
    for own in sweep:
        scores = [round(qa_snne(*row, beta=own["beta"]), 9) for row in zip(samples, alignments, strict=True)]
        assert own["auroc"] == pytest.approx(roc_auc_score(wrong, scores))
        assert own["auroc_minus_snne"] == pytest.approx(own["auroc"] - figures["methods"]["snne"]["auroc"])
        effective = [effective_samples(each, beta=own["beta"]) for each in alignments]
        assert own["effective_samples"] == pytest.approx(np.median(effective))
    assert sweep[-1]["auroc"] == figures["methods"][name]["auroc"] != sweep[0]["auroc"]
    assert sweep[-1]["auroc_interval"] == figures["methods"][name]["auroc_interval"]
    assert "Effective samples" in (tmp_path / "out/report.html").read_text()


def test_the_aligners_read_each_row_once_and_a_failed_row_does_not_stop_the_sweep(tmp_path, aligners):
    figures = evaluated(tmp_path, [*rows(), run_row(error="It failed.")], methods=",".join(VARIANTS))
    assert [len(aligners[role].batches) for role in ("entailment", "embedding", "cross_encoder")] == [40] * 3
    for name in VARIANTS:
        assert figures["beta_sweep"][name][-1]["auroc"] == figures["methods"][name]["auroc"]


@pytest.mark.parametrize("betas", ["-1", "nan", "inf", "ten", ",".join(["1"] * 51)])
def test_a_bad_beta_is_refused_by_name(tmp_path, betas):
    result = CliRunner().invoke(app, ["evaluate", "run.jsonl", "--out", str(tmp_path), f"--betas={betas}"])
    assert (result.exit_code, "numbers from 0" in result.output) == (2, True)


def test_the_settings_reach_the_service_s_score_and_the_report(tmp_path, aligners, monkeypatch):
    samples = [ANSWER] * 10 + ["located"] * 5 + ["a kidney"] * 5
    pairs = [pair for each in samples for pair in ((QUESTION, each), (each, QUESTION))]
    logits = WordAligner().logits(pairs).reshape(-1, 2, 3)
    alignment = entailment_alignment(logits[..., 0], logits[..., 1], gamma=3, lambda_=2)

    def score(**settings):
        with weightless_gate(**settings) as gate:
            return gate.score(QUESTION, ANSWER, samples).uncertainty.score

    assert score(qa_snne_beta=0) == pytest.approx(snne(samples))
    assert score(qa_snne_beta=4, qa_snne_gamma=3, qa_snne_lambda=2) == pytest.approx(
        qa_snne(samples, alignment, beta=4)
    )
    monkeypatch.setenv("VQAGATE_QA_SNNE_BETA", "0")
    figures = evaluated(tmp_path, rows(), methods="snne,qa-snne-embedding")
    assert figures["qa_snne"] == {"beta": 0, "gamma": 1, "lambda": 0.5}
    assert figures["methods"]["qa-snne-embedding"]["auroc"] == figures["methods"]["snne"]["auroc"]


@pytest.mark.parametrize("name", ["qa_snne_beta", "qa_snne_gamma", "qa_snne_lambda"])
def test_another_weighting_is_another_rule_which_no_earlier_calibration_covers(name):
    assert Settings(**{name: 2}).rules != Settings().rules
