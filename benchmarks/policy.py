"""What the guarded policy adds to a request, beside the paper's policy in one run.

    python benchmarks/policy.py DATASET.jsonl [--rows 20]

Both policies decide on the same evidence, from the decoded frame on. Every cache is off.
"""

import argparse
import random
import sys
import time
from functools import partial
from pathlib import Path
from statistics import fmean

from common import machine, seconds, verdict

from vqagate.config.loading import load_settings
from vqagate.config.setup import Setup
from vqagate.data.datasets import read_dataset
from vqagate.data.media import open_frame
from vqagate.data.media.drawn import drawn_frame
from vqagate.evaluation.recording import Recorder
from vqagate.gate.path import replay

TARGET = 0.25


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("--rows", type=int, default=20)
    arguments = parser.parse_args()
    setup = Setup.load(load_settings(frame_cache_mb=0, aligner_cache_entries=0))

    recorder = Recorder(setup.models, setup.policy.signals, setup.policy.needs)
    replay(recorder.evidence(drawn_frame(), "Where is it?", 0), [setup.policy], setup.models.aligners)
    drawing, paper, guarded = [], [], []
    for seed, row in enumerate(random.Random(0).sample(read_dataset(arguments.dataset), arguments.rows)):
        frame, started = open_frame(row.image), time.perf_counter()
        evidence = recorder.evidence(frame, row.question, seed)
        drawing.append(time.perf_counter() - started)
        for times, name in ((paper, "paper"), (guarded, "guarded")):
            times.append(
                seconds(partial(replay, evidence, [setup.policies.for_texts(name)], setup.models.aligners))
            )

    without, with_guard = (fmean(drawing) + fmean(times) for times in (paper, guarded))
    added = with_guard / without - 1
    print(f"{setup.settings.backbone}, {setup.backbone.precision}; {machine()}; {len(paper)} rows")
    print(f"A request takes {without:.3f} s under paper and {with_guard:.3f} s under guarded, on average.")
    print(f"The guard adds {added:.0%} (target {TARGET:.0%}: {verdict(added <= TARGET)}).")
    return int(added > TARGET)


if __name__ == "__main__":
    sys.exit(main())
