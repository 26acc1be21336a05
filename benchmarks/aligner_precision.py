"""What bfloat16 aligners save, and what they change, on a recorded run.

python benchmarks/aligner_precision.py RUN.jsonl
"""

import argparse
import time
from pathlib import Path

import numpy as np
from common import machine

from vqagate.config import wiring
from vqagate.config.loading import load_settings
from vqagate.config.policies import Policies
from vqagate.config.settings import Settings
from vqagate.core.evidence import Evidence
from vqagate.data.runs.rows import read_run
from vqagate.gate.path import replay


def decide(recorded: list[Evidence], settings: Settings) -> np.ndarray:
    """[rows, 4]: served under guarded, served under paper, the score, and the seconds."""
    policies = [Policies.of(settings).for_texts(name) for name in ("guarded", "paper")]
    aligners, rows = wiring.lazy_aligners(settings), []
    aligners.load(policies[0].needs)
    for evidence in recorded:
        started = time.perf_counter()
        guarded, paper = (each.decision for each in replay(evidence, policies, aligners))
        score = paper.uncertainty.score if paper.uncertainty else np.nan
        rows.append([bool(guarded.answer), bool(paper.answer), score, time.perf_counter() - started])
    return np.array(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("run", type=Path)
    recorded = [row.evidence for _, row in read_run(parser.parse_args().run)]
    exact, rounded = (
        decide(
            recorded, load_settings().model_copy(update={"aligner_dtype": dtype, "aligner_cache_entries": 0})
        )
        for dtype in ("float32", "bfloat16")
    )
    guarded, paper, shift, _ = np.abs(exact - rounded).T
    print(f"{machine()}; {len(recorded)} rows")
    print(
        f"Median seconds: {np.median(exact[:, 3]):.3f} in float32, {np.median(rounded[:, 3]):.3f} in bfloat16"
    )
    print(f"Decisions that differ: {guarded.sum():.0f} under guarded, {paper.sum():.0f} under paper")
    print(f"The score moves by {np.nanmedian(shift):.4f} in the median, and {np.nanmax(shift):.4f} at most")


if __name__ == "__main__":
    main()
