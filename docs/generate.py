"""Writes the manual's tables of settings and routes from the code.

    make docs

Each table stands between `<!-- NAME -->` and `<!-- /NAME -->` on its page.
"""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from vqagate.config.loading import CONFIG_VARIABLE
from vqagate.config.settings import PREFIX, PROFILE_MODELS, Settings
from vqagate.server import paths
from vqagate.server.app import create_app

REFERENCE = Path(__file__).parent / "reference"
# OpenAPI describes neither a WebSocket nor a page.
OTHER_ROUTES = [
    (f"`WS {paths.LIVE}`", "Follow [live video](../guides/live.md#over-a-websocket)."),
    ("`GET /`", "The console."),
    ("`GET /docs`", "Every route's fields."),
]


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(row)} |" for row in [header, *rows]]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])


def default(name: str, schema: dict[str, Any]) -> str:
    value = schema["default"]
    if value in (None, "", []):
        return "the profile's" if name in PROFILE_MODELS["cpu"] else ""
    return f"`{str(value).lower() if isinstance(value, bool) else value}`"


def allowed(schema: dict[str, Any]) -> str:
    """A setting's choices or range, if it has any."""
    schema = schema.get("anyOf", [schema])[0]
    if "enum" in schema:
        return ", ".join(f"`{choice}`" for choice in schema["enum"])
    if "maxLength" in schema:
        return f"up to {schema['maxLength']:,} characters"
    if "exclusiveMinimum" in schema:
        return f"up to {schema['maximum']:,}"
    if "exclusiveMaximum" in schema:
        limit = schema["exclusiveMaximum"]
        return f"{schema['minimum']:,}–{limit - 1:,}" if schema["type"] == "integer" else f"below {limit:g}"
    return f"{schema['minimum']:,}–{schema['maximum']:,}" if "minimum" in schema else ""


def settings_table() -> str:
    rows = []
    for name, schema in Settings.model_json_schema()["properties"].items():
        meaning = " ".join(schema["description"].split())
        if values := allowed(schema):
            meaning = f"{meaning.removesuffix('.')} ({values})."
        rows.append((f"`{PREFIX}{name.upper()}`", default(name, schema), meaning))
    rows.append((f"`{CONFIG_VARIABLE}`", "", "The TOML file."))
    return table(["Variable", "Default", "Meaning"], rows)


def profiles_table() -> str:
    rows = [
        (f"`{role}`", *(models[role] for models in PROFILE_MODELS.values())) for role in PROFILE_MODELS["cpu"]
    ]
    return table(["Model", *(f"`{profile}`" for profile in PROFILE_MODELS)], rows)


def job(operation: dict[str, Any]) -> str:
    """The first sentence of a route's docstring, or else its name."""
    text = " ".join(operation.get("description", f"{operation['summary']}.").split())
    return re.split(r"(?<=\.) ", text)[0]


def routes_table() -> str:
    # Assembling the routes reads only the settings, so no model is loaded and no store is opened.
    service: Any = SimpleNamespace(settings=Settings.model_construct())
    described = create_app(service, on_loopback=True, renewal=service).openapi()["paths"]
    rows = [
        (f"`{method.upper()} {path}`", job(operation))
        for path, operations in described.items()
        for method, operation in operations.items()
    ]
    return table(["Route", "Job"], [*rows, *OTHER_ROUTES])


TABLES = {
    "settings.md": {"settings": settings_table, "profiles": profiles_table},
    "api.md": {"routes": routes_table},
}


def current_text(page: str) -> str:
    """The page as it should be."""
    text = (REFERENCE / page).read_text(encoding="utf-8")
    for name, make in TABLES[page].items():
        start, end = f"<!-- {name} -->", f"<!-- /{name} -->"
        text = f"{text[: text.index(start)]}{start}\n\n{make()}\n\n{text[text.index(end) :]}"
    return text


if __name__ == "__main__":
    for page in TABLES:
        (REFERENCE / page).write_text(current_text(page), encoding="utf-8")
