"""What each further signal adds to a request, with the backbone of the settings.

    python benchmarks/signal_costs.py DATASET.jsonl [--rows 6]

The frame is already encoded, and the variants take turns on the same samples.
"""

import argparse
from collections import defaultdict
from functools import partial
from pathlib import Path
from statistics import median

from common import machine, seconds

from vqagate.config.loading import load_settings
from vqagate.config.setup import Setup
from vqagate.core.deadline import Deadline
from vqagate.core.generation import PREMISES
from vqagate.core.signal import Readings
from vqagate.data.datasets import read_dataset
from vqagate.data.datasets.selection import select
from vqagate.data.media import open_frame
from vqagate.evaluation.recording import Recorder
from vqagate.signals import SEEING


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("--rows", type=int, default=6)
    arguments, taken = parser.parse_args(), defaultdict(list)
    rows = select([it for it in read_dataset(arguments.dataset) if it.type == "location"], arguments.rows)
    setup = Setup.load(load_settings())
    recorder_for = partial(Recorder, setup.models, setup.policy.signals)
    plain = setup.policy.needs - {PREMISES}
    for row in rows:
        asked = open_frame(row.image), row.question, 0
        evidence = recorder_for(setup.policy.needs).evidence(*asked)
        taken["the answer and its samples"].append(
            base := seconds(partial(recorder_for(plain).evidence, *asked))
        )
        for name in ("premise", "p-true", "contrast"):
            recorder = recorder_for(plain | setup.policies.needs_of([name]))
            taken[f"asking for {name}"].append(seconds(partial(recorder.evidence, *asked)) - base)
        readings = Readings(setup.policy.signals, evidence.read_with(setup.models.aligners, Deadline()))
        for name in [*filter(readings.is_available, SEEING), "snne", "qa-snne-entailment", "disagreement"]:
            taken[f"reading {name}"].append(seconds(partial(readings.__getitem__, name)))
    print(machine())
    for name, each in taken.items():
        print(f"{name:32}{1000 * median(each):9.1f} ms")


if __name__ == "__main__":
    main()
