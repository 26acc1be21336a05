"""The figures of the five folds that `benchmarks/folds.py` made, each beside the commonest answer's.

python benchmarks/grounding.py DATA_FOLDER
"""

import argparse
import csv
import json
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import fmean

import numpy as np
from folds import RUNS, SETS, VIDEOS, held_out
from sklearn.metrics import roc_auc_score

Row = dict[str, str]
_SCORES = ("gate", "answer-probability", "token-entropy", "cocoa", "snne", "qa-snne-entailment")


def is_right(row: Row) -> bool:
    return row["right"] == "1"


def is_served(row: Row) -> bool:
    return row["gate_decision"] == "answer"


def with_the_commonest_answer(rows: list[Row]) -> None:
    answers = defaultdict(Counter)
    for row in rows:
        answers[row["question"]][row["key"]] += 1
    for row in rows:
        row["commonest"] = answers[row["question"]].most_common(1)[0][0]


def balanced(rows: Sequence[Row], right: Callable[[Row], bool]) -> float:
    parts = defaultdict(list)
    for row in rows:
        parts[row["question"], row["key"]].append(right(row))
    return fmean(map(fmean, parts.values()))


def coverage_at(scores: np.ndarray, wrong: np.ndarray, error: float) -> float:
    return max(
        (np.mean(scores <= it) for it in np.unique(scores) if wrong[scores <= it].mean() <= error), default=0
    )


def describe(title: str, rows: Sequence[Row]) -> None:
    served, stated = list(filter(is_served, rows)), [row for row in rows if row["probability_correct"]]
    chances, rights = (
        np.array([float(it["probability_correct"]) for it in stated]),
        np.array(list(map(is_right, stated))),
    )
    gaps = np.bincount((10 * chances).astype(int).clip(max=9), chances - rights)
    figures = {
        "right": fmean(map(is_right, rows)),
        "commonest": fmean(row["key"] == row["commonest"] for row in rows),
        "served": len(served) / len(rows),
        "wrong among them": fmean([not is_right(row) for row in served] or [np.nan]),
        "served and right": sum(map(is_right, served)) / len(rows),
        "AUROC": roc_auc_score(rights, chances) if len(set(rights)) > 1 else np.nan,
        "calibration error": np.abs(gaps).sum() / len(stated),
    }
    print(f"{title:44}{len(rows):6} rows  " + "  ".join(f"{name} {it:.3f}" for name, it in figures.items()))


def compare_signals(title: str, rows: Sequence[Row]) -> None:
    wrong = np.array([not is_right(row) for row in rows])
    for name in _SCORES:
        scores = np.array([float(row[f"{name}_score"] or 1e9) for row in rows]).round(9)
        at = "  ".join(f"at {error:.0%} {coverage_at(scores, wrong, error):.3f}" for error in (0.05, 0.1))
        print(f"{title:16}{name:22}AUROC {roc_auc_score(wrong, scores):.3f}  coverage {at}")


def regions(data: Path, name: str, rows: Sequence[Row]) -> None:
    frames = map(json.loads, (data / name / "frames.jsonl").read_text().splitlines())
    truth = {frame["image"]: frame["tools"] for frame in frames}
    recorded = list(map(json.loads, (RUNS / f"{name}.jsonl").read_text().splitlines()))
    inside, overlaps = [], []
    for row in (
        it for it in rows if it["type"] == "location" and is_served(it) and "located" in it["answer"]
    ):
        first = recorded[int(row["line"]) - 1]["sight"]["regions"][0]
        tools = truth["/".join(Path(row["image"]).parts[-3:])]
        boxes = np.array([each["box_xywh"] for each in tools if each["instrument"] == first["label"]])
        corner, size = np.array(first["box_xywh"]).reshape(2, 2)
        inside.append(
            (np.abs(corner + size / 2 - boxes[:, :2] - boxes[:, 2:] / 2) <= boxes[:, 2:] / 2).all(1).any()
        )
        shared = (
            np.minimum(corner + size, boxes[:, :2] + boxes[:, 2:]) - np.maximum(corner, boxes[:, :2])
        ).clip(0)
        overlaps.append((shared.prod(1) / (size.prod() + boxes[:, 2:].prod(1) - shared.prod(1))).max())
    print(
        f"{name}: of {len(inside)} served places, {fmean(inside):.3f} centre on the thing; "
        f"mean IoU {fmean(overlaps):.2f}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="holds cholec-vqa and endoscapes-vqa")
    data = parser.parse_args().data
    with (RUNS / "report/rows.csv").open(encoding="utf-8-sig", newline="") as file:
        every = list(csv.DictReader(file))
    with_the_commonest_answer(every)
    untouched = {case for fold in (3, 4) for own in held_out(data, fold).values() for case in own}
    for title, rows in (
        ("All folds", every),
        ("Folds that guided no choice", [it for it in every if it["case"] in untouched]),
    ):
        if not rows:
            continue
        cholec, endoscapes = ([row for row in rows if row["run"] == name] for name in SETS)
        print(f"\n{title}")
        describe("Both data sets", rows)
        for name, own in zip(SETS, (cholec, endoscapes), strict=True):
            describe(name, own)
            for kind in sorted({row["type"] for row in own}):
                describe(f"  {kind}", [row for row in own if row["type"] == kind])
        for video in (each for each in VIDEOS if any(row["case"] == each for row in cholec)):
            describe(video, [row for row in cholec if row["case"] == video])
        describe(
            "endoscapes-vqa and instruments' places",
            endoscapes + [it for it in cholec if it["type"] == "location"],
        )
        describe(
            "Anatomy: a place or yes",
            [
                it
                for it in endoscapes
                if it["type"] == "location" or (it["type"], it["key"]) == ("visible", "yes")
            ],
        )
        safety = [row for row in endoscapes if row["type"] == "safety"]
        describe("Critical view: yes", [row for row in safety if row["key"] == "yes"])
        yeses = [is_right(row) for row in safety if is_served(row) and row["answer"] == "yes"]
        print(
            f"Critical view: balanced accuracy {balanced(safety, is_right):.3f}; "
            f"{len(yeses)} yeses served, {sum(yeses)} right"
        )
        for name, own in zip(SETS, (cholec, endoscapes), strict=True):
            regions(data, name, own)
            compare_signals(name, own)


if __name__ == "__main__":
    main()
