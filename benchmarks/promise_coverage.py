"""What each promise serves at 10% on real operations, from the runs of `benchmarks/folds.py`.

    python benchmarks/promise_coverage.py runs/folds/fold-*/endoscapes-vqa.jsonl [--part 20]

Each row's risk comes from the backbone that never saw its operation. The folds' backbones differ, so
`calibrate` itself would refuse to join their runs. This takes the same steps, with no selector fitted.
"""

import argparse
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from vqagate.calibration.certify import rows_of
from vqagate.calibration.eligibility import EligibleRows
from vqagate.calibration.observations import candidate_policy, observe
from vqagate.calibration.rows import Goal, Outcome, Rows
from vqagate.config import wiring
from vqagate.config.loading import load_settings
from vqagate.config.policies import Policies
from vqagate.core.policy import BUNDLED, BUNDLED_SELECTOR
from vqagate.core.question_types import ALL_TYPES
from vqagate.labels import Vocabulary

GOALS = {"confident": Goal(0.1, 0.95), "average": Goal(0.1, None)}


def read_rows(runs: Sequence[Path]) -> Rows:
    settings = wiring.resolve(load_settings().without_calibration())
    policy, aligners = candidate_policy(Policies.of(settings), [BUNDLED]), wiring.lazy_aligners(settings)
    rows = (row for run in runs for row in EligibleRows.of(run))
    observed = list(observe(rows, policy, [], aligners, "clinical", Vocabulary()))
    return rows_of(observed, [each.case for each in observed], BUNDLED_SELECTOR, [ALL_TYPES] * len(observed))


def typical_error(outcome: Outcome) -> float:
    """The mean over the operations that are served; NaN if there is none."""
    rates = [it.error for it in outcome.count_by(outcome.rows.operations.astype(str)).values() if it.served]
    return np.mean(rates) if rates else np.nan


def describe(title: str, outcomes: Sequence[Outcome]) -> None:
    counts = [each.count() for each in outcomes]
    line = f"{title:58} serves {np.mean([it.served / it.rows for it in counts]):6.1%}"
    if served := sum(each.served for each in counts):
        typical = np.array([typical_error(each) for each in outcomes])
        line += f"  wrong: {sum(it.wrong for it in counts) / served:.1%} of all"
        line += f", {np.nanmean(typical):.1%} in a typical operation"
        if len(outcomes) > 1:
            line += f"; serves in {np.mean(~np.isnan(typical)):.0%} of splits"
            line += f", and is above 10% in {np.mean(typical > 0.1):.1%}"
    print(line)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("runs", type=Path, nargs="+")
    parser.add_argument("--part", type=int, default=20, help="operations to calibrate on, in each split")
    parser.add_argument("--splits", type=int, default=500)
    arguments = parser.parse_args()
    rows, generator = read_rows(arguments.runs), np.random.default_rng(0)
    count, part = len(np.unique(rows.operations)), arguments.part
    if not 0 < part < count:
        parser.error(f"--part must leave some of the {count} operations to measure on")
    print(f"{len(rows.risks)} rows of {count} operations, of which {rows.wrong.mean():.1%} are wrong")
    describe("All that passes the checks", [rows.under({ALL_TYPES: np.inf})])
    splits = [generator.permutation(count)[rows.operations] < part for _ in range(arguments.splits)]
    for name, goal in GOALS.items():
        describe(f"{name} from all {count}, on the same", [rows.under(rows.thresholds(goal, [ALL_TYPES]))])
        held_out = [rows.where(~it).under(rows.where(it).thresholds(goal, [ALL_TYPES])) for it in splits]
        describe(f"{name} from {part}, on the other {count - part}, over {len(splits)} splits", held_out)


if __name__ == "__main__":
    main()
