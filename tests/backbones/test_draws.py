import math
from dataclasses import replace

import pytest
import torch
from scipy.stats import chi2_contingency, chisquare
from transformers import TemperatureLogitsWarper, TopKLogitsWarper, TopPLogitsWarper

from tests.support.tiny_models import frame, saved
from vqagate.config.settings import Settings
from vqagate.config.wiring import build_backbone
from vqagate.core.errors import ModelError
from vqagate.core.sampling import Sampling
from vqagate.models.sampler.tokens import TokenDrawer
from vqagate.models.sampler.tree import decode_trees

DRAWS = 20_000
LOGITS = torch.randn(1, 80, generator=torch.Generator().manual_seed(0))
GREEDY_CONFIG = {
    "do_sample": True,
    "temperature": 1e-6,
    "top_k": 1,
    "top_p": 0.001,
    "min_p": 0.9,
    "repetition_penalty": 5.0,
    "no_repeat_ngram_size": 1,
    "num_beams": 2,
    "max_new_tokens": 2,
    "suppress_tokens": list(range(128)),
}


def draw(logits, sampling):
    rows = list(range(len(sampling.temperatures)))
    return TokenDrawer(sampling).draw(logits, 0, rows, [0] * len(rows))


class Unchanging:
    """A model whose next token never depends on the ones before."""

    def __init__(self, logits):
        self.logits = logits

    def grow(self, tokens, trees, ancestry):
        return self.logits.expand(len(tokens), -1)


@pytest.mark.parametrize(
    ("temperature", "top_k", "top_p"), [(1.0, 50, 0.9), (0.5, 50, 0.9), (2.0, 10, 1.0), (1.0, 500, 0.5)]
)
def test_draws_follow_temperature_top_k_and_top_p(temperature, top_k, top_p):
    warped = LOGITS
    for warper in (TemperatureLogitsWarper(temperature), TopKLogitsWarper(top_k), TopPLogitsWarper(top_p)):
        warped = warper(None, warped)
    expected = warped[0].double().softmax(0) * DRAWS
    tokens = draw(LOGITS, Sampling((temperature,) * DRAWS, top_k, top_p, 1, seed=0))
    counts = torch.bincount(torch.tensor(tokens), minlength=80)
    assert torch.equal(counts > 0, expected > 0)
    assert chisquare(counts[counts > 0], expected[counts > 0]).pvalue > 0.001


def test_each_row_has_its_own_temperature():
    tokens = draw(LOGITS, Sampling((0.0, 1.0) * 100, 50, 0.9, 1, seed=0))
    assert set(tokens[::2]) == {int(LOGITS.argmax())}
    assert len(set(tokens[1::2])) > 15


def test_rows_that_share_a_prefix_draw_independently():
    coin = torch.zeros(1, 2)
    table = torch.zeros(2, 2)
    for seed in range(400):
        [(first, second)] = decode_trees(Unchanging(coin), coin, [Sampling((1.0, 1.0), 2, 1.0, 2, seed)], ())
        if first.tokens[0] == second.tokens[0]:
            table[first.tokens[1], second.tokens[1]] += 1
    assert table.sum() == pytest.approx(200, abs=35)
    assert chi2_contingency(table).pvalue > 0.001


def test_only_a_seed_repeats_the_draws():
    unseeded = Sampling((1.0,) * 100, 50, 0.9, 1)
    assert draw(LOGITS, unseeded) != draw(LOGITS, unseeded)
    assert draw(LOGITS, replace(unseeded, seed=0)) == draw(LOGITS, replace(unseeded, seed=0))


def test_a_run_is_cut_off_unless_it_drew_a_stop_token():
    coin = torch.zeros(1, 2)
    [runs] = decode_trees(Unchanging(coin), coin, [Sampling((1.0,) * 100, 2, 1.0, 2, seed=0)], {0})
    assert {(tuple(run.tokens), run.cut_off) for run in runs} == {((), False), ((1,), False), ((1, 1), True)}


@pytest.mark.parametrize("value", [math.nan, math.inf])
def test_nan_logits_are_an_error(value):
    logits = LOGITS.clone()
    logits[0, 70] = value
    with pytest.raises(ModelError, match="not finite"):
        draw(logits, Sampling((1.0,), 50, 0.9, 1))


@pytest.mark.parametrize(("name", "path"), [("qwen2_5_vl", "shared-prefix"), ("llava", "generate")])
def test_a_checkpoint_s_generation_config_changes_nothing(tmp_path, name, path):
    def completions(folder):
        settings = Settings(profile="cpu", backbone=str(folder), dtype="float32", max_new_tokens=8, seed=0)
        backbone = build_backbone(settings)
        assert backbone.sampler_path == path
        return backbone.answer(frame(), "What is it?", settings.sampling)

    clean = completions(saved(name, tmp_path / "clean"))
    assert len(clean) == 21
    assert len(set(clean)) > 15
    assert completions(saved(name, tmp_path / "greedy", **GREEDY_CONFIG)) == clean
