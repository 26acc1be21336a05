from pathlib import Path
from typing import Annotated, Literal

import typer

from vqagate.cli.common import (
    CasePatternOption,
    ConfigOption,
    DatasetArgument,
    VariantOption,
    listed_names,
    require_eval_extra,
)
from vqagate.cli.progress import with_progress


def generate(
    dataset: DatasetArgument,
    out: Annotated[Path, typer.Option(help="The run to write, or to resume.")],
    limit: Annotated[int | None, typer.Option(min=1, help="Take this many rows, drawn across cases.")] = None,
    cases: Annotated[list[str] | None, typer.Option(help="Take only these cases, such as A,B.")] = None,
    out_of_template: Annotated[
        bool, typer.Option("--out-of-template", help="Ask each question in other words.")
    ] = False,
    paraphrases: Annotated[
        Path | None, typer.Option(help="Your own wordings, as a table. Implies --out-of-template.")
    ] = None,
    vl_uncertainty: Annotated[
        bool,
        typer.Option("--vl-uncertainty", help="Also record what that method needs: five more frames a row."),
    ] = False,
    split: Annotated[
        Literal["train", "validation", "val", "valid", "dev", "test", "all"] | None,
        typer.Option(case_sensitive=False, help="By default validation and test, where the data has them."),
    ] = None,
    variant: VariantOption = None,
    case_pattern: CasePatternOption = None,
    config: ConfigOption = None,
) -> None:
    """Record the backbone's answers and samples for a data set. Run it again to resume."""
    require_eval_extra()
    from vqagate.config import wiring
    from vqagate.config.loading import load_settings
    from vqagate.config.policies import Policies
    from vqagate.config.specialist import settings_by_answerer
    from vqagate.core.evidence import PERTURBED
    from vqagate.core.generation import MIRRORED, PREMISES
    from vqagate.data.datasets import Split, check_frames, read_dataset
    from vqagate.data.datasets.paraphrases import SHIPPED, Paraphrases
    from vqagate.data.datasets.selection import named_cases, select
    from vqagate.data.runs.file import open_run
    from vqagate.evaluation.plan import describe_plan
    from vqagate.evaluation.recording import open_recorders, record, views_of

    settings = load_settings(config).without_calibration()
    examples = read_dataset(
        dataset, Split(split) if split else Split.ALL if cases else None, variant, case_pattern, with_progress
    )
    wordings = Paraphrases.read(paraphrases or SHIPPED) if out_of_template or paraphrases else None
    wanted = named_cases(examples, listed_names(cases), "--cases")
    chosen = select([example for example in examples if not wanted or example.group in wanted], limit)
    chosen = wordings.reword(chosen) if wordings else chosen
    policies = Policies.of(settings)
    needs = policies.configured.needs | {"samples"}
    needs |= {PREMISES} if settings.premise_probe else set()
    needs |= {MIRRORED} if settings.mirror_probe else set()
    needs |= {PERTURBED} if vl_uncertainty else set()

    with open_run(out) as run:
        waiting = [example for example in chosen if example.number not in run.done]
        check_frames(with_progress(waiting, "Checking frames", len(waiting)))
        plans, failed = {}, 0
        for answerer, own in settings_by_answerer(settings).items():
            own = wiring.resolve_for_generating(own)
            plans[answerer] = own, describe_plan(own, needs, policies.observer_versions, examples, wordings)
            run.require(plans[answerer][1], answerer)
        if waiting:
            cases_left = {example.case for example in waiting}
            views = dict(views_of((it for it in examples if it.case in cases_left), settings.view_check))
            with open_recorders(plans, policies, needs, run) as recorders:
                rows = record(recorders, waiting, views)
                for row in with_progress(rows, "Generating", len(chosen), len(chosen) - len(waiting)):
                    run.append(row)
                    failed += bool(row.error or needs - row.evidence.holds)
    rows_held = len(run.done) + len(waiting)
    typer.echo(f"{out} holds {rows_held} rows: {len(waiting)} new, of which {failed} failed.")
