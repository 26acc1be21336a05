"""What bfloat16 aligners save, and what they change, on a recorded run.

python benchmarks/aligner_precision.py RUN.jsonl
"""

import argparse
import time
from pathlib import Path

import numpy as np
from common import machine

from vqagate import wiring
from vqagate.evaluation.runs.rows import read_run
from vqagate.gate.evidence import Evidence
from vqagate.gate.guarded import GuardedPolicy
from vqagate.gate.methods import GATE, METHODS
from vqagate.records import Draw
from vqagate.settings import Settings, load_settings


def decide(draws: list[Draw], settings: Settings) -> np.ndarray:
    """[rows, 4]: served under guarded, served under paper, the score, and the seconds."""
    method, rows = METHODS[settings.method], []
    aligners = wiring.build_aligners(settings, [method, GATE])
    for draw in draws:
        evidence, started = Evidence(draw, aligners), time.perf_counter()
        guarded, paper = (each.decide(evidence, method) for each in (GuardedPolicy(), settings.paper_policy))
        score = paper.uncertainty.score if paper.uncertainty else np.nan
        rows.append([bool(guarded.answer), bool(paper.answer), score, time.perf_counter() - started])
    return np.array(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("run", type=Path)
    draws = [row.draw for _, row in read_run(parser.parse_args().run)]
    exact, rounded = (
        decide(draws, load_settings().model_copy(update={"aligner_dtype": dtype, "aligner_cache_entries": 0}))
        for dtype in ("float32", "bfloat16")
    )
    guarded, paper, shift, _ = np.abs(exact - rounded).T
    print(f"{machine()}; {len(draws)} rows")
    print(
        f"Median seconds: {np.median(exact[:, 3]):.3f} in float32, {np.median(rounded[:, 3]):.3f} in bfloat16"
    )
    print(f"Decisions that differ: {guarded.sum():.0f} under guarded, {paper.sum():.0f} under paper")
    print(f"The score moves by {np.nanmedian(shift):.4f} in the median, and {np.nanmax(shift):.4f} at most")


if __name__ == "__main__":
    main()
