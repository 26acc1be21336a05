from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from vqagate.cli.common import ConfigOption, VocabularyOption, named_methods, printable, require_eval_extra
from vqagate.cli.progress import with_progress
from vqagate.errors import DataError

if TYPE_CHECKING:
    from vqagate.evaluation.study import RunResult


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
    vocabulary: VocabularyOption = None,
    config: ConfigOption = None,
) -> None:
    """Score runs with each method, and write the tables, curves and intervals."""
    require_eval_extra()
    from vqagate.configuration import describe_scoring, require_same
    from vqagate.evaluation.assessment import Assessor
    from vqagate.evaluation.labels import Vocabulary
    from vqagate.evaluation.metrics.utility import Meteor
    from vqagate.evaluation.report import write_report
    from vqagate.evaluation.runs.survey import survey_run
    from vqagate.evaluation.study import run_study
    from vqagate.gate.calibrated import CalibratedPolicy
    from vqagate.gate.methods import GATE, METHODS
    from vqagate.policies import risk_policy
    from vqagate.records import Aligners
    from vqagate.settings import load_settings

    settings = load_settings(config)
    wanted = named_methods(methods)
    wordings = Vocabulary(*vocabulary or ())
    surveys = [survey_run(path) for path in runs]
    possible = [method for method in wanted if not all(survey.lacks(method) for survey in surveys)]
    if methods and not possible:
        raise DataError(f"{wanted[0].name} cannot score {runs[0]}. {surveys[0].lacks(wanted[0])}")

    policy, needed = risk_policy(settings), list(possible)
    if GATE in possible:
        needed += [*policy.methods, *(METHODS[name] for name in settings.paper_policy.thresholds)]
    aligners, models = Aligners(), {}
    try:
        out.mkdir(parents=True, exist_ok=True)
        if roles := {role for method in needed for role in method.aligners}:
            from vqagate import wiring

            settings = wiring.resolve(settings)
            aligners = wiring.build_aligners(settings, needed)
            models = {role: model for role, model in settings.aligner_models.items() if role in roles}
        if GATE in possible and isinstance(policy, CalibratedPolicy):
            scoring = describe_scoring(settings, aligners, policy.methods)
            for recorded in (each for survey in surveys for each in survey.configurations):
                require_same(policy.calibration, (recorded or {}) | scoring)
            if policy.renewal:
                typer.echo(printable(policy.notes[0]), err=True)
        assessor = Assessor(aligners, settings.paper_policy, policy, label, wordings, Meteor())
        study = run_study(surveys, wanted, assessor, models, with_progress)
        write_report(study, out, settings.method if settings.policy == "paper" else GATE.name)
    except OSError as error:
        raise DataError(f"The report cannot be written to {out}: {error.strerror}.") from None
    for run in study.runs:
        _print_summary(run, label)
    typer.echo(f"Wrote {out / 'report.html'}, with metrics.json and rows.csv beside it.")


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
