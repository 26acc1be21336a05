"""What several commands share."""

import unicodedata
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from vqagate.core.errors import SetupError

if TYPE_CHECKING:
    from vqagate.config.parts import Parts
    from vqagate.config.settings import Settings

ConfigOption = Annotated[
    Path | None, typer.Option("--config", help="A TOML file of settings. VQAGATE_ variables outrank it.")
]
DatasetArgument = Annotated[Path, typer.Argument(help="A table, a file of boxes, or a data set's folder.")]
CasePatternOption = Annotated[
    str | None, typer.Option(help="A regular expression that finds the case in each frame's path.")
]
VariantOption = Annotated[
    str | None, typer.Option(help="A folder's form of answers, such as Sentence or Classification.")
]


VocabularyOption = Annotated[
    list[Path] | None, typer.Option(help="A TOML file that extends the clinical label's vocabulary.")
]


def parts_with_methods(settings: "Settings", names: str | None) -> tuple["Parts", list[str]]:
    """The gate's parts, knowing every signal of `--methods`; and those signals' own names."""
    from vqagate.config.parts import Parts
    from vqagate.core.policy import GATE

    parts, listed = Parts(settings), (names or "").replace(",", " ").split()
    try:
        return parts, list(
            dict.fromkeys(GATE if name.lower() == GATE else parts.add_signal(name) for name in listed)
        )
    except SetupError as error:
        raise typer.BadParameter(str(error), param_hint="--methods") from None


def require_eval_extra() -> None:
    modules = ("defusedxml", "filelock", "matplotlib", "openpyxl", "pyarrow", "sacrebleu", "yaml")
    if not all(map(find_spec, modules)):
        raise SetupError("This command needs the eval extra. In a checkout: pip install '.[eval]'")


def printable(text: str) -> str:
    """A model's or a file's text on one line, without the escapes that a terminal would obey."""
    return "".join(" " if unicodedata.category(char) in {"Cc", "Cs"} else char for char in text)


def listed_names(given: list[str] | None) -> tuple[str, ...]:
    """Of a flag that may be repeated, or hold several names with commas between them."""
    return tuple(name.strip() for listed in given or () for name in listed.split(",") if name.strip())
