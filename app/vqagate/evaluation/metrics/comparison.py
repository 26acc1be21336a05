"""Two runs on the rows that they share. Both see the same resamples of cases, so differences are paired."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from vqagate.core.configuration import Configuration
from vqagate.evaluation.metrics.bootstrap import Floats, estimate, resample
from vqagate.evaluation.metrics.caveats import few_cases_warning
from vqagate.evaluation.metrics.summary import OF_METHODS, OF_ROWS, Figures, Statistics, case_of, type_of
from vqagate.evaluation.pairing import Pair, Pairing

_LINES_NAMED = 10
_WHY_UNPAIRED = {
    "not_in_other_run": "the other run does not ask that question on that frame",
    "other_reference": "the other run has another reference",
    "repeated": "the runs ask that question on that frame a different number of times",
    "no_frame": "no frame is named, and the runs do not list the same questions in the same order",
}


def compare(baseline: Figures, run: Figures, pairing: Pairing, methods: Sequence[str]) -> Figures:
    """From each run's own figures. Every difference is the run's figure minus the baseline's."""
    pairs = pairing.pairs
    by_type: dict[str, list[Pair]] = {}
    if any(one.type or other.type for one, other in pairs):
        for one, other in pairs:
            by_type.setdefault(type_of(one if one.type else other), []).append((one, other))
    figures = {
        "baseline": baseline["run"],
        "run": run["run"],
        **_paired(pairs, methods),
        "by_type": {kind: _paired(own, methods) for kind, own in sorted(by_type.items())},
        "unpaired": {
            side: {
                why: {"rows": len(lines), "first_lines": lines[:_LINES_NAMED]} for why, lines in own.items()
            }
            for side, own in zip(("baseline", "run"), pairing.unpaired, strict=True)
        },
        "changed_settings": _changed(baseline["configurations"], run["configurations"]),
    }
    return figures | {"caveats": list(_caveats(figures, pairing))}


def _paired(pairs: Sequence[Pair], methods: Sequence[str]) -> Figures:
    cases = _cases(pairs)
    referenced = [one.measures_utility and other.measures_utility for one, other in pairs]
    figures: Figures = {
        "paired_rows": len(pairs),
        "utility_rows": sum(referenced),
        "cases": len(set(cases)),
        "only_baseline_right": sum(one.right and not other.right for one, other in pairs),
        "only_run_right": sum(other.right and not one.right for one, other in pairs),
    }
    if not pairs:
        return figures | dict.fromkeys(OF_ROWS) | {"methods": {}}
    sides = []
    for rows in zip(*pairs, strict=True):
        alike = [replace(row, measures_utility=both) for row, both in zip(rows, referenced, strict=True)]
        sides.append(Statistics(alike, methods, {}))
    draws = resample(
        cases, lambda weights: {(at, key): it for at in (0, 1) for key, it in sides[at](weights).items()}
    )

    def contrast(method: str | None, name: str) -> Figures:
        return _contrast(draws[0, (method, name)], draws[1, (method, name)])

    figures |= {name: contrast(None, name) for name in OF_ROWS}
    return figures | {
        "methods": {each: {name: contrast(each, name) for name in OF_METHODS} for each in methods}
    }


def _contrast(baseline: Floats, run: Floats) -> Figures:
    values = {"baseline": baseline[0], "run": run[0]}
    figures = {side: float(value) if np.isfinite(value) else None for side, value in values.items()}
    return figures | estimate("difference", run - baseline)


def _cases(pairs: Sequence[Pair]) -> list[Hashable]:
    """Rows stay together if either run puts them in one case."""
    joined = DisjointSet((side, case_of(row)) for pair in pairs for side, row in enumerate(pair))
    for one, other in pairs:
        joined.merge((0, case_of(one)), (1, case_of(other)))
    return [joined[0, case_of(one)] for one, _ in pairs]


def _changed(baseline: Sequence[Configuration], run: Sequence[Configuration]) -> Figures | None:
    if len(baseline) != 1 or len(run) != 1:
        return None
    values = {name: (baseline[0].get(name), run[0].get(name)) for name in baseline[0] | run[0]}
    return {name: {"baseline": old, "run": new} for name, (old, new) in values.items() if old != new}


def _caveats(figures: Figures, pairing: Pairing) -> Iterator[str]:
    if not pairing.pairs:
        yield "These runs share no question on the same frame, so their figures are not a paired comparison."
    for side, unpaired in figures["unpaired"].items():
        for why, own in unpaired.items():
            count, line = own["rows"], own["first_lines"][0]
            rows = (
                f"Line {line} of {figures[side]} is"
                if count == 1
                else f"{count} rows of {figures[side]}, from line {line}, are"
            )
            yield f"{rows} left unpaired, because {_WHY_UNPAIRED[why]}."
    if pairing.by_order:
        yield (
            f"{pairing.by_order} pairs name no frame. They are paired by their order, because both runs list "
            "the same questions, references and cases."
        )
    if reworded := sum(one.question != other.question for one, other in pairing.pairs):
        yield f"In {reworded} pairs, the runs word the question differently."
    if unlike := sum(one.reviewed != other.reviewed for one, other in pairing.pairs):
        yield f"In {unlike} pairs, a person judged one answer and the label judged the other."
    if marked := len(pairing.pairs) - figures["utility_rows"]:
        yield f"BLEU, ROUGE-L and METEOR leave out {marked} pairs, as not every marked row has a reference."
    if pairing.pairs and (warning := few_cases_warning(figures["cases"])):
        yield warning
