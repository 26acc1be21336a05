"""What several commands share."""

import unicodedata
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from vqagate.errors import SetupError

ConfigOption = Annotated[
    Path | None, typer.Option("--config", help="A TOML file of settings. VQAGATE_ variables outrank it.")
]


def require_eval_extra() -> None:
    if not all(find_spec(module) for module in ("filelock", "matplotlib", "sacrebleu")):
        raise SetupError("This command needs the eval extra. In a checkout: pip install '.[eval]'")


def printable(text: str) -> str:
    """A model's or a file's text on one line, without the escapes that a terminal would obey."""
    return "".join(" " if unicodedata.category(char) in {"Cc", "Cs"} else char for char in text)
