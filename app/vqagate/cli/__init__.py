"""The `vqagate` command. Each command makes its heavy imports itself, so that `--help` is quick."""

import os
import sys

import typer

from vqagate.cli.ask import ask
from vqagate.cli.calibrate import calibrate
from vqagate.cli.doctor import doctor
from vqagate.cli.evaluate import evaluate
from vqagate.cli.export import export
from vqagate.cli.finetune import finetune
from vqagate.cli.generate import generate
from vqagate.cli.inspect import inspect
from vqagate.cli.serve import serve
from vqagate.cli.store import backup, erase, migrate, restore
from vqagate.cli.watch import watch
from vqagate.core.errors import VqagateError
from vqagate.core.notice import NOTICE
from vqagate.server.logs import configure_logging

app = typer.Typer(
    help=f"Answer questions about surgical frames, or abstain.\n\n{NOTICE}",
    no_args_is_help=True,
    add_completion=False,
    # Rich tracebacks can print local variables, and those hold patient data.
    pretty_exceptions_enable=False,
)
for command in (serve, ask, watch, doctor, inspect, generate, evaluate, calibrate, finetune):
    app.command()(command)
for upkeep in (export, erase, backup, restore, migrate):
    app.command(rich_help_panel="The audit store")(upkeep)


def main() -> None:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    os.environ["TORCH_DISABLE_NATIVE_JIT"] = "1"  # torch then does not even look for Triton
    if not sys.stderr.isatty():
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    # Warnings go to standard error, so that what a command prints stays its result.
    configure_logging("warning")
    try:
        app()
    except VqagateError as error:
        typer.echo(f"Error: {error}", err=True)
        sys.exit(1)
