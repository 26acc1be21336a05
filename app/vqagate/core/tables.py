"""Rows of a JSONL or CSV file as people save them, each with its place for error messages."""

import csv
import json
import os
import re
import shutil
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ValidationError

from vqagate.core.errors import DataError
from vqagate.core.limits import MIB

MAX_LINE_CHARS = 4 * MIB
MAX_LINES_ABOVE_HEADER = 50
_SEPARATORS = ",;\t|"
_CLOCK = re.compile(r"(?:(?:(\d{1,4}):)?(\d{1,4}):)?(\d{1,12}(?:[.,]\d{0,20})?(?:e-\d+)?) ?s?", re.ASCII)

_Row = TypeVar("_Row", bound=BaseModel)


@dataclass(frozen=True, slots=True)
class Place:
    path: Path
    line: int

    def __str__(self) -> str:
        return f"{self.path}, line {self.line}"


def _as_text(value: object) -> object:
    """An answer such as 3, true or a list of tools is often saved without quotes."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int | float):
        return str(value).removesuffix(".0")
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return ", ".join(value)
    # Text pasted from a document or a web page often has no-break spaces.
    return value.replace("\xa0", " ").strip() if isinstance(value, str) else value


def _as_seconds(value: object) -> float | None:
    """From 83.5, 83,5, 1:23.5 or 0:01:23.5. A column of that name may also hold dates, which say nothing."""
    if not (match := _CLOCK.fullmatch(str(value).strip())):
        return None
    hours, minutes, seconds = (float(each.replace(",", ".")) for each in match.groups("0"))
    return 3600 * hours + 60 * minutes + seconds


Text = Annotated[str, BeforeValidator(_as_text)]
Seconds = Annotated[float | None, BeforeValidator(_as_seconds)]


def read_rows(path: Path, model: type[_Row]) -> Iterator[tuple[Place, _Row]]:
    """The format is told by the content, because people save either under any name."""
    first = next((line.lstrip() for line in read_lines(path) if line.strip()), "{")
    required = [name for name, field in model.model_fields.items() if field.is_required()]
    is_json = first.startswith(("{", "[")) or path.suffix.lower() in {".jsonl", ".ndjson", ".json"}
    for place, fields in json_objects(path) if is_json else _csv_records(path, required):
        yield place, validated(model, fields, place)


def read_lines(path: Path) -> Iterator[str]:
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_CHARS + 1), ""), 1):
                if len(line) > MAX_LINE_CHARS:
                    raise DataError(f"{Place(path, number)}: longer than {MAX_LINE_CHARS // MIB} MB.")
                if "\0" in line:
                    raise UnicodeError
                yield line
    except OSError as error:
        raise DataError(f"{path} cannot be read: {error.strerror}.") from None
    except UnicodeError:
        raise DataError(f"{path} is not UTF-8 text. Save it as UTF-8 (in Excel: CSV UTF-8).") from None


def json_objects(path: Path) -> Iterator[tuple[Place, dict[str, Any]]]:
    for number, line in enumerate(read_lines(path), 1):
        if not line.strip():
            continue
        place = Place(path, number)
        try:
            # pandas writes a missing value as NaN.
            value = json.loads(line, parse_constant=lambda _: None)
        except (ValueError, RecursionError) as error:
            cause = error.msg if isinstance(error, json.JSONDecodeError) else "nested too deeply or too long"
            raise DataError(f"{place}: not valid JSON ({cause}). Write one whole object a line.") from None
        if not isinstance(value, dict):
            raise DataError(f"{place}: not a JSON object. Write one object a line, with no list around them.")
        yield place, dict(zip(_field_names(value, place), value.values(), strict=True))


def validated(model: type[_Row], fields: dict[str, Any], place: Place | Path) -> _Row:
    """A blank field counts as left out."""
    given = {name: value for name, value in fields.items() if not _is_blank(value)}
    try:
        return model.model_validate(given)
    except ValidationError as error:
        fault = error.errors(include_input=False)[0]
    cause = "missing or empty" if fault["type"] == "missing" else fault["msg"].removeprefix("Value error, ")
    raise DataError(f"{place}: {'.'.join(map(str, fault['loc']))}: {cause.rstrip('.')}.")


def _is_blank(value: object) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


def _field_name(name: str) -> str:
    return re.sub(r"[\s-]+", "_", name.strip().casefold())


def _field_names(names: Collection[str], place: Place) -> list[str]:
    fields = [_field_name(name) for name in names]
    named = [field for field in fields if field]
    if len(set(named)) < len(named):
        raise DataError(f"{place}: two fields have the same name.")
    return fields


def _csv_records(path: Path, required: list[str]) -> Iterator[tuple[Place, dict[str, Any]]]:
    above, separator = _find_header(path, required)
    lines = chain(islice(read_lines(path), above, None), ["\n"])
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    place = Place(path, above + 1)
    try:
        names = _field_names(next(reader), place)
        last_named = max(column for column, name in enumerate(names) if name)
        while True:
            place = Place(path, above + reader.line_num + 1)
            if (cells := next(reader, None)) is None:
                return
            if not "".join(cells).strip() or [_field_name(cell) for cell in cells] == names:
                continue
            if "".join(cells[last_named + 1 :]).strip():
                raise DataError(f"{place}: more cells than the header has. Quote any with {separator!r}.")
            if any(_swallows_rows(cell, separator) for cell in cells):
                raise DataError(f"{place}: a quote is not closed.")
            yield place, dict(zip(names, cells, strict=False))
    except csv.Error as error:
        raise DataError(f"{place}: not valid CSV ({error}). Check its quotes.") from None


def _swallows_rows(cell: str, separator: str) -> bool:
    """An unclosed quote runs on to the end of the file, or through the first of the next pair of quotes."""
    has_lines = "\n" in cell or "\r" in cell
    return has_lines and separator in cell and (cell.endswith("\n") or cell.count('"') % 2 == 1)


def _find_header(path: Path, required: list[str]) -> tuple[int, str]:
    """The number of lines above the header, and the separator."""
    missing = required
    for above, line in enumerate(islice(read_lines(path), MAX_LINES_ABOVE_HEADER + 1)):
        for separator in _SEPARATORS:
            names = {_field_name(cell.strip().strip('"')) for cell in line.split(separator)}
            missing = min(missing, [name for name in required if name not in names], key=len)
            if not missing:
                return above, separator
    columns = ", ".join(required)
    raise DataError(f"{path} has no header with the columns {columns}: it lacks {', '.join(missing)}.")


def write_whole(path: Path, data: bytes) -> None:
    """A kill or a full disk leaves the file as it was."""
    path = path.resolve()
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        with partial.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if path.exists():
            shutil.copymode(path, partial)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
