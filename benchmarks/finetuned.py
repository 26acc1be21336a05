"""What fine-tuned backbones do on the cases that each held out: accuracy, use of the image, and range.

python benchmarks/finetuned.py DATA_FOLDER models/compact-VID*
"""

import argparse
import random
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from statistics import fmean

import numpy as np
from common import machine
from PIL import Image

from vqagate.config import wiring
from vqagate.config.settings import load_settings
from vqagate.core.backbone import BaseBackbone
from vqagate.data.datasets import Example, read_dataset
from vqagate.data.datasets.paraphrases import Paraphrases
from vqagate.data.datasets.selection import select
from vqagate.data.media import open_frame
from vqagate.models.tuned.manifest import read_manifest
from vqagate.training.accuracy import measure

Outcomes = dict[str, list[float]]


def blank_and_noise_frames() -> list[Image.Image]:
    generator, shape = np.random.default_rng(0), (360, 640, 3)
    flat = [np.full(shape, level) for level in (0, 8, 16, 128, 255)]
    grainy = [generator.normal(level, spread, shape) for level in (0, 128) for spread in (5, 20, 60, 200)]
    return [Image.fromarray(each.clip(0, 255).astype(np.uint8)) for each in flat + grainy]


def accuracies(backbone: BaseBackbone, rows: list[Example]) -> Outcomes:
    """Each figure is repeated once a row, so that pooling backbones weighs their rows alike."""
    located = [row for row in rows if row.type == "location"]
    images = random.Random(0).sample([row.image for row in located], len(located))
    shuffled = [replace(row, image=image) for row, image in zip(located, images, strict=True)]
    plain = measure(backbone, rows)
    outcomes = {"right": [plain.overall] * len(rows)}
    for kind, accuracy in plain.by_type.items():
        outcomes[f"  {kind}"] = [accuracy] * sum(row.type == kind for row in rows)
    outcomes["right, out of template"] = [measure(backbone, Paraphrases.read().reword(rows)).overall] * len(
        rows
    )
    outcomes["location, frames shuffled"] = [measure(backbone, shuffled).overall] * len(shuffled)
    return outcomes


def stops(backbone: BaseBackbone, rows: list[Example], radiology: list[Example]) -> Outcomes:
    frame, question = open_frame(rows[0].image), rows[0].question
    unrelated = Path(__file__).with_name("unrelated_questions.txt").read_text().splitlines()[1:]
    frames = {
        "held-out frames": map(open_frame, {row.image for row in rows}),
        "vqa-rad images": map(open_frame, {row.image for row in radiology}),
        "blank or noise frames": blank_and_noise_frames(),
    }
    questions = {
        "held-out questions": [row.question for row in rows],
        "their paraphrases": [row.question for row in Paraphrases.read().reword(rows)],
        "vqa-rad questions": [row.question for row in radiology],
        "other surgical questions": unrelated,
    }
    outcomes: Outcomes = {}
    for name, listed in frames.items():
        outcomes[f"stops {name}"] = ["frame" in backbone.unfamiliar(each, question) for each in listed]
    for name, texts in questions.items():
        stopped = {text: "question" in backbone.unfamiliar(frame, text) for text in set(texts)}
        outcomes[f"stops {name}"] = [stopped[text] for text in texts]
    return outcomes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="holds cholec-vqa and vqa-rad")
    parser.add_argument("backbones", type=Path, nargs="+")
    arguments = parser.parse_args()
    surgery = select(read_dataset(arguments.data / "cholec-vqa/qa.jsonl"), None)
    radiology = read_dataset(arguments.data / "vqa-rad/qa.jsonl")
    images = sorted({row.image for row in radiology})

    table: dict[str, dict[str, list[float]]] = defaultdict(dict)
    for number, folder in enumerate(arguments.backbones):
        held_out = read_manifest(folder).cases.held_out
        settings = load_settings().model_copy(update={"backbone": str(folder), "frame_cache_mb": 1024})
        backbone = wiring.build_backbone(settings)
        rows = [row for row in surgery if row.case in held_out]
        # The backbones share the radiology rows out, so that each is asked once.
        share = set(images[number :: len(arguments.backbones)])
        own = [row for row in radiology if row.image in share]
        for name, values in (accuracies(backbone, rows) | stops(backbone, rows, own)).items():
            table[name][" ".join(held_out)] = values

    print(f"{machine()}\n\n{'':32}" + "".join(f"{name:>8}" for name in [*table["right"], "all", "of"]))
    for name, by_case in table.items():
        pooled = [value for values in by_case.values() for value in values]
        print(
            f"{name:32}"
            + "".join(f"{fmean(v):8.3f}" for v in [*by_case.values(), pooled])
            + f"{len(pooled):8}"
        )


if __name__ == "__main__":
    main()
