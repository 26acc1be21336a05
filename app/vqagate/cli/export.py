from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from vqagate.cli.common import ConfigOption
from vqagate.cli.store import store_of

if TYPE_CHECKING:
    from vqagate.store import AuditTrail

_OUTLIVE = "These copies of frames outlive the store's retention, so delete them when you are done."


def export(
    out: Annotated[Path | None, typer.Option(help="The run to write. It must not exist yet.")] = None,
    dataset: Annotated[
        Path | None, typer.Option(help="A new folder for reviewed frames and right answers, for finetune.")
    ] = None,
    configuration: Annotated[
        str | None, typer.Option(help="Its id. A run needs it when several have reviews.")
    ] = None,
    day_as_case: Annotated[
        bool,
        typer.Option("--day-as-case", help="For decisions without a case, count each day (UTC) as one."),
    ] = False,
    frames: Annotated[bool, typer.Option(help="Write kept frames beside the run, for its report.")] = True,
    config: ConfigOption = None,
) -> None:
    """Write reviewed decisions as a run for evaluate and calibrate, or as a data set for finetune."""
    if bool(out) == bool(dataset):
        raise typer.BadParameter("Give either --out for a run, or --dataset for a data set.")
    if dataset and not frames:
        raise typer.BadParameter("A data set needs its frames.", param_hint="--no-frames")

    from vqagate.config.loading import load_settings
    from vqagate.store import AuditTrail

    settings = load_settings(config)
    trail = AuditTrail.open(*store_of(settings), settings.frame_retention_days, must_exist=True)
    with closing(trail):
        if out:
            _export_run(trail, out, configuration, day_as_case, frames, settings.reviewer_names)
        elif dataset:
            _export_dataset(trail, dataset, configuration, day_as_case)


def _export_run(
    trail: "AuditTrail",
    out: Path,
    configuration: str | None,
    day_as_case: bool,
    with_frames: bool,
    names: dict[str, str],
) -> None:
    from vqagate.review.export import choose_configuration
    from vqagate.review.run_files import write_run

    use = choose_configuration(trail, configuration)
    written = write_run(trail, use, out, day_as_case, with_frames, names)
    typer.echo(f"{out} holds the {use.reviewed} reviewed of the {use.decisions} decisions of {use.id}.")
    if written.frames.names:
        typer.echo(f"{written.frames.path} holds their {len(written.frames.names)} frames. {_OUTLIVE}")
    if written.waiting:
        typer.echo(
            f"It also holds the {written.waiting} unmarked ones of the operations in the queue's sample."
        )
    if written.hand_picked:
        typer.echo(
            f"`calibrate` will leave out {written.hand_picked} marks, because they were picked by hand. "
            "They count once the queue has reached their operations, or when every decision has a mark."
        )


def _export_dataset(trail: "AuditTrail", folder: Path, configuration: str | None, day_as_case: bool) -> None:
    from vqagate.review.corrections import TABLE, write_dataset
    from vqagate.review.export import choose_configuration

    chosen = choose_configuration(trail, configuration).id if configuration else None
    written = write_dataset(trail, folder, chosen, day_as_case)
    rows, corrected = written.rows, sum(each.is_wrong for each in written.rows)
    frames, cases = {it.image for it in rows}, {it.case.casefold() for it in rows if it.case}
    typer.echo(
        f"{folder / TABLE} holds {len(rows)} questions on {len(frames)} frames of {len(cases)} cases: "
        f"{len(rows) - corrected} right answers and {corrected} corrections."
    )
    for reason, count in written.left_out.most_common():
        typer.echo(f"  {count} left out: {reason}.")
    if unnamed := sum(each.case is None for each in rows):
        typer.echo(
            f"{unnamed} questions name no case, so a backbone will know only their very frames again. "
            "Send X-Case-ID with each request, or use --day-as-case."
        )
    typer.echo(_OUTLIVE)
