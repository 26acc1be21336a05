"""Trains `compact` on both gallbladder data sets in five folds, and records each fold's unseen operations.

    python benchmarks/folds.py DATA_FOLDER

Run it again to resume. It writes models/fold-N and runs/folds, where report/report.html has every figure by
type, true answer and operation. `benchmarks/grounding.py` prints the tables of docs/reference/results.md.
"""

import argparse
import hashlib
import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
import typer
from PIL.Image import Image
from torch import Tensor

from vqagate.cli import app
from vqagate.data.datasets import read_dataset
from vqagate.data.datasets.selection import groups
from vqagate.models.tuned.encoders import FrameEncoder

SETS = ("cholec-vqa", "endoscapes-vqa")
# The first three folds guided the design, and the last two did not.
VIDEOS = ("VID68", "VID70", "VID74", "VID73", "VID75")
RUNS = Path("runs/folds")
METHODS = "gate,answer-probability,token-entropy,cocoa,snne,qa-snne-entailment"


def remember_patches() -> None:
    """Each frame is encoded once for all folds. The product never puts them on disk, but these are public."""
    encode = FrameEncoder.patches

    def remembered(self: FrameEncoder, fitted: Sequence[Image], layers: Sequence[int] = ()) -> Tensor:
        name = f"{self.width} {list(layers)} {fitted[0].size}".encode() + b"".join(
            it.tobytes() for it in fitted
        )
        path = RUNS / "patches" / f"{hashlib.sha256(name).hexdigest()}.npy"
        if not path.is_file():
            path.parent.mkdir(parents=True, exist_ok=True)
            np.save(
                partial := path.with_suffix(".partial.npy"), encode(self, fitted, layers).half().cpu().numpy()
            )
            partial.replace(path)
        return torch.from_numpy(np.load(path)).to(self.model.device, self.model.dtype)

    FrameEncoder.patches = remembered


def vqagate(*arguments: object, backbone: Path | None = None) -> None:
    config = RUNS / f"{backbone.name if backbone else 'default'}.toml"
    config.write_text(f"backbone = {json.dumps(str(backbone))}\n" if backbone else "")
    typer.main.get_command(app)([*map(str, arguments), "--config", str(config)], standalone_mode=False)


def held_out(data: Path, fold: int) -> dict[str, list[str]]:
    operations = groups(read_dataset(data / SETS[1] / "qa.jsonl"))
    return {SETS[0]: [VIDEOS[fold]], SETS[1]: operations[fold :: len(VIDEOS)]}


def train_and_record(data: Path, fold: int) -> None:
    cases, backbone = held_out(data, fold), Path(f"models/fold-{fold}")
    boxes = [part for name in SETS for part in ("--boxes", data / name / "frames.jsonl")]
    unseen = ",".join(case for own in cases.values() for case in own)
    vqagate(
        "finetune", *(data / it / "qa.jsonl" for it in SETS), *boxes, "--hold-out", unseen, "--out", backbone
    )
    for name, own in cases.items():
        run = RUNS / f"fold-{fold}" / f"{name}.jsonl"
        vqagate(
            "generate", data / name / "qa.jsonl", "--cases", ",".join(own), "--out", run, backbone=backbone
        )


def report() -> None:
    for name in SETS:
        parts = [(RUNS / f"fold-{fold}" / f"{name}.jsonl").read_text() for fold in range(len(VIDEOS))]
        (RUNS / f"{name}.jsonl").write_text("".join(parts))
    if not (RUNS / "report/report.html").is_file():
        runs = [RUNS / f"{name}.jsonl" for name in SETS]
        vqagate("evaluate", *runs, "--label", "clinical", "--methods", METHODS, "--out", RUNS / "report")
    # Five backbones answered, so these certify none of them: they show what 40 unseen operations can certify.
    rows = map(json.loads, (RUNS / f"{SETS[1]}.jsonl").read_text().splitlines())
    (pooled := RUNS / "pooled.jsonl").write_text(
        "".join(json.dumps(it | {"configuration": None}) + "\n" for it in rows)
    )
    for risk in (0.05, 0.1, 0.15, 0.2):
        if not (out := RUNS / f"calibration-{risk}.json").is_file():
            vqagate("calibrate", pooled, "--max-risk", risk, "--methods", "selector", "--out", out)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="holds cholec-vqa and endoscapes-vqa")
    parser.add_argument("--folds", type=int, nargs="+", help="only train and record these")
    arguments = parser.parse_args()
    RUNS.mkdir(parents=True, exist_ok=True)
    remember_patches()
    for fold in arguments.folds or range(len(VIDEOS)):
        train_and_record(arguments.data, fold)
    if not arguments.folds:
        report()


if __name__ == "__main__":
    main()
