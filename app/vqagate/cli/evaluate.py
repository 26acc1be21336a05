from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from vqagate.cli.common import ConfigOption, printable, require_eval_extra
from vqagate.cli.progress import with_progress
from vqagate.errors import DataError

if TYPE_CHECKING:
    from vqagate.evaluation.study import RunResult
    from vqagate.gate.methods import Method


def evaluate(
    runs: Annotated[list[Path], typer.Argument(help="One run, or several to set side by side.")],
    out: Annotated[Path, typer.Option(help="The folder for report.html, metrics.json and rows.csv.")],
    methods: Annotated[
        str | None, typer.Option(help="Method names, separated by commas; by default, all.")
    ] = None,
    label: Annotated[
        Literal["rouge", "clinical"],
        typer.Option(
            case_sensitive=False, help="What counts as right: the paper's ROUGE-L label, or the key."
        ),
    ] = "rouge",
    vocabulary: Annotated[
        list[Path] | None, typer.Option(help="A TOML file that extends the clinical label's vocabulary.")
    ] = None,
    config: ConfigOption = None,
) -> None:
    """Score runs with each method, and write the tables, curves and intervals."""
    require_eval_extra()
    from vqagate.evaluation.assessment import Assessor
    from vqagate.evaluation.labels import Vocabulary
    from vqagate.evaluation.metrics.utility import Meteor
    from vqagate.evaluation.report import write_report
    from vqagate.evaluation.runs.survey import survey_run
    from vqagate.evaluation.study import run_study
    from vqagate.records import Aligners
    from vqagate.settings import load_settings

    settings = load_settings(config)
    wanted = _named_methods(methods)
    wordings = Vocabulary(*vocabulary or ())
    surveys = [survey_run(path) for path in runs]
    possible = [method for method in wanted if not all(survey.lacks(method) for survey in surveys)]
    if methods and not possible:
        raise DataError(f"{wanted[0].name} cannot score {runs[0]}. {surveys[0].lacks(wanted[0])}")

    aligners, models = Aligners(), {}
    try:
        out.mkdir(parents=True, exist_ok=True)
        if roles := {method.aligner for method in possible if method.aligner}:
            from vqagate import wiring

            settings = wiring.resolve(settings)
            aligners = wiring.build_aligners(settings, possible)
            models = {role: model for role, model in settings.aligner_models.items() if role in roles}
        assessor = Assessor(aligners, settings.paper_policy, label, wordings, Meteor())
        study = run_study(surveys, wanted, assessor, models, with_progress)
        write_report(study, out, settings.method)
    except OSError as error:
        raise DataError(f"The report cannot be written to {out}: {error.strerror}.") from None
    for run in study.runs:
        _print_summary(run, label)
    typer.echo(f"Wrote {out / 'report.html'}, with metrics.json and rows.csv beside it.")


def _named_methods(names: str | None) -> list["Method"]:
    from vqagate.gate.methods import METHODS

    listed = (names or "").lower().replace("_", "-").replace(",", " ").split()
    if unknown := [name for name in listed if name not in METHODS]:
        raise typer.BadParameter(f"{unknown[0]} is none of {', '.join(METHODS)}.", param_hint="--methods")
    return [METHODS[name] for name in dict.fromkeys(listed or METHODS)]


def _print_summary(run: "RunResult", label: str) -> None:
    figures = run.figures
    typer.echo(
        f"{printable(run.name)}: {figures['wrong_rows']} of {figures['rows']} wrong by the {label} label"
    )
    for method in run.methods:
        own = figures["methods"][method.name]
        auroc = "undefined" if own["auroc"] is None else f"{own['auroc']:.3f}"
        interval = " ({:.2f} to {:.2f})".format(*own["auroc_interval"]) if own["auroc_interval"] else ""
        typer.echo(f"  {method.name:22} AUROC {auroc + interval:21} serves {own['served_rows']}")
    for caveat in figures["caveats"]:
        typer.echo(f"  {printable(caveat)}")
