"""Early stopping beside the full set of samples, replayed on recorded runs through the real gate.

python benchmarks/early_stopping.py RUN.jsonl... [--label clinical]
"""

import argparse
import sys
from itertools import islice
from pathlib import Path

import numpy as np
from common import verdict
from PIL import Image

from vqagate.config import wiring
from vqagate.config.loading import load_settings
from vqagate.config.models import Models
from vqagate.config.policies import Policies
from vqagate.core.backbone import BaseBackbone, Completion, Unfamiliar
from vqagate.core.evidence import Evidence
from vqagate.core.sampling import Sampling
from vqagate.data.runs.rows import read_run
from vqagate.gate.batch import Batch
from vqagate.gate.path import answer, understand
from vqagate.gate.request import Request
from vqagate.labels import Vocabulary, judge


class Replay(BaseBackbone):
    """A backbone that gives a recorded row's answer, and then its samples in their order."""

    fingerprint = "replay"

    def __init__(self, evidence: Evidence) -> None:
        self._evidence = evidence
        self._left = iter(
            [Completion(evidence.reply, evidence.cut_off), *map(Completion, evidence.sample_replies)]
        )

    def unfamiliar(self, frame: Image.Image, question: str) -> tuple[Unfamiliar, ...]:
        return tuple(self._evidence.unfamiliar or ())

    def answer(self, frame: Image.Image, question: str, sampling: Sampling) -> list[Completion]:
        return list(islice(self._left, len(sampling.temperatures)))


def report(name: str, rows: np.ndarray) -> bool:
    """`rows` is [rows, 5]: wrong, served by the full set, served early, and the samples of each."""
    wrong, full, early, full_samples, early_samples = rows.T
    same, saved = (full == early).mean(), 1 - early_samples.sum() / full_samples.sum()
    errors = [(wrong @ served, served.sum()) for served in (full, early)]
    full_error, early_error = (count / max(1, of) for count, of in errors)
    met = same >= 0.98 and saved >= 0.4 and early_error <= full_error
    served = " and ".join(f"{count} of {of}" for count, of in errors)
    print(f"{name}: {len(rows)} rows, {same:.1%} the same, {saved:.1%} fewer samples")
    print(
        f"  wrong of served, full and early: {served} ({full_error:.3f}, {early_error:.3f}): {verdict(met)}"
    )
    return met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("runs", type=Path, nargs="+")
    parser.add_argument("--label", choices=["rouge", "clinical"], default="clinical")
    arguments = parser.parse_args()
    settings, vocabulary, frame = wiring.resolve(load_settings()), Vocabulary(), Image.new("RGB", (32, 32))
    aligners = wiring.lazy_aligners(settings)

    tables = []
    for path in arguments.runs:
        table = []
        for _, row in read_run(path):
            decisions = []
            for stops_early in (False, True):
                own = settings.model_copy(
                    update={"samples": len(row.generated_answers), "early_stopping": stops_early}
                )
                models, request = (
                    Models(own, Replay(row.evidence), aligners),
                    Request(Policies.of(own).configured),
                )
                plan = understand(frame, row.question, request, models)
                decisions.append(answer(plan, request, models, Batch(plan.prompts)).decision)
            table.append(
                [not judge(row, vocabulary).right(arguments.label)]
                + [each.decision == "answer" for each in decisions]
                + [each.samples_drawn for each in decisions]
            )
        tables.append(np.array(table))
        report(str(path), tables[-1])
    return int(not report("All", np.concatenate(tables)))


if __name__ == "__main__":
    sys.exit(main())
