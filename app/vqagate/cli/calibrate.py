from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from vqagate.cli.common import (
    ConfigOption,
    VocabularyOption,
    listed_names,
    named_signals,
    printable,
    require_eval_extra,
)
from vqagate.cli.progress import with_progress

if TYPE_CHECKING:
    from vqagate.data.calibration_file import Calibration, Counts

_CASES_PRINTED = 20


def _share(value: float | None) -> float | None:
    if value is not None and not 0 < value < 1:
        raise typer.BadParameter("Give a share between 0 and 1, such as 0.1 for 10%.")
    return value


def _scope(value: str) -> str:
    if value.casefold() != "new-cases":
        raise typer.BadParameter(
            "A promise is for new operations, because rows of one are not independent. Leave --scope out. "
            "With few operations, try --promise average."
        )
    return value


def _own_bounds(given: list[str] | None) -> dict[str, float]:
    try:
        pairs = (each.rsplit("=", 1) for each in listed_names(given))
        bounds = {name.strip().casefold(): float(risk) for name, risk in pairs}
    except ValueError:
        raise typer.BadParameter("Give TYPE=SHARE, such as safety=0.02.", param_hint="--own-risk") from None
    for bound in bounds.values():
        _share(bound)
    return bounds


def calibrate(
    run: Annotated[Path, typer.Argument(help="A run of one configuration, on cases it was not trained on.")],
    max_risk: Annotated[
        float, typer.Option(callback=_share, help="The share of served answers that may be wrong.")
    ],
    out: Annotated[Path, typer.Option(help="The calibration file. Its page is written beside it, as HTML.")],
    promise: Annotated[
        Literal["confident", "average"],
        typer.Option(case_sensitive=False, help="average needs fewer operations, and states no confidence."),
    ] = "confident",
    confidence: Annotated[
        float | None, typer.Option(callback=_share, help="How sure the promise is; by default, 0.95.")
    ] = None,
    scope: Annotated[str, typer.Option(callback=_scope, hidden=True)] = "new-cases",
    by_type: Annotated[bool, typer.Option("--by-type", help="Certify each type of question apart.")] = False,
    own_risk: Annotated[
        list[str] | None,
        typer.Option(help="A type's own bound, such as safety=0.02, or safety:yes=0.02 for its yeses alone."),
    ] = None,
    methods: Annotated[
        str | None, typer.Option(help="Scores that it may use beside the gate's own; by default, by the run.")
    ] = None,
    label: Annotated[
        Literal["rouge", "clinical"], typer.Option(case_sensitive=False, help="What counts as right.")
    ] = "clinical",
    answered_by: Annotated[
        Literal["specialist", "backbone"] | None,
        typer.Option(case_sensitive=False, help="Whose rows, in a run of both; by default the specialist's."),
    ] = None,
    vocabulary: VocabularyOption = None,
    config: ConfigOption = None,
) -> None:
    """Find the thresholds under which a promise on the error of served answers holds. Exits 1 if none do."""
    require_eval_extra()
    from vqagate.calibration.calibrate import calibrate
    from vqagate.calibration.eligibility import EligibleRows
    from vqagate.calibration.rows import Goal
    from vqagate.calibration.saving import earlier_attempts, page_beside, save
    from vqagate.config.loading import load_settings
    from vqagate.core.files import check_output
    from vqagate.data.calibration_file import USUAL_CONFIDENCE
    from vqagate.evaluation.report.committee import committee_page

    if own_risk and by_type:
        raise typer.BadParameter("It excludes --by-type.", param_hint="--own-risk")
    if confidence and promise == "average":
        raise typer.BadParameter("--promise average states no confidence.", param_hint="--confidence")
    confidence = None if promise == "average" else confidence or USUAL_CONFIDENCE
    goal = Goal(max_risk, confidence, by_type, label, _own_bounds(own_risk))
    settings = load_settings(config)
    signals = None if methods is None else list(filter(None, named_signals(methods, settings).values()))
    check_output(out, inputs := [run, *(vocabulary or ())])
    check_output(page_beside(out), inputs)
    rows = EligibleRows.of(run, answered_by)
    attempts = earlier_attempts(out)
    result = calibrate(rows, goal, settings, config, signals, vocabulary or (), attempts, with_progress)
    calibration = result.calibration
    written = save(calibration, committee_page(result, rows, out), out)
    for line in [*_summary(calibration), *result.advice, *calibration.notes, written]:
        typer.echo(printable(line))
    raise typer.Exit(0 if calibration.certified else 1)


def _summary(calibration: "Calibration") -> list[str]:
    if not calibration.certified:
        return [f"Not certified: the data cannot support a bound of {calibration.max_risk:g}."]
    worst_first = sorted(calibration.by_case.items(), key=lambda it: -(it[1].error or 0))
    score = ", ".join(calibration.scorer.weights) or "gate"
    lines = [
        f"Certified. {calibration.statement}",
        f"A selector was fitted on {calibration.fitted_rows} other rows. Its score: {score}."
        if calibration.fitted_rows
        else f"No operation is set aside to fit a selector, so all are tested on. Its score: {score}.",
        _line("Tested on", calibration.tested),
        *([_line("  as live video", calibration.live.tested)] if calibration.live else []),
        *(_line(f"  type {name}", counts) for name, counts in calibration.by_type.items()),
        *(_line(f"  case {name}", counts) for name, counts in worst_first[:_CASES_PRINTED]),
    ]
    if (more := len(worst_first) - _CASES_PRINTED) > 0:
        lines.append(f"  The file has {more} more cases, with no higher risk.")
    return lines


def _line(name: str, counts: "Counts") -> str:
    among = f" of {counts.checked} checked" if counts.checked else ""
    risk = f", risk {counts.error:.3f} ({counts.wrong} wrong{among})" if counts.judged else ""
    coverage = f"coverage {counts.served / counts.rows:.3f} ({counts.served} served)"
    return f"{name:22} {counts.rows:6} rows: {coverage}{risk}"
