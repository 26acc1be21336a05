"""From runs to their results: the work of `evaluate`, apart from writing the report."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from importlib.metadata import version
from itertools import combinations, groupby
from pathlib import Path
from typing import get_args

from vqagate.core.errors import DataError
from vqagate.core.notice import NOTICE
from vqagate.data.runs.rows import read_run
from vqagate.data.runs.summary import RunSummary
from vqagate.evaluation.assessment import Assessor
from vqagate.evaluation.measures import Measure, ServiceRule
from vqagate.evaluation.metrics.beta_sweep import beta_sweep
from vqagate.evaluation.metrics.blind import blind_guesses, kind_of_answer, true_answer
from vqagate.evaluation.metrics.bootstrap import CONFIDENCE, RESAMPLES
from vqagate.evaluation.metrics.caveats import caveats, training_rows_left_out
from vqagate.evaluation.metrics.comparison import compare
from vqagate.evaluation.metrics.reliability import reliability
from vqagate.evaluation.metrics.summary import Figures, summarize, type_of
from vqagate.evaluation.pairing import frame_digests, pair_rows
from vqagate.evaluation.row_result import RowResult
from vqagate.labels import Label
from vqagate.signals.methods import Weighting

METRICS_VERSION = 1
_MOST_CASES, _MOST_ANSWERS = 200, 8  # that are listed one by one

Watch = Callable[[Iterable[RowResult], str, int], Iterator[RowResult]]


@dataclass(frozen=True)
class RunResult:
    name: str
    summary: RunSummary
    methods: list[Measure]  # those that could score it
    rows: list[RowResult]
    unjudged: list[RowResult]  # drawn for review, and left without a clear verdict
    figures: Figures


@dataclass(frozen=True)
class Study:
    runs: list[RunResult]
    methods: Sequence[Measure]
    service: ServiceRule
    setup: Figures
    comparisons: list[Figures]  # of each run with each earlier one

    @property
    def figures(self) -> Figures:
        """The first run's figures stand at the top level too, so one reader serves one run or several."""
        runs = [run.figures for run in self.runs]
        return {**self.setup, **runs[0], "runs": runs, "comparisons": self.comparisons}

    def leading(self, run: RunResult) -> Measure | None:
        """The service's own method, or else the first that could score the run."""
        return min(run.methods, key=lambda method: method.name != self.service.method, default=None)


def run_study(
    summaries: Sequence[RunSummary],
    methods: Sequence[Measure],
    service: ServiceRule,
    assessor: Assessor,
    aligner_models: dict[str, str],
    weighting: Weighting,
    watch: Watch,
) -> Study:
    names = _distinct_names([summary.path for summary in summaries])
    setup = {
        "version": METRICS_VERSION,
        "vqagate": version("vqagate"),
        "notice": NOTICE,
        "label": assessor.label,
        "service_method": service.method,
        "aligners": aligner_models,
        "qa_snne": {name.rstrip("_"): value for name, value in asdict(weighting).items()},
        "thresholds": {method.name: method.threshold for method in methods},
        "meteor_stages": assessor.meteor.stages,
        "bootstrap": {"resamples": RESAMPLES, "confidence": CONFIDENCE, "unit": "case"},
    }
    runs = [_assessed(*run, methods, assessor, watch) for run in zip(names, summaries, strict=True)]
    return Study(runs, methods, service, setup, list(_comparisons(runs)))


