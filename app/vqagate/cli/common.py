"""What several commands share."""

import unicodedata
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from vqagate.errors import SetupError

if TYPE_CHECKING:
    from vqagate.gate.methods import Method

ConfigOption = Annotated[
    Path | None, typer.Option("--config", help="A TOML file of settings. VQAGATE_ variables outrank it.")
]
DatasetArgument = Annotated[
    Path, typer.Argument(help="A JSONL or CSV file, or an EndoVis18-VQA or PitVQA folder.")
]
VariantOption = Annotated[
    str | None, typer.Option(help="A folder's form of answers, such as Sentence or Classification.")
]


VocabularyOption = Annotated[
    list[Path] | None, typer.Option(help="A TOML file that extends the clinical label's vocabulary.")
]


def named_methods(names: str | None) -> list["Method"]:
    """All of them, when none is named."""
    from vqagate.gate.methods import SCORES

    listed = (names or "").lower().replace("_", "-").replace(",", " ").split()
    if unknown := [name for name in listed if name not in SCORES]:
        raise typer.BadParameter(f"{unknown[0]} is none of {', '.join(SCORES)}.", param_hint="--methods")
    return [SCORES[name] for name in dict.fromkeys(listed or SCORES)]


def require_eval_extra() -> None:
    if not all(find_spec(module) for module in ("filelock", "matplotlib", "sacrebleu")):
        raise SetupError("This command needs the eval extra. In a checkout: pip install '.[eval]'")


def printable(text: str) -> str:
    """A model's or a file's text on one line, without the escapes that a terminal would obey."""
    return "".join(" " if unicodedata.category(char) in {"Cc", "Cs"} else char for char in text)


def listed_names(given: list[str] | None) -> tuple[str, ...]:
    """Of a flag that may be repeated, or hold several names with commas between them."""
    return tuple(name.strip() for listed in given or () for name in listed.split(",") if name.strip())
