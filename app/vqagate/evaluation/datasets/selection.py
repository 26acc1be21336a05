"""Which rows a limited run takes, and in what order it asks them."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from vqagate.evaluation.datasets.example import Example


def stable_number(*parts: object) -> int:
    """A 56-bit number that looks random, and is the same on every machine and in every release."""
    return int.from_bytes(hashlib.sha256(":".join(map(str, parts)).encode()).digest()[:7])


def select(examples: Sequence[Example], limit: int | None) -> list[Example]:
    """Takes from each case in turn, so a higher limit only adds rows. One frame's questions are adjacent."""
    taken: Counter[object] = Counter()
    turns = []
    for example in sorted(examples, key=lambda example: stable_number("select", example.number)):
        case = example.case or example.image
        turns.append((taken[case], example))
        taken[case] += 1
    chosen = [example for _, example in sorted(turns, key=lambda turn: turn[0])[:limit]]
    by_frame: dict[Path, list[Example]] = {}
    for example in sorted(chosen, key=lambda example: example.number):
        by_frame.setdefault(example.image, []).append(example)
    return [example for questions in by_frame.values() for example in questions]
