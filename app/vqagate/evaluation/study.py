"""From runs to their results: the work of `evaluate`, apart from writing the report."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from vqagate import NOTICE
from vqagate.data.runs.rows import read_run
from vqagate.data.runs.summary import RunSummary
from vqagate.evaluation.assessment import Assessor, RowResult
from vqagate.evaluation.measures import Measure
from vqagate.evaluation.metrics.bootstrap import CONFIDENCE, RESAMPLES
from vqagate.evaluation.metrics.caveats import caveats
from vqagate.evaluation.metrics.summary import Figures, summarize

METRICS_VERSION = 1

Watch = Callable[[Iterable[RowResult], str, int], Iterator[RowResult]]


@dataclass(frozen=True)
class RunResult:
    name: str
    methods: list[Measure]  # those that could score it
    rows: list[RowResult]
    figures: Figures


@dataclass(frozen=True)
class Study:
    runs: list[RunResult]
    methods: Sequence[Measure]
    setup: Figures

    @property
    def figures(self) -> Figures:
        """The first run's figures stand at the top level too, so one reader serves one run or several."""
        return {**self.setup, **self.runs[0].figures, "runs": [run.figures for run in self.runs]}


def run_study(
    summaries: Sequence[RunSummary],
    methods: Sequence[Measure],
    assessor: Assessor,
    aligner_models: dict[str, str],
    watch: Watch,
) -> Study:
    names = _distinct_names([summary.path for summary in summaries])
    setup = {
        "version": METRICS_VERSION,
        "vqagate": version("vqagate"),
        "notice": NOTICE,
        "label": assessor.label,
        "aligners": aligner_models,
        "thresholds": {method.name: method.threshold for method in methods},
        "meteor_stages": assessor.meteor.stages,
        "bootstrap": {"resamples": RESAMPLES, "confidence": CONFIDENCE, "unit": "case"},
    }
    runs = [_evaluate(*run, methods, assessor, watch) for run in zip(names, summaries, strict=True)]
    return Study(runs, methods, setup)


def _evaluate(
    name: str, summary: RunSummary, wanted: Sequence[Measure], assessor: Assessor, watch: Watch
) -> RunResult:
    methods = [method for method in wanted if not summary.lacks(method.needs)]
    names = [method.name for method in methods]
    results = (assessor.assess(place, row, methods) for place, row in read_run(summary.path))
    rows = list(watch(results, f"Scoring {name}", summary.rows))

    figures = {"run": name, **summarize(rows, names)}
    figures["methods"] = {
        method.name: figures["methods"].get(method.name)
        or {"auroc": None, "note": f"Not run. {summary.lacks(method.needs)}"}
        for method in wanted
    }
    figures["error_rate_by_label"] = {
        label: sum(not row.right_by[label] for row in rows) / len(rows) for label in rows[0].right_by
    }
    by_type: dict[str, list[RowResult]] = {}
    if any(row.type for row in rows):
        for row in rows:
            by_type.setdefault((row.type or "untyped").casefold(), []).append(row)
    figures["by_type"] = {kind: summarize(by_type[kind], names) for kind in sorted(by_type)}
    figures["configurations"] = [each for each in summary.configurations if each]
    figures["caveats"] = list(caveats(summary, rows, figures, assessor.label))
    return RunResult(name, methods, rows, figures)


def _distinct_names(paths: Sequence[Path]) -> list[str]:
    for names in ([path.stem for path in paths], [f"{path.parent.name}/{path.stem}" for path in paths]):
        if len(set(names)) == len(paths):
            return names
    return [f"{path.stem} ({number})" for number, path in enumerate(paths, 1)]
