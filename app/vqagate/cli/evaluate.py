import re
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from vqagate.cli.common import (
    ConfigOption,
    VocabularyOption,
    named_signals,
    printable,
    require_eval_extra,
)
from vqagate.cli.progress import with_progress
from vqagate.limits import MAX_BETA, MAX_BETAS

if TYPE_CHECKING:
    from vqagate.evaluation.metrics.summary import Figures
    from vqagate.evaluation.study import RunResult, Study


def evaluate(
    runs: Annotated[
        list[Path], typer.Argument(help="One run, or several to compare on the rows that they share.")
    ],
    out: Annotated[Path, typer.Option(help="The folder for report.html, metrics.json and rows.csv.")],
    methods: Annotated[
        str | None, typer.Option(help="Methods and signals, separated by commas; by default, all.")
    ] = None,
    label: Annotated[
        Literal["clinical", "rouge"],
        typer.Option(
            case_sensitive=False,
            help="What judges the rows without a mark: the reference's key, or the paper's ROUGE-L label.",
        ),
    ] = "clinical",
    betas: Annotated[
        str, typer.Option(help="Further values of QA-SNNE's beta to try, separated by commas.")
    ] = "0.1,0.3,1,3,10",
    console: Annotated[
        str, typer.Option(help="The console's address, for the report's links to decisions.")
    ] = "http://127.0.0.1:8000",
    vocabulary: VocabularyOption = None,
    config: ConfigOption = None,
) -> None:
    """Score runs with each method, and write the tables, curves and intervals."""
    require_eval_extra()
    if not re.fullmatch(r"https?://[^\s/?#]+[^\s?#]*", console, re.IGNORECASE):
        raise typer.BadParameter("Give an address such as https://gate.example.org.", param_hint="--console")
    swept = _read_betas(betas)
    from vqagate.config import wiring
    from vqagate.config.description import describe_scoring, require_same
    from vqagate.config.loading import load_settings
    from vqagate.config.policies import Policies
    from vqagate.core.selector import GATE
    from vqagate.data.runs.summary import summarize_run
    from vqagate.evaluation.assessment import Assessor
    from vqagate.evaluation.measures import ServiceRule, measures_for
    from vqagate.evaluation.metrics.utility import Meteor
    from vqagate.evaluation.report import check_report_folder, write_report
    from vqagate.evaluation.study import run_study
    from vqagate.labels import read_vocabulary

    settings = load_settings(config)
    named = named_signals(methods or "", settings)
    policies = Policies.of(settings, others=filter(None, named.values()))
    wordings, summaries = read_vocabulary(vocabulary or ()), [summarize_run(path) for path in runs]
    wanted, possible = measures_for(list(named), summaries, policies)
    check_report_folder(out, [*runs, *(vocabulary or ())])

    settings = wiring.resolve(settings)
    aligners = wiring.lazy_aligners(settings)
    aligners.load({need for each in possible for need in each.needs})
    if (in_use := policies.calibration) and any(each.name == GATE for each in possible):
        scoring = describe_scoring(settings, aligners, aligners.keys())
        for summary in summaries:
            for recorded, answerer in zip(summary.configurations, summary.answerers, strict=True):
                if answerer in {None, in_use.file.answerer}:
                    require_same(in_use.file, (recorded or {}) | scoring)
        if in_use.void_because:
            typer.echo(printable(in_use.void_because), err=True)
    models = {role: settings.aligner_models[role] for role in aligners}
    assessor = Assessor(aligners, label, wordings, Meteor(), sorted({0.0, settings.qa_snne_beta, *swept}))
    service = ServiceRule.of(policies)
    study = run_study(summaries, wanted, service, assessor, models, settings.weighting, with_progress)
    write_report(study, out, console)
    for run in study.runs:
        _print_summary(study, run)
    for comparison in study.comparisons:
        _print_comparison(comparison)
    typer.echo(f"Wrote {out / 'report.html'}, with metrics.json and rows.csv beside it.")


def _read_betas(listed: str) -> list[float]:
    with suppress(ValueError):
        betas = [float(each) for each in listed.split(",") if each.strip()]
        if len(betas) <= MAX_BETAS and all(0 <= each <= MAX_BETA for each in betas):
            return betas
    advice = f"Give up to {MAX_BETAS} numbers from 0 to {MAX_BETA}, such as 0.5,2."
    raise typer.BadParameter(advice, param_hint="--betas")


def _print_summary(study: "Study", run: "RunResult") -> None:
    from vqagate.evaluation.report import opening

    figures, blind = run.figures, run.figures["commonest_answer"]
    wrong = f"{figures['wrong_rows']} of {figures['rows']} wrong"
    typer.echo(f"{printable(run.name)}: {wrong} by {opening.judges(figures, study.setup['label'])}")
    for sentence in (*opening.served(study, run), *opening.qualifications(study, run)):
        typer.echo(f"  {printable(sentence)}")
    if blind["rows"]:
        guessed = f"{blind['wrong_rows']} of {blind['rows']} wrong"
        typer.echo(f"  Without the frame, each question's commonest answer gets {guessed}.")
    for method in run.methods:
        own = figures["methods"][method.name]
        auroc = "undefined" if own["auroc"] is None else f"{own['auroc']:.3f}"
        interval = " ({:.2f} to {:.2f})".format(*own["auroc_interval"]) if own["auroc_interval"] else ""
        served = f"serves {own['served_rows']}, {own['served_wrong_rows']} wrong"
        typer.echo(f"  {method.name:22} AUROC {auroc + interval:21} {served}")
    _print_sweeps(figures["beta_sweep"])
    if own := figures["probability_correct"]:
        typer.echo(f"  probability_correct has a calibration error of {own['calibration_error']:.3f}.")
    for caveat in figures["caveats"]:
        typer.echo(f"  {printable(caveat)}")


def _print_sweeps(sweeps: "Figures") -> None:
    if not sweeps:
        return
    typer.echo("  AUROC, and the effective number of samples, by beta:")
    typer.echo(f"  {'':22}" + "".join(f"{each['beta']:>13g}" for each in next(iter(sweeps.values()))))
    for name, sweep in sweeps.items():
        aurocs = ("undefined" if each["auroc"] is None else f"{each['auroc']:.2f}" for each in sweep)
        cells = (f"{it} ({each['effective_samples']:.1f})" for it, each in zip(aurocs, sweep, strict=True))
        typer.echo(f"  {name:22}" + "".join(f" {cell:>12}" for cell in cells))


def _print_comparison(figures: "Figures") -> None:
    paired = f"{figures['paired_rows']} paired rows of {figures['cases']} cases"
    typer.echo(printable(f"{figures['run']} minus {figures['baseline']}, on {paired}:"))
    if figures["paired_rows"]:
        typer.echo(f"  {'error rate':28} {_difference(figures['error_rate'])}")
    for name, own in figures["methods"].items():
        typer.echo(f"  {name:22} AUROC {_difference(own['auroc'])}")
    for caveat in figures["caveats"]:
        typer.echo(f"  {printable(caveat)}")


def _difference(contrast: "Figures") -> str:
    if contrast["difference"] is None:
        return "undefined"
    interval = contrast["difference_interval"]
    return f"{contrast['difference']:+.3f}" + (" ({:+.3f} to {:+.3f})".format(*interval) if interval else "")
