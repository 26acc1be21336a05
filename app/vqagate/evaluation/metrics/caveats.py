"""What a reader must know before trusting a run's figures."""

from collections.abc import Iterator, Sequence

from vqagate.data.runs.summary import RunSummary
from vqagate.evaluation.metrics.summary import Figures
from vqagate.evaluation.row_result import RowResult
from vqagate.labels import Label

# Below these, a percentile bootstrap's intervals miss the truth clearly more often than they say.
_ENOUGH_CASES = 20
_ENOUGH_OF_A_CLASS = 10
_CASES_NAMED = 10


def training_rows_left_out(summary: RunSummary) -> int:
    """They would flatter the other rows' figures. A run of nothing else measures the fit to its training."""
    seen = summary.seen_in_training.total()
    return seen if seen < summary.rows else 0


def training_warning(summary: RunSummary) -> str | None:
    if not (seen := summary.seen_in_training):
        return None
    named = ", ".join(sorted(filter(None, seen))[:_CASES_NAMED])
    outcome = (
        "the figures leave them out" if training_rows_left_out(summary) else "these figures are too good"
    )
    return (
        f"Warning: {seen.total()} of {summary.rows} rows come from cases that the backbone was trained or "
        f"validated on{f' ({named})' if named else ''}, so {outcome}."
    )


def few_cases_warning(cases: int) -> str | None:
    if cases == 1:
        return "All rows come from one case, so no interval can be given."
    if cases < _ENOUGH_CASES:
        return f"The intervals resample only {cases} cases, and with so few they come out too narrow."
    return None


def caveats(summary: RunSummary, rows: Sequence[RowResult], figures: Figures, label: Label) -> Iterator[str]:
    total, wrong, cases = figures["rows"], figures["wrong_rows"], figures["cases"]
    yield from filter(None, [training_warning(summary)])
    if (referenced := figures["utility_rows"]) < total:
        given = f"of the {referenced} rows without a mark" if referenced else "not given"
        yield f"BLEU, ROUGE-L and METEOR are {given}, because not every marked row has a reference."
    if unknown := total - figures["commonest_answer"]["rows"]:
        yield (
            f"No correction was given for {unknown} of the wrong answers. Balanced accuracy is not given "
            f"where they count. The commonest answer is judged on the other {total - unknown} rows, of which "
            f"the model gets {wrong - unknown} wrong."
        )
    if failed := figures["failed_rows"]:
        yield f"{failed} of {total} rows failed. They count as wrong and withheld, and AUROC leaves them out."
    for note in dict.fromkeys(method["note"] for method in figures["methods"].values() if method["note"]):
        methods = [name for name, method in figures["methods"].items() if method["note"] == note]
        yield f"{', '.join(methods)}: {note}"
    for name, method in figures["methods"].items():
        for failure, count in method.get("failures", {}).items():
            yield f"{name}: on {count} of {total} rows, {failure}. Those rows abstain."
        if failed < (unscored := method.get("unscored_rows", 0)) < total:
            yield f"{name} could not score {unscored} rows. They abstain, and rank as the least certain."
    if 0 < (rarer := min(wrong, total - wrong)) < _ENOUGH_OF_A_CLASS:
        kind = "wrong" if rarer == wrong else "right"
        yield f"Only {rarer} of {total} answers are {kind}, so AUROC and its interval rest on very little."
    if warning := few_cases_warning(cases):
        yield warning
    if unnamed := sum(row.case is None for row in rows):
        yield f"{unnamed} rows name no case, so their frames, or else the rows, are resampled as independent."
    if len(figures["by_answered_by"]) > 1:
        yield "The totals mix two models, whose scores do not compare. Read each one's own AUROC."
    if len(summary.configurations) > len(set(summary.answerers)):
        yield f"The rows were recorded under {len(summary.configurations)} different configurations."
    missed = sum(row.right and not row.reviewed and not row.right_by["clinical"] for row in rows)
    if label == "rouge" and missed:
        yield f"The ROUGE-L label accepts {missed} answers that --label clinical rejects."
