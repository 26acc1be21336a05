from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from vqagate.cli.common import ConfigOption, VocabularyOption, named_methods, printable, require_eval_extra
from vqagate.cli.progress import with_progress
from vqagate.errors import DataError

if TYPE_CHECKING:
    from vqagate.calibration.file import Calibration, Counts

_CASES_PRINTED = 20


def _share(value: float) -> float:
    if not 0 < value < 1:
        raise typer.BadParameter("Give a share between 0 and 1, such as 0.1 for 10%.")
    return value


def calibrate(
    run: Annotated[Path, typer.Argument(help="A run of one configuration, on cases it was not trained on.")],
    max_risk: Annotated[
        float, typer.Option(callback=_share, help="The share of served answers that may be wrong.")
    ],
    out: Annotated[Path, typer.Option(help="The calibration file. Its curve is drawn beside it, as SVG.")],
    confidence: Annotated[float, typer.Option(callback=_share, help="How sure the bound is.")] = 0.95,
    scope: Annotated[
        Literal["new-cases", "these-cases"],
        typer.Option(case_sensitive=False, help="these-cases says nothing of another operation."),
    ] = "new-cases",
    by_type: Annotated[bool, typer.Option("--by-type", help="Certify each type of question apart.")] = False,
    methods: Annotated[str, typer.Option(help="Scores that it may use beside the gate's own.")] = "snne",
    label: Annotated[
        Literal["rouge", "clinical"], typer.Option(case_sensitive=False, help="What counts as right.")
    ] = "clinical",
    vocabulary: VocabularyOption = None,
    config: ConfigOption = None,
) -> None:
    """Find the policy that serves the most answers under a bound on their error. Exits 1 if there is none."""
    require_eval_extra()
    from vqagate.calibration.file import Origin
    from vqagate.configuration import describe_scoring
    from vqagate.evaluation import calibrating
    from vqagate.evaluation.labels import Vocabulary
    from vqagate.evaluation.observations import notes_on, observe, recorded_configuration
    from vqagate.evaluation.report.calibration_curve import calibration_curve
    from vqagate.evaluation.runs.survey import survey_run
    from vqagate.gate.methods import GATE, SCORES
    from vqagate.settings import load_settings

    settings, wordings, survey = load_settings(config), Vocabulary(*vocabulary or ()), survey_run(run)
    scoring = named_methods(f"gate,{methods}")
    if out.exists() and out.samefile(run):
        raise DataError("--out names the run itself. Name another file.")
    for method in scoring:
        if lack := survey.lacks(method):
            raise DataError(f"{method.name} cannot score {run}. {lack}")
    if by_type and not survey.has_types:
        raise DataError(f"--by-type needs a `type` in the rows, and {run} has none.")
    recorded = recorded_configuration(survey, any(method.perturbs for method in scoring))
    notes = notes_on(survey, scope, label, recorded is not None)

    from vqagate import wiring

    settings = wiring.resolve(settings)
    aligners = wiring.build_aligners(settings, scoring)
    assert aligners.multilingual is not None  # the gate's own score needs it
    observed = with_progress(observe(survey, scoring, aligners, label, wordings), "Scoring", survey.rows)
    result = calibrating.calibrate(
        list(observed),
        calibrating.Goal(max_risk, confidence, scope, by_type, label),
        calibrating.Provenance(recorded, notes),
        aligners.multilingual,
    )
    used = [GATE, *(SCORES[name] for name in result.calibration.scorer.signals)]
    origin = Origin(
        run=str(run.absolute()),
        methods=methods,
        vocabulary=[str(each.absolute()) for each in vocabulary or ()],
    )
    calibration = result.calibration.model_copy(
        update={"scored_with": describe_scoring(settings, aligners, used), "origin": origin}
    )
    written = _write(calibration, calibration_curve(calibration, result.tested), out)
    for line in [*_summary(calibration), *result.advice, *calibration.notes, written]:
        typer.echo(printable(line))
    raise typer.Exit(0 if calibration.certified else 1)


def _write(calibration: "Calibration", curve: bytes, out: Path) -> str:
    """Only a certificate replaces a file that may hold one. It says what it did."""
    from vqagate.calibration.file import read_calibration
    from vqagate.tables import write_whole

    try:
        is_worth_keeping = out.is_file() and read_calibration(out).certified
    except DataError:
        is_worth_keeping = True
    remark = ""
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        if is_worth_keeping and calibration.certified:
            write_whole(previous := out.with_name(f"{out.name}.previous"), out.read_bytes())
            remark = f" The file that was there is now {previous}."
        elif is_worth_keeping:
            remark = (
                f" {out} is left as it was. If this run is newer data of the same configuration, "
                "it casts doubt on that certificate: consider taking it out of use."
            )
            out = out.with_stem(f"{out.stem}-failed")
        write_whole(drawn := out.with_name(f"{out.stem}-curve.svg"), curve)
        calibration.write(out)
    except OSError as error:
        raise DataError(f"{out} cannot be written: {error.strerror}.") from None
    return f"Wrote {out} and {drawn}.{remark}"


def _summary(calibration: "Calibration") -> list[str]:
    if not calibration.certified:
        return [f"Not certified for {calibration.scope}: the data cannot support {calibration.max_risk:g}."]
    worst_first = sorted(
        calibration.by_case.items(), key=lambda item: -item[1].wrong / max(1, item[1].served)
    )
    lines = [
        f"Certified for {calibration.scope}. {calibration.statement}",
        f"Fitted on {calibration.fitted_rows} rows. Its score: {', '.join(calibration.scorer.signals)}.",
        _line("Tested on", calibration.tested),
        *(_line(f"  type {name}", counts) for name, counts in calibration.by_type.items()),
        *(_line(f"  case {name}", counts) for name, counts in worst_first[:_CASES_PRINTED]),
    ]
    if (more := len(worst_first) - _CASES_PRINTED) > 0:
        lines.append(f"  The file has {more} more cases, with no higher risk.")
    return lines


def _line(name: str, counts: "Counts") -> str:
    risk = f", risk {counts.wrong / counts.served:.3f} ({counts.wrong} wrong)" if counts.served else ""
    coverage = f"coverage {counts.served / counts.rows:.3f} ({counts.served} served)"
    return f"{name:22} {counts.rows:6} rows: {coverage}{risk}"