def _assessed(
    name: str, summary: RunSummary, wanted: Sequence[Measure], assessor: Assessor, watch: Watch
) -> RunResult:
    methods = [method for method in wanted if not summary.lacks(method.needs)]
    left_out = training_rows_left_out(summary)
    rows = ((place, row) for place, row in read_run(summary.path) if not (left_out and row.seen_in_training))
    results = (assessor.assess(place, row, methods) for place, row in rows if row.review_doubt != "waiting")
    judged: list[RowResult] = []
    unjudged: list[RowResult] = []
    for row in watch(results, f"Scoring {name}", summary.rows - left_out - summary.doubts["waiting"]):
        (unjudged if row.doubt else judged).append(row)
    if not judged:
        raise DataError(f"No row of {summary.path} is marked right or wrong.")
    if not all(row.reference for row in judged):
        # Reviewers correct the wrong answers, so a mean over their corrections would be of those alone.
        judged = [replace(row, measures_utility=not row.reviewed) for row in judged]
    run = RunResult(name, summary, methods, judged, unjudged, {})
    return replace(run, figures=_figures(run, wanted, assessor.label, assessor.betas))


def _figures(run: RunResult, wanted: Sequence[Measure], label: Label, betas: Sequence[float]) -> Figures:
    rows, summary, names = run.rows, run.summary, [method.name for method in run.methods]
    guesses = blind_guesses(rows)
    figures = {"run": run.name, **summarize(rows, names, guesses), "probability_correct": reliability(rows)}
    figures["unjudged"] = dict(Counter(row.doubt for row in run.unjudged))
    figures["training_rows_left_out"] = training_rows_left_out(summary)
    figures["reviewed_share"] = summary.reviewed_share
    figures["methods"] = {
        method.name: figures["methods"].get(method.name)
        or {"auroc": None, "note": f"Not run. {summary.lacks(method.needs)}"}
        for method in wanted
    }
    figures["beta_sweep"] = {name: sweep for name in names if (sweep := beta_sweep(rows, name, betas))}
    labelled = [row.right_by for row in rows if row.measures_utility]
    figures["error_rate_by_label"] = {
        each: sum(not right_by[each] for right_by in labelled) / len(labelled) if labelled else None
        for each in get_args(Label)
    }
    by_type = _split(rows, type_of) if any(row.type for row in rows) else {}
    distinct = Counter(kind for kind, _ in {(type_of(row), true_answer(row)) for row in rows})
    naming = {
        kind: true_answer if count <= _MOST_ANSWERS else kind_of_answer for kind, count in distinct.items()
    }
    by_answer = _split(rows, lambda row: f"{type_of(row)}: {naming[type_of(row)](row)}")
    by_case = _split([row for row in rows if row.case], lambda row: str(row.case).casefold())
    figures["by_type"] = {kind: summarize(own, names, guesses) for kind, own in by_type.items()}
    by_model = _split([row for row in rows if row.answered_by], lambda row: str(row.answered_by))
    figures["by_answered_by"] = {model: summarize(own, names, guesses) for model, own in by_model.items()}
    for title, parts in (
        ("by_answer", by_answer),
        ("by_case", by_case if len(by_case) <= _MOST_CASES else {}),
    ):
        figures[title] = {key: summarize(own, names, guesses, in_brief=True) for key, own in parts.items()}
    figures["configurations"] = [each for each in summary.configurations if each]
    figures["caveats"] = list(caveats(summary, rows, figures, label))
    return figures


def _comparisons(runs: Sequence[RunResult]) -> Iterator[Figures]:
    digests = frame_digests([row for run in runs for row in run.rows]) if len(runs) > 1 else {}
    for baseline, run in combinations(runs, 2):
        shared = [method.name for method in baseline.methods if method in run.methods]
        yield compare(baseline.figures, run.figures, pair_rows(baseline.rows, run.rows, digests), shared)


def _split(rows: Sequence[RowResult], name_of: Callable[[RowResult], str]) -> dict[str, list[RowResult]]:
    return {name: list(own) for name, own in groupby(sorted(rows, key=name_of), name_of)}


def _distinct_names(paths: Sequence[Path]) -> list[str]:
    for names in ([path.stem for path in paths], [f"{path.parent.name}/{path.stem}" for path in paths]):
        if len(set(names)) == len(paths):
            return names
    return [f"{path.stem} ({number})" for number, path in enumerate(paths, 1)]
