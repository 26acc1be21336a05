"""What several commands share."""

import unicodedata
from pathlib import Path
from typing import Annotated

import typer

ConfigOption = Annotated[
    Path | None, typer.Option("--config", help="A TOML file of settings. VQAGATE_ variables outrank it.")
]


def printable(text: str) -> str:
    """A model's or a file's text on one line, without the escapes that a terminal would obey."""
    return "".join(" " if unicodedata.category(char) in {"Cc", "Cs"} else char for char in text)
