"""The commands that look after the audit store."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from vqagate.cli.common import ConfigOption, printable
from vqagate.core.errors import DataError, SetupError

if TYPE_CHECKING:
    from vqagate.config.settings import Settings
    from vqagate.store.access import Access
    from vqagate.store.erasing import Erasure, Subject

_YesOption = Annotated[bool, typer.Option("--yes", help="Do not ask first.")]
_SOURCES = "a PostgreSQL address, a store or its backup, or the JSON of /v1/audit/erasures"
_CASES_NAMED = 10


def store_of(settings: "Settings", embedded: bool = False) -> tuple[str | None, Path]:
    from vqagate.store.sqlite import FILE_NAME

    url = None if embedded else settings.database_address
    if url is None and not (settings.data_dir / FILE_NAME).exists():
        raise DataError(f"{settings.data_dir} holds no audit store. Set VQAGATE_DATA_DIR to the service's.")
    return url, settings.data_dir


def erase(
    case: Annotated[str | None, typer.Option(help="As callers named it, in any letter case.")] = None,
    decision: Annotated[str | None, typer.Option(help="One decision's id.")] = None,
    since: Annotated[
        str | None, typer.Option(help="A time with its zone, as 2026-03-01T08:00+01:00.")
    ] = None,
    until: Annotated[str | None, typer.Option(help="The end of that span, which is itself kept.")] = None,
    erasures_from: Annotated[
        str | None, typer.Option(help=f"After a restore, repeat the later erasures in {_SOURCES}.")
    ] = None,
    pending: Annotated[bool, typer.Option("--pending", help="Only finish the pending erasures.")] = False,
    yes: _YesOption = False,
    config: ConfigOption = None,
) -> None:
    """Remove a case, a decision or a span of time from the audit store, for good."""
    given = {"case": case, "decision": decision, "since": since, "until": until}
    if any(each is not None for each in given.values()) + (erasures_from is not None) + pending != 1:
        raise typer.BadParameter(
            "Give --case, --decision, or --since and --until; or else --erasures-from; or else --pending."
        )

    from vqagate.config.loading import load_settings
    from vqagate.store import backups, erasing
    from vqagate.store.access import Access
    from vqagate.store.sqlite import FILE_NAME

    subject = None if pending or erasures_from is not None else _subject(given)
    url, folder = store_of(load_settings(config))
    # After a move there are two stores, and this shell may have the settings of either.
    typer.echo(f"The store is {'in PostgreSQL' if url else folder / FILE_NAME}.")
    if url and (folder / FILE_NAME).exists():
        typer.echo(f"Nothing is erased from the old store, {folder / FILE_NAME}. Delete it if it was moved.")
    with closing(Access(url, folder, must_exist=True)) as access:
        if subject:
            _erase_subject(access, subject, yes)
        elif erasures_from is not None:
            lacking = erasing.not_yet_made(access, backups.read_erasures_from(erasures_from))
            if not yes:
                _confirm(access, lacking)
            erased = erasing.repeat(access, lacking)
            typer.echo(f"{len(lacking)} later erasures are repeated, which removed {erased} decisions.")
        else:
            typer.echo(f"{erasing.finish_pending(access)} pending erasures are finished, and none is left.")


def _subject(given: dict[str, str | None]) -> "Subject":
    from pydantic import ValidationError

    from vqagate.store.erasing import Subject

    try:
        return Subject.model_validate(given)
    except ValidationError as error:
        fault = error.errors()[0]
        hint = "".join(f"--{name}" for name in fault["loc"][:1]) or None
        raise typer.BadParameter(fault["msg"].removeprefix("Value error, "), param_hint=hint) from None


def _erase_subject(access: "Access", subject: "Subject", yes: bool) -> None:
    from vqagate.store import erasing

    for name in erasing.garbled_spellings(access, subject.case) if subject.case else ():
        if name != subject.case:
            typer.echo(printable(f"{name} lost a letter on its way in. If it is this case, erase it too."))
    if not yes:
        _confirm(access, [erasing.Erasure.of(subject)])
    done = erasing.erase(access, subject, None)
    typer.echo(f"{done.decisions} decisions and {done.frames} frames are erased, on record as {done.id}.")
    typer.echo("Backups, exports and reports that were made earlier still hold them.")


def _confirm(access: "Access", made: Sequence["Erasure"]) -> None:
    from vqagate.store.erasing import count_reached

    if counts := count_reached(access, made):
        listed = [f"{count} of {name or 'no case'}" for name, count in counts.items()]
        more = f", and those of {len(listed) - _CASES_NAMED} more cases" * (len(listed) > _CASES_NAMED)
        question = f"Erase these decisions for good: {', '.join(listed[:_CASES_NAMED])}{more}?"
        typer.confirm(printable(question), abort=True)


def migrate(
    to: Annotated[str, typer.Option(help="An empty database, as postgresql://USER@HOST/DATABASE.")],
    config: ConfigOption = None,
) -> None:
    """Copy the audit store to PostgreSQL, and verify the copy. Stop the service first."""
    from vqagate.config.loading import load_settings
    from vqagate.store.moving import move
    from vqagate.store.sqlite import FILE_NAME

    settings = load_settings(config)
    # Someone may have changed the setting before they moved the store.
    url, folder = store_of(settings, embedded=settings.database_address == to)
    moved = move(url or folder / FILE_NAME, to)
    counts = ", ".join(f"{moved.rows[name]} {name}" for name in ("decisions", "reviews", "frames"))
    written = sum(moved.rows.values()) * moved.is_new
    typer.echo(
        f"The database holds all {counts}, and every value is compared. This run wrote {written} rows."
    )
    typer.echo("Set VQAGATE_DATABASE_URL to it before you start the service. Then delete the old store.")


def backup(
    out: Annotated[Path, typer.Option(help="The file to write. It must not exist yet.")],
    config: ConfigOption = None,
) -> None:
    """Copy the embedded audit store to one file, while the service runs."""
    from vqagate.config.loading import load_settings
    from vqagate.store.backups import back_up
    from vqagate.store.sqlite import FILE_NAME

    url, folder = store_of(load_settings(config))
    if url:
        raise SetupError("The store is in PostgreSQL. Back it up with pg_dump.")
    typer.echo(f"{out} holds {back_up(folder / FILE_NAME, out)} decisions, with their reviews and frames.")


def restore(
    file: Annotated[Path, typer.Argument(help="A file from `vqagate backup`.")],
    erasures_from: Annotated[
        str | None, typer.Option(help=f"If the store is lost, take the later erasures from {_SOURCES}.")
    ] = None,
    yes: _YesOption = False,
    config: ConfigOption = None,
) -> None:
    """Put a backup in the embedded store's place, without what was erased since. Stop the service first."""
    from vqagate.config.loading import load_settings
    from vqagate.store import backups
    from vqagate.store.sqlite import FILE_NAME

    settings = load_settings(config)
    if settings.database_url:
        raise SetupError("The store is in PostgreSQL. Use pg_restore, and then `erase --erasures-from`.")
    elsewhere = None if erasures_from is None else backups.read_erasures_from(erasures_from)
    if not yes and (path := settings.data_dir / FILE_NAME).exists():
        typer.confirm(f"Replace {path}, and lose the decisions and marks since the backup?", abort=True)
    done = backups.restore(file, settings.data_dir, elsewhere)
    typer.echo(f"The store holds {done.decisions} decisions, with their reviews and frames.")
    typer.echo(f"{done.erasures} later erasures were on record. Repeating them removed {done.erased} more.")
