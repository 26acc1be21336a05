"""Trains `compact` on the four gallbladder data sets, and records its answers on other operations.

    python benchmarks/folds.py DATA_FOLDER [--folds 3 4] [--anatomy-only]

Run it again to resume. It writes models/fold-N and runs/folds/fold-N, where report/report.html has every
figure by type, true answer and operation. `grounding.py` and `refusals.py` print those of the manual.
"""

import argparse
import json
from collections import Counter
from collections.abc import Collection
from pathlib import Path

import typer

from vqagate.cli import app
from vqagate.data.datasets import Split, read_dataset
from vqagate.data.datasets.selection import groups

CHOLEC, ENDOSCAPES, SAGES, CHOLEC80 = "cholec-vqa", "endoscapes-vqa", "sages-cvs-vqa", "cholec80-boxes"
VIDEOS = ("VID68", "VID70", "VID74", "VID73", "VID75")
# The others guided the design.
UNTOUCHED = (3, 4)
RUNS = Path("runs/folds")


def dataset(data: Path, name: str) -> Path:
    return data / name if name == CHOLEC80 else data / name / "qa.jsonl"


def held_out(data: Path, fold: int) -> dict[str, list[str]]:
    """Each data set's cases. Those of sages-cvs-vqa are whole sites, of which the last folds get many."""
    rows = {name: read_dataset(dataset(data, name), Split.ALL) for name in (ENDOSCAPES, SAGES, CHOLEC80)}
    by_size = [site for site, _ in Counter(each.site for each in rows[SAGES]).most_common()]
    sites = [*([each] for each in sorted(by_size[:3])), by_size[3::2], by_size[4::2]][fold]
    return {
        CHOLEC: [VIDEOS[fold]],
        ENDOSCAPES: groups(rows[ENDOSCAPES])[fold :: len(VIDEOS)],
        SAGES: groups([each for each in rows[SAGES] if each.site in sites]),
        CHOLEC80: groups(rows[CHOLEC80])[fold :: len(VIDEOS)],
    }


def vqagate(*arguments: object, backbone: Path | None = None) -> None:
    config = RUNS / f"{backbone.name if backbone else 'default'}.toml"
    config.write_text(f"backbone = {json.dumps(str(backbone))}\n" if backbone else "")
    typer.main.get_command(app)([*map(str, arguments), "--config", str(config)], standalone_mode=False)


def train_and_record(data: Path, fold: int, sets: Collection[str], *flags: object) -> None:
    cases = {name: own for name, own in held_out(data, fold).items() if name in sets}
    backbone, folder = Path(f"models/fold-{fold}"), RUNS / f"fold-{fold}"
    boxed = [name for name in (CHOLEC, ENDOSCAPES) if name in sets]
    boxes = [part for name in boxed for part in ("--boxes", data / name / "frames.jsonl")]
    unseen = ",".join(case for own in cases.values() for case in own)
    datasets = [dataset(data, name) for name in cases]
    vqagate("finetune", *datasets, *boxes, *flags, "--hold-out", unseen, "--out", backbone)
    runs = {name: folder / f"{name}.jsonl" for name in (CHOLEC, ENDOSCAPES, SAGES) if name in sets}
    for name, run in runs.items():
        vqagate(
            "generate", dataset(data, name), "--cases", ",".join(cases[name]), "--out", run, backbone=backbone
        )
    if not (folder / "report/report.html").is_file():
        vqagate("evaluate", *runs.values(), "--methods", "gate", "--out", folder / "report")


def arguments_of(description: str | None, trains: bool = False) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="holds the data sets that docs/reference/results.md names")
    parser.add_argument("--folds", type=int, nargs="+", default=UNTOUCHED, choices=range(len(VIDEOS)))
    if trains:
        quick = f"train on {ENDOSCAPES} alone and tune one block, which is quick"
        parser.add_argument("--anatomy-only", action="store_true", help=quick)
    return parser.parse_args()


def main() -> None:
    arguments = arguments_of(__doc__, trains=True)
    RUNS.mkdir(parents=True, exist_ok=True)
    for fold in arguments.folds:
        if arguments.anatomy_only:
            train_and_record(arguments.data, fold, [ENDOSCAPES], "--tuned-blocks", 1)
        else:
            train_and_record(arguments.data, fold, [CHOLEC, ENDOSCAPES, SAGES, CHOLEC80])


if __name__ == "__main__":
    main()
