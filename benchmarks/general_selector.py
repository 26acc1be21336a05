"""How well each signal, and the selector that `calibrate` would fit, tell a general model's wrong answers.

    VQAGATE_SIGNALS=p-true,contrast vqagate generate DATA/vqa-rad/qa.jsonl --out RUN.jsonl
    python benchmarks/general_selector.py RUN.jsonl

Each row's probability comes from a selector that was fitted on the other cases, in ten folds.
"""

import argparse
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score

from vqagate.calibration.observations import usable_scores
from vqagate.calibration.selector import fit_selector
from vqagate.config import wiring
from vqagate.config.loading import load_settings
from vqagate.core.deadline import Deadline
from vqagate.core.policy import RELEVANCE
from vqagate.core.selector import DISAGREEMENT, GATE, Selector
from vqagate.core.signal import Readings, comparable
from vqagate.data.runs.rows import read_run
from vqagate.data.runs.summary import summarize_run
from vqagate.labels import Vocabulary, judge
from vqagate.signals import BUILT_IN

_FOLDS = 10


def out_of_fold(
    rows: Sequence[dict[str, float]], wrong: np.ndarray, cases: np.ndarray, names: list[str]
) -> np.ndarray:
    risks = np.ones(len(rows))  # of the answers that a check withholds
    servable = np.array([not row[RELEVANCE] and np.isfinite(list(row.values())).all() for row in rows])
    for fold in range(_FOLDS):
        fitted, held = (np.flatnonzero(servable & ((cases % _FOLDS == fold) == it)) for it in (False, True))
        signals = [{name: rows[at][name] for name in names} for at in fitted]
        selector = fit_selector(signals, wrong[fitted], cases[fitted]) or Selector()
        risks[held] = [selector.risk(rows[at]) for at in held]
    return risks


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("run", type=Path)
    parser.add_argument(
        "--skip", type=int, default=0, help="fit on this many first rows, but do not measure on them"
    )
    arguments = parser.parse_args()
    path, vocabulary, kept = arguments.run, Vocabulary(), slice(arguments.skip, None)
    names, run = (
        [GATE, *(each.name for each in usable_scores(summarize_run(path)))],
        [row for _, row in read_run(path) if not row.error],
    )
    aligners = wiring.lazy_aligners(load_settings())
    readings = [Readings(BUILT_IN, row.evidence.read_with(aligners, Deadline())) for row in run]
    rows = [
        {it: comparable(own[DISAGREEMENT if it == GATE else it]) for it in (*names, RELEVANCE)}
        for own in readings
    ]
    wrong = np.array([not judge(row, vocabulary).right("clinical") for row in run])
    cases = np.unique([row.case for row in run], return_inverse=True)[1]
    truth = wrong[kept]
    print(
        f"{len(truth)} rows, {truth.mean():.3f} wrong\n{'':24}{'AUROC alone':>12}{'selector without it':>21}"
    )
    for name in names:
        alone = roc_auc_score(truth, np.nan_to_num([row[name] for row in rows[kept]], nan=1e9))
        without = out_of_fold(rows, wrong, cases, [GATE, *(it for it in names[1:] if it != name)])
        print(f"{name:24}{alone:12.3f}{roc_auc_score(truth, without[kept]):21.3f}")
    risks = out_of_fold(rows, wrong, cases, names)[kept]
    stated = risks < 1
    print(f"{'the selector':24}{roc_auc_score(truth, risks):12.3f}, with withheld answers last")
    print(
        f"{'':24}{roc_auc_score(truth[stated], risks[stated]):12.3f} on the {stated.sum()} with a probability"
    )


if __name__ == "__main__":
    main()
