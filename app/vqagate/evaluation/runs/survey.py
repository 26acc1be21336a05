"""A first pass over a run, before models load: it checks every row, and finds what can score them."""

import math
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from vqagate.configuration import Configuration
from vqagate.errors import DataError
from vqagate.evaluation.runs.rows import read_run
from vqagate.gate.methods import Method


@dataclass(frozen=True)
class Survey:
    path: Path
    rows: int
    configurations: list[Configuration | None]  # the distinct ones; None for rows that record none
    has_samples: bool
    has_perturbed_answers: bool
    seen_in_training: Counter[str | None]  # rows, by case
    rows_without_case: int
    has_frames: bool
    has_types: bool
    reviewed_share: float  # of the decisions that an exported run was taken from

    def lacks(self, method: Method) -> str | None:
        """Why the method cannot score this run."""
        if method.perturbs and not self.has_perturbed_answers:
            return (
                "It needs answers to blurred frames and reworded questions, and this run has none. "
                "Record them with `generate --vl-uncertainty`."
            )
        if not method.perturbs and not self.has_samples:
            return "It needs at least 2 samples, and no row of this run has that many."
        return None


def survey_run(path: Path) -> Survey:
    rows, has_samples, has_perturbed_answers = 0, False, False
    caseless, has_frames, has_types = 0, False, False
    configurations: list[Configuration | None] = []
    seen: Counter[str | None] = Counter()
    reviewed_share = 1.0
    for _, row in read_run(path):
        if row.seen_in_training:
            seen[row.case] += 1
        rows += 1
        caseless += row.case is None
        has_frames |= row.image_path is not None or row.frame_sha256 is not None
        reviewed_share = min(reviewed_share, row.reviewed_share or 1.0)
        has_types |= row.type is not None
        has_samples |= len(row.generated_answers) >= 2
        has_perturbed_answers |= bool(row.perturbed_answers)
        if row.configuration not in configurations:
            configurations.append(row.configuration)
    if not rows:
        raise DataError(f"{path} holds no rows.")
    return Survey(
        path,
        rows,
        configurations,
        has_samples,
        has_perturbed_answers,
        seen,
        caseless,
        has_frames,
        has_types,
        reviewed_share,
    )


def review_warning(reviewed_share: float) -> str | None:
    if reviewed_share == 1:
        return None
    return (
        f"Only {math.floor(100 * reviewed_share)}% of this configuration's decisions were reviewed. "
        "The figures hold only if those were chosen at random, and not by what the model or the gate said."
    )
