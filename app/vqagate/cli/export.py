from pathlib import Path
from typing import Annotated

import typer

from vqagate.cli.common import ConfigOption
from vqagate.core.errors import DataError


def export(
    out: Annotated[Path, typer.Option(help="The run to write. It must not exist yet.")],
    configuration: Annotated[
        str | None, typer.Option(help="Its id; needed when several have reviews.")
    ] = None,
    day_as_case: Annotated[
        bool,
        typer.Option("--day-as-case", help="Count each day (UTC) as one case, for callers that name none."),
    ] = False,
    config: ConfigOption = None,
) -> None:
    """Write one configuration's reviewed decisions as a run, for evaluate and calibrate."""
    from vqagate.config.settings import load_settings
    from vqagate.data.runs.export import choose_configuration, exported_lines
    from vqagate.data.runs.summary import review_warning
    from vqagate.data.store.database import FILE_NAME
    from vqagate.server.housekeeping import open_trail

    settings = load_settings(config)
    if not settings.database_url and not (settings.data_dir / FILE_NAME).exists():
        raise DataError(f"{settings.data_dir} holds no audit store. Set VQAGATE_DATA_DIR to the service's.")
    trail = open_trail(settings)
    use = choose_configuration(trail, configuration)
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        out.touch(mode=0o600, exist_ok=False)  # questions are patient data
    except OSError as error:
        raise DataError(f"{out} cannot be made: {error.strerror}.") from None
    try:
        with out.open("w", encoding="utf-8") as file:
            file.writelines(exported_lines(trail, use, day_as_case))
    except BaseException as error:
        out.unlink()  # a part of the reviews would pass for all of them
        if isinstance(error, OSError):
            raise DataError(f"{out} cannot be written: {error.strerror}.") from None
        raise
    typer.echo(f"{out} holds the {use.reviewed} reviewed of the {use.decisions} decisions of {use.id}.")
    if warning := review_warning(use.reviewed / use.decisions):
        typer.echo(warning)
