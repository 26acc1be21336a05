"""The report as one HTML file that loads nothing and runs no script."""

import base64
import io
import re
from dataclasses import dataclass
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from vqagate.core.errors import InputError
from vqagate.data.datasets.images import has_image, open_image
from vqagate.evaluation.measures import Measure
from vqagate.evaluation.report import opening, plots
from vqagate.evaluation.row_result import RowResult
from vqagate.evaluation.study import RunResult, Study
from vqagate.store.entries import ID_PATTERN

_FEWEST_CARDS, _MOST_CARDS = 8, 24
_THUMBNAIL = (400, 300)


@dataclass(frozen=True)
class _Card:
    row: RowResult
    frame: str | None
    link: str | None  # to its decision in the console


@dataclass(frozen=True)
class _Section:
    run: RunResult
    curves: str | None
    histograms: str | None
    reliability: str | None
    featured: Measure | None
    surest_wrong: list[_Card]


def render_page(study: Study, console: str) -> str:
    environment = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    sections = [_section(study, run, console) for run in study.runs]
    # The last columns of a wide table scroll out of sight.
    columns = sorted(study.methods, key=lambda method: method.name != study.service.method)
    known = {each.name: each for each in study.methods}
    return environment.get_template("page.html").render(
        study=study, sections=sections, opening=opening, columns=columns, known=known
    )


def _section(study: Study, run: RunResult, console: str) -> _Section:
    if (featured := study.leading(run)) is None:
        return _Section(run, None, None, None, None, [])
    name = featured.name
    wrong = [row for row in run.rows if not row.right and not row.error]
    wrong.sort(key=lambda row: (bool(row.outcomes[name].reasons), row.outcomes[name].rank))
    cards = min(max(run.figures["methods"][name]["served_wrong_rows"], _FEWEST_CARDS), _MOST_CARDS)
    stated = run.figures["probability_correct"]
    return _Section(
        run,
        _data_url("image/svg+xml", plots.curves(run)),
        _data_url("image/svg+xml", plots.histograms(run, study.setup["thresholds"])),
        stated and _data_url("image/svg+xml", plots.reliability(stated["bins"])),
        featured,
        [_Card(row, thumbnail(row.image), _link(row.decision_id, console)) for row in wrong[:cards]],
    )


def _link(decision_id: str | None, console: str) -> str | None:
    is_an_id = decision_id and re.fullmatch(ID_PATTERN, decision_id)
    return f"{console.rstrip('/')}/#review/{decision_id}" if is_an_id else None


def thumbnail(path: Path | None) -> str | None:
    try:
        # A run made elsewhere may name anything, a pipe that never ends included.
        if path is None or not has_image(path):
            return None
        frame = open_image(path)
    except (InputError, OSError):
        return None
    frame.thumbnail(_THUMBNAIL)
    buffer = io.BytesIO()
    frame.save(buffer, "JPEG", quality=80)
    return _data_url("image/jpeg", buffer.getvalue())


def _data_url(media_type: str, data: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(data).decode()}"
