"""The sentences with which the page and the terminal open: what is served, and how much of it is wrong."""

from collections.abc import Iterator

from vqagate.data.runs.summary import review_warning
from vqagate.evaluation.metrics.summary import Figures
from vqagate.evaluation.study import RunResult, Study
from vqagate.labels import Label

_LABELS = {"rouge": "the ROUGE-L label", "clinical": "the clinical label"}


def judges(figures: Figures, label: Label) -> str:
    """What told right from wrong."""
    marked, rows = figures["marked_rows"], figures["rows"]
    if marked == rows:
        return "the reviewers' marks"
    if not marked:
        return _LABELS[label]
    return f"the reviewers' marks on {marked} of the rows, and {_LABELS[label]} on the other {rows - marked}"


def served(study: Study, run: RunResult) -> Iterator[str]:
    figures = run.figures
    if method := study.leading(run):
        name = "The gate" if method.name == study.service.method else f"{method.title} alone"
        own = figures["methods"][method.name]
        yield f"{name} serves {_served(own, figures['rows'])}."
        for model, part in figures["by_answered_by"].items():
            whose = "specialist" if model == "specialist" else "general model"
            yield f"Of the {whose}'s, it serves {_served(part['methods'][method.name], part['rows'])}."
    yield f"With no gate, the model serves {_served(figures['no_gate'], figures['rows'])}."


def qualifications(study: Study, run: RunResult) -> Iterator[str]:
    """What changes the meaning of those counts."""
    figures, method = run.figures, study.leading(run)
    if method and (partial := figures["methods"][method.name]["served_partial_rows"]):
        wrong = figures["methods"][method.name]["served_partial_wrong_rows"]
        yield (
            f"Of the served answers, {_are(partial)} partial, such as a side for a quadrant, and "
            f"{_are(wrong)} wrong among those. A partial answer counts as right if all that it says is true."
        )
    yield from filter(None, [review_warning(run.summary.reviewed_share)])
    if run.unjudged:
        causes = ", ".join(f"{count} {doubt}" for doubt, count in figures["unjudged"].items())
        left_out = _counted(len(run.unjudged), "answer")
        yield f"The figures leave out {left_out} without a clear verdict ({causes})."
        if method and (passed := sum(not row.outcomes[method.name].reasons for row in run.unjudged)):
            own = figures["methods"][method.name]
            wrong, count = own["served_wrong_rows"] + passed, own["served_rows"] + passed
            yield (
                f"Of those, {_are(passed)} served. If they count as wrong, as they do for a certificate, "
                f"{wrong} of {count} served answers are wrong ({_percent(wrong / count)})."
            )
    if method and method.name == study.service.method:
        if changed := study.service.changed_since(figures["configurations"]):
            yield (
                f"The service made these decisions under other settings ({'; '.join(changed)}). "
                "The figures are of what the present settings would serve."
            )
        if study.service.promise:
            of_one = " It covers only the model that it was made for." * (len(figures["by_answered_by"]) > 1)
            yield f"The calibration in use states: {study.service.promise}{of_one}"
    if any("live" in each for each in figures["configurations"]):
        yield (
            "A live session records only its changes, and each is judged here as a single frame. "
            "The figures are not the rates of what the session showed."
        )


def _served(own: Figures, rows: int) -> str:
    count, wrong = own["served_rows"], own["served_wrong_rows"]
    if not count:
        return f"none of {_counted(rows, 'answer')}"
    share = f"{count} of {_counted(rows, 'answer')} ({_percent(count / rows)})"
    return f"{share}, and of those {_are(wrong)} wrong ({_percent(wrong / count)})"


def _percent(share: float) -> str:
    """Only none is 0%, and only all is 100%."""
    return "under 1%" if 0 < share < 0.01 else "over 99%" if 0.99 < share < 1 else f"{share:.0%}"


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def _are(count: int) -> str:
    return f"{count} {'is' if count == 1 else 'are'}"
