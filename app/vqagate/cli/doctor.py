import json
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from vqagate.cli.checkup.result import Check
from vqagate.cli.common import ConfigOption, printable
from vqagate.core.errors import SetupError
from vqagate.core.notice import NOTICE


def doctor(
    as_json: Annotated[bool, typer.Option("--json", help="Print `ok` and `checks` as JSON.")] = False,
    config: ConfigOption = None,
) -> None:
    """Check this installation, without patient data. Exits 1 if a check fails, and names its cure."""
    checks = []
    for check in _checks(config):
        checks.append(check)
        if not as_json:
            typer.echo(f"{'ok  ' if check.ok else 'FAIL'}  {check.name}: {printable(check.detail)}")
    failed = sum(not check.ok for check in checks)
    if as_json:
        typer.echo(json.dumps({"ok": not failed, "checks": list(map(asdict, checks))}, indent=2))
    else:
        typer.echo(f"{failed} of {len(checks)} checks failed." if failed else "All checks passed.")
        typer.echo(NOTICE, err=True)
    raise typer.Exit(1 if failed else 0)


def _checks(config: Path | None) -> Iterator[Check]:
    from vqagate.config.loading import load_settings

    try:
        settings = load_settings(config)
    except SetupError as error:
        yield Check("settings", False, str(error))
        return
    yield Check("settings", True, "Every setting is known and in range.")

    from vqagate.cli.checkup.checks import run_checks

    yield from run_checks(settings)
