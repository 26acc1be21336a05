"""A first pass over a run, before models load: it checks every row, and finds what can score them."""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from vqagate.core.configuration import Configuration
from vqagate.core.decision import Answerer
from vqagate.core.errors import DataError
from vqagate.core.evidence import PERTURBED
from vqagate.core.generation import REGIONS, SELECTOR, TOKENS
from vqagate.data.runs.rows import RunRow, read_run

_LACKS = {
    "samples": "It needs at least 2 samples, and no row of this run has that many.",
    PERTURBED: "It needs answers to blurred frames and reworded questions, and this run has none. "
    "Record them with `generate --vl-uncertainty`.",
    TOKENS: "It needs the odds of the answer's tokens, and the backbone of this run gave none.",
    REGIONS: "It needs regions, which a `compact` backbone gives if it was trained with boxes.",
    SELECTOR: "It needs the selector that `finetune` ships with a backbone, and this run's had none.",
}
_DOUBTS = {
    "unsure": 'marked "cannot tell"',
    "disputed": "disputed",
    "skipped": "skipped",
    "waiting": "still waiting in the queue",
}


@dataclass
class RunSummary:
    path: Path
    rows: int = 0
    configurations: list[Configuration | None] = field(default_factory=list)  # the distinct ones
    answerers: list[Answerer | None] = field(default_factory=list)  # of each of those
    holds: set[str] = field(default_factory=set)  # the needs that some row meets
    always_holds: frozenset[str] = frozenset()  # those that every row with an answer meets
    seen_in_training: Counter[str | None] = field(default_factory=Counter)  # rows, by case
    rows_without_case: int = 0
    has_frames: bool = False
    has_types: bool = False
    reviewed_share: float = 1.0  # of the decisions that an exported run was taken from
    doubts: Counter[str] = field(default_factory=Counter)

    @property
    def doubt_warning(self) -> str | None:
        if not self.doubts:
            return None
        causes = ", ".join(
            f"{self.doubts[name]} {words}" for name, words in _DOUBTS.items() if self.doubts[name]
        )
        return f"Rows without a clear verdict count as wrong: {causes}."

    def lacks(self, needs: Collection[str]) -> str | None:
        """Why a signal with those needs cannot read this run."""
        if (need := min(set(needs) - self.holds, default=None)) is None:
            return None
        cure = "Run `generate` with its signal in VQAGATE_SIGNALS, and look for evidence_failed in the log."
        return _LACKS.get(need, f"It needs {need}, and no row has that. {cure}")

    def require_observers(self, versions: Mapping[str, str]) -> None:
        for recorded in (each.get("signals") for each in self.configurations if each):
            for name, version in recorded.items() if isinstance(recorded, dict) else ():
                if versions.get(name, version) != version:
                    raise DataError(f"Another version of {name} recorded {self.path}. Run `generate` anew.")


def summarize_run(path: Path, rows: Iterable[RunRow] | None = None) -> RunSummary:
    """Of all its rows, unless only some are given."""
    run = RunSummary(path)
    for row in (row for _, row in read_run(path)) if rows is None else rows:
        if row.seen_in_training:
            run.seen_in_training[row.case] += 1
        run.rows += 1
        run.rows_without_case += row.case is None
        run.has_frames |= row.image_path is not None or row.frame_sha256 is not None or row.time is not None
        run.reviewed_share = min(run.reviewed_share, row.reviewed_share or 1.0)
        run.doubts.update([row.review_doubt] if row.review_doubt else [])
        run.has_types |= row.type is not None
        holds = row.evidence.holds - (set() if len(row.generated_answers) >= 2 else {"samples"})
        run.holds |= holds
        if not row.error:
            run.always_holds = (run.always_holds or holds) & holds
        if row.configuration not in run.configurations:
            run.configurations.append(row.configuration)
            run.answerers.append(row.answered_by)
    if not run.rows:
        raise DataError(f"{path} holds no rows.")
    return run


def review_warning(reviewed_share: float) -> str | None:
    if reviewed_share == 1:
        return None
    return (
        f"Only {math.floor(100 * reviewed_share)}% of this configuration's decisions were reviewed. "
        "The queue favours answers of low risk, and reviewers may have picked others, so the figures are "
        "counts of this sample, and not the day's rates."
    )
