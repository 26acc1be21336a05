"""Gathers the settings from arguments, the environment and a TOML file, and names any that is wrong."""

import difflib
import os
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_settings import EnvSettingsSource

from vqagate.config.settings import PREFIX, Settings
from vqagate.core.errors import SetupError

CONFIG_VARIABLE = f"{PREFIX}CONFIG"


def load_settings(config: str | os.PathLike[str] | None = None, **arguments: Any) -> Settings:
    """Arguments outrank the environment, and that outranks the file."""
    _refuse_unknown(arguments, list(Settings.model_fields))
    variables = [name.upper() for name in os.environ if name.upper().startswith(PREFIX)]
    _refuse_unknown(variables, [CONFIG_VARIABLE, *(PREFIX + name.upper() for name in Settings.model_fields)])
    stored = _read_toml(Path(path)) if (path := config or os.environ.get(CONFIG_VARIABLE)) else {}
    try:
        return Settings(**stored | EnvSettingsSource(Settings)() | arguments)
    except ValidationError as error:
        faults = [
            "".join(f"{PREFIX}{str(name).upper()} ({name}): " for name in fault["loc"][:1])
            + fault["msg"].removeprefix("Value error, ")
            for fault in error.errors()
        ]
        raise SetupError(f"Bad setting. {'; '.join(faults)}.") from None


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise SetupError(f"The settings file {path} cannot be read: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise SetupError(f"The settings file {path} is not valid UTF-8 TOML: {error}.") from None
    values = {name.lower().replace("-", "_").removeprefix(PREFIX.lower()): table[name] for name in table}
    if len(values) < len(table):
        raise SetupError(f"The settings file {path} gives one setting twice, in different spellings.")
    _refuse_unknown(values, list(Settings.model_fields))
    return values


def _refuse_unknown(names: Iterable[str], known: list[str]) -> None:
    bare = {name.removeprefix(PREFIX): name for name in known}
    for name in names:
        if name not in known:
            close = difflib.get_close_matches(name.removeprefix(PREFIX), bare, n=1, cutoff=0.75)
            hint = (
                f"Did you mean {bare[close[0]]}?"
                if close
                else "docs/reference/settings.md lists the settings."
            )
            raise SetupError(f"Unknown setting {name}. {hint}")
