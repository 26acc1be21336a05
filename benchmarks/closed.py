"""How a general model's yes, no, side and count fare at each limit on their odds.

    python benchmarks/closed.py DATA_FOLDER design [--backbone NAME]
    python benchmarks/closed.py DATA_FOLDER report

Each half has 90 balanced questions on surgical frames, and the questions on half of the photographs. The
halves share no operation and no photograph. Choose a limit on `design` alone. Run it again to resume.
"""

import argparse
import json
import random
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import typer

from vqagate.cli import app
from vqagate.config import wiring
from vqagate.config.loading import load_settings
from vqagate.config.policies import Policies
from vqagate.core.policy import ODDS
from vqagate.data.runs.rows import read_run
from vqagate.gate import path
from vqagate.labels import Vocabulary, judge
from vqagate.signals.odds import ClosedOdds

RUNS = Path("runs/closed")
HALVES = ("design", "report")
LIMITS = (0.0, 0.8, 0.9, 0.93, 0.95, 0.97, 0.99)
_TOOLS = ("grasper", "hook", "bipolar", "clipper", "scissors", "irrigator")
_EACH = 15  # for each answer of each of three forms of question

Row = dict[str, Any]


def rows_of(file: Path, half: str) -> list[Row]:
    """Those of every other case."""
    rows = [json.loads(line) for line in file.read_text().splitlines()]
    rows = [{"case": row.get("video")} | row for row in rows]
    cases = sorted({row["case"] for row in rows})[HALVES.index(half) :: 2]
    return [
        row | {"image": str(file.parent.absolute() / row["image"])} for row in rows if row["case"] in cases
    ]


def surgical(data: Path, half: str) -> Iterator[Row]:
    frames, generator = rows_of(data / "cholec-vqa/frames.jsonl", half), random.Random(0)
    tools, sides = [], []
    for frame in frames:
        names, place = (
            [each["instrument"] for each in frame["tools"]],
            {it: frame[it] for it in ("image", "case")},
        )
        for name in _TOOLS:
            answer = "yes" if name in names else "no"
            tools.append(place | {"question": f"Is there a {name} in the image?", "reference": answer})
        for tool in (each for each in frame["tools"] if names.count(each["instrument"]) == 1):
            left, _, width, _ = tool.get("box_xywh") or (0.5, 0, 0, 0)
            if abs(left + width / 2 - 0.5) > 0.1:
                question = f"Is the {tool['instrument']} on the left or the right side of the image?"
                sides.append(
                    place | {"question": question, "reference": "left" if left + width / 2 < 0.5 else "right"}
                )
    anatomy = [
        {"image": row["image"], "case": row["case"], "question": row["question"], "reference": row["key"]}
        for row in rows_of(data / "endoscapes-vqa/qa.jsonl", half)
        if row["type"] in {"visible", "safety"}
    ]
    for form in (tools, anatomy, sides):
        for answer in sorted({row["reference"] for row in form}):
            yield from generator.sample([row for row in form if row["reference"] == answer], _EACH)


def record(rows: list[Row], name: str, backbone: str) -> Path:
    folder = RUNS / (backbone.rpartition("/")[2] or "default")
    folder.mkdir(parents=True, exist_ok=True)
    (dataset := folder / f"{name}-questions.jsonl").write_text("".join(json.dumps(it) + "\n" for it in rows))
    (config := folder / "settings.toml").write_text(f"backbone = {json.dumps(backbone)}\n")
    arguments = ["generate", dataset, "--out", run := folder / f"{name}.jsonl", "--config", config]
    typer.main.get_command(app)(list(map(str, arguments)), standalone_mode=False)
    return run


def print_table(run: Path) -> None:
    settings = wiring.resolve(load_settings(method="snne"))
    default, aligners, vocabulary = (
        Policies.of(settings).configured,
        wiring.lazy_aligners(settings),
        Vocabulary(),
    )
    policies = {"no mirror, no limit": replace(default, cross_checks=())}
    policies |= {
        f"limit {it}": replace(default, signals={**default.signals, ODDS: ClosedOdds(it)}) for it in LIMITS
    }
    rows = [
        (row.evidence, judge(row, vocabulary).right("clinical")) for _, row in read_run(run) if not row.error
    ]
    print(f"{run}: {len(rows)} rows, of which the model has {sum(right for _, right in rows)} right")
    for name, policy in policies.items():
        records = ((path.replay(evidence, [policy], aligners)[0], right) for evidence, right in rows)
        served = [
            right for made, right in records if not isinstance(made, Exception) and made.decision.answer
        ]
        print(f"  {name:20} served and right {sum(served):4}, served and wrong {served.count(False):3}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="holds cholec-vqa, endoscapes-vqa and photo-vqa")
    parser.add_argument("half", choices=HALVES)
    parser.add_argument("--backbone", default="")
    arguments = parser.parse_args()
    data, half = arguments.data, arguments.half
    for name, rows in (
        ("surgical", list(surgical(data, half))),
        ("photos", rows_of(data / "photo-vqa/qa.jsonl", half)),
    ):
        print_table(record(rows, f"{name}-{half}", arguments.backbone))


if __name__ == "__main__":
    main()
