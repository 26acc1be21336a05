"""Similarity matrices beside rouge-score's, and how `evaluate` grows with the rows.

python benchmarks/evaluation.py RUN.jsonl
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from functools import partial
from itertools import combinations
from pathlib import Path

import numpy as np
from common import machine, seconds, verdict
from rouge_score.rouge_scorer import RougeScorer

from vqagate.scoring import similarity_matrix

SPEED_TARGET, GROWTH_TARGET = 20, 12
COPIES = (1, 10, 100)


def rouge_score_matrix(scorer: RougeScorer, texts: list[str]) -> np.ndarray:
    """Each unordered pair once, which is the least that rouge-score can do."""
    matrix = np.eye(len(texts))
    for i, j in combinations(range(len(texts)), 2):
        matrix[i, j] = matrix[j, i] = scorer.score(texts[i], texts[j])["rougeL"].fmeasure
    return matrix


def compare_matrices(sample_sets: list[list[str]]) -> bool:
    theirs_for = partial(rouge_score_matrix, RougeScorer(["rougeL"], use_stemmer=True))
    ours, theirs = [], []
    our_time = seconds(lambda: ours.extend(map(similarity_matrix, sample_sets)))
    their_time = seconds(lambda: theirs.extend(map(theirs_for, sample_sets)))
    on_ascii = [n for n, texts in enumerate(sample_sets) if "".join(texts).isascii()]
    equal = all(np.allclose(ours[n], theirs[n]) for n in on_ascii)
    ratio = their_time / our_time
    print(f"{len(sample_sets)} matrices: ours {our_time:.3f} s, rouge-score {their_time:.2f} s")
    print(f"{ratio:.0f}x faster (target {SPEED_TARGET}x: {verdict(ratio >= SPEED_TARGET)})")
    print(f"Equal on the {len(on_ascii)} ASCII sets: {equal}\n")
    return equal and ratio >= SPEED_TARGET


def measure_growth(rows: list[dict], folder: Path) -> bool:
    """Each copy of a row is a case of its own, so the bootstrap grows too."""
    times = []
    for copies in COPIES:
        run = folder / f"{copies}.jsonl"
        run.write_text(
            "".join(json.dumps(row | {"case": None, "image_path": None}) + "\n" for row in rows) * copies
        )
        command = [sys.executable, "-m", "vqagate", "evaluate", run, "--out", folder, "--methods", "snne"]
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        ended = []
        times.append(seconds(lambda pid=process.pid, ended=ended: ended.extend(os.wait4(pid, 0))))
        _, status, usage = ended
        if status:
            sys.exit("`vqagate evaluate` failed on this run.")
        print(f"{len(rows) * copies:7} rows: {times[-1]:6.1f} s, peak {usage.ru_maxrss / 1024:.0f} MB")
    growth = times[-1] / times[-2]
    met = growth <= GROWTH_TARGET
    print(
        f"The last step, to ten times the rows, takes {growth:.1f}x (target {GROWTH_TARGET}x: {verdict(met)})"
    )
    return met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("run", type=Path)
    rows = [json.loads(line) for line in parser.parse_args().run.read_text().splitlines()]
    print(machine())
    fast = compare_matrices([row["generated_answers"] for row in rows])
    with tempfile.TemporaryDirectory() as folder:
        return int(not (measure_growth(rows, Path(folder)) and fast))


if __name__ == "__main__":
    sys.exit(main())
