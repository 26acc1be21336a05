"""The shared-prefix sampler beside transformers' `generate`, in one run.

    python benchmarks/sampler.py DATASET.jsonl [--rows 6]

Every way uses the same loaded model, precision, prompt, sampling and token limit. Each starts from a
decoded frame and ends with texts. The frame cache is off, so the sampler encodes every frame anew.
"""

import argparse
import json
import random
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

from common import machine, seconds, verdict
from PIL.Image import Image
from ungated import Generate

from vqagate.config import wiring
from vqagate.config.loading import load_settings
from vqagate.config.settings import Settings
from vqagate.data.media import open_frame

UNGATED, OURS, TWO_CALLS, MANY_CALLS = (
    "one ungated answer",
    "shared-prefix sampler",
    "two calls",
    "a call each",
)
TARGETS = {MANY_CALLS: 10.0, TWO_CALLS: 2.5}


def ways_to_sample(settings: Settings) -> dict[str, Callable[[Image, str], object]]:
    generate = Generate(settings, packs=True)
    backbone = generate.backbone
    print(f"{settings.backbone}, {backbone.precision} on {backbone.model.device}; {machine()}")
    served = partial(generate, temperature=settings.answer_temperature)
    sampled = partial(generate, temperature=settings.temperature)
    return {
        UNGATED: served,
        OURS: partial(backbone.answer, sampling=settings.sampling),
        TWO_CALLS: lambda *row: served(*row) + sampled(*row, count=settings.samples),
        MANY_CALLS: lambda *row: [served(*row), *(sampled(*row) for _ in range(settings.samples))],
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("dataset", type=Path, help="JSONL with `image` and `question`")
    parser.add_argument("--rows", type=int, default=6)
    arguments = parser.parse_args()

    listed = [json.loads(line) for line in arguments.dataset.read_text().splitlines()]
    warm_up, *rows = [
        (open_frame(arguments.dataset.parent / row["image"]), row["question"])
        for row in random.Random(0).sample(listed, arguments.rows + 1)
    ]
    settings = wiring.resolve(load_settings())
    ways = ways_to_sample(settings)
    for name in (UNGATED, OURS, TWO_CALLS):
        ways[name](*warm_up)

    # The ways take turns on each row, so that a slow spell of the machine falls on all of them.
    times: dict[str, list[float]] = {name: [] for name in ways}
    for row in rows:
        for name, way in ways.items():
            times[name].append(seconds(partial(way, *row)))

    print(f"{len(rows)} rows, 1 + {settings.samples} answers, up to {settings.max_new_tokens} tokens\n")
    print(f"{'seconds a row':24}{'mean':>8}{'least':>8}{'most':>8}")
    for name, taken in times.items():
        print(f"{name:24}{sum(taken) / len(taken):8.2f}{min(taken):8.2f}{max(taken):8.2f}")
    print(f"\nThe sampler costs {sum(times[OURS]) / sum(times[UNGATED]):.2f}x one ungated answer.")
    ratios = {name: sum(times[name]) / sum(times[OURS]) for name in TARGETS}
    for name, target in TARGETS.items():
        met = verdict(ratios[name] >= target)
        print(f"It is {ratios[name]:.1f}x faster than {name} (target {target}x: {met}).")
    return int(any(ratios[name] < target for name, target in TARGETS.items()))


if __name__ == "__main__":
    sys.exit(main())
