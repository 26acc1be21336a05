"""A timeline as one page, which loads nothing, runs no script and holds no frame."""

from collections.abc import Mapping
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from vqagate.core.errors import DataError
from vqagate.core.files import check_output
from vqagate.core.notice import NOTICE
from vqagate.data.fields import reading
from vqagate.evaluation.timeline.tracks import Timeline


def check_page(path: Path) -> None:
    """Only a page is replaced: any other file may be a recording or a timeline."""
    check_output(path)
    if path.is_file() and path.suffix.lower() not in {".html", ".htm"}:
        with reading(path), path.open("rb") as file:
            if file.readline(100).strip() not in {b"", b"<!doctype html>"}:
                raise DataError(f"{path} exists, and is not a page. Name another --report.")


def _clock(seconds: float) -> str:
    minutes, tenths = divmod(round(10 * seconds), 600)
    start = f"{minutes // 60}:{minutes % 60:02}" if minutes >= 60 else minutes
    return f"{start}:{tenths / 10:04.1f}".removesuffix(".0")


def render_page(parts: Mapping[int, Timeline], failure: str | None) -> str:
    environment = Environment(
        loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    environment.filters["clock"] = _clock
    environment.filters["across"] = lambda time, part: f"{100 * time / part.length:.3f}%"
    return environment.get_template("page.html").render(parts=parts, failure=failure, notice=NOTICE)
