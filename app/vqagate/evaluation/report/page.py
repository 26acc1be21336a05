"""The report as one HTML file that loads nothing and runs no script."""

import base64
import io
from dataclasses import dataclass
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from vqagate.core.errors import InputError
from vqagate.data.datasets.images import has_image, open_image
from vqagate.evaluation.assessment import RowResult
from vqagate.evaluation.measures import Measure
from vqagate.evaluation.report import plots
from vqagate.evaluation.study import RunResult, Study

_WRONG_ANSWERS_SHOWN = 8
_THUMBNAIL = (400, 300)


@dataclass(frozen=True)
class _Section:
    run: RunResult
    curves: str | None
    histograms: str | None
    reliability: str | None
    featured: Measure | None
    surest_wrong: list[tuple[RowResult, str | None]]  # with their frames


def render_page(study: Study, featured_method: str) -> str:
    environment = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    sections = [_section(study, run, featured_method) for run in study.runs]
    return environment.get_template("page.html").render(
        study=study, sections=sections, known={each.name: each for each in study.methods}
    )


def _section(study: Study, run: RunResult, preferred: str) -> _Section:
    if not run.methods:
        return _Section(run, None, None, None, None, [])
    featured = next((each for each in run.methods if each.name == preferred), run.methods[0])
    wrong = [row for row in run.rows if not row.right and row.outcomes[featured.name].score is not None]
    wrong.sort(key=lambda row: row.outcomes[featured.name].rank)
    stated = run.figures["probability_correct"]
    return _Section(
        run,
        _data_url("image/svg+xml", plots.curves(run)),
        _data_url("image/svg+xml", plots.histograms(run, study.setup["thresholds"])),
        stated and _data_url("image/svg+xml", plots.reliability(stated["bins"])),
        featured,
        [(row, _thumbnail(row.image)) for row in wrong[:_WRONG_ANSWERS_SHOWN]],
    )


def _thumbnail(path: Path | None) -> str | None:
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
