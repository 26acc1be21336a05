"""Writes a study as `report.html`, `metrics.json` and `rows.csv`."""

import json
from pathlib import Path

from vqagate.evaluation.report.page import render_page
from vqagate.evaluation.report.rows_csv import write_rows
from vqagate.evaluation.study import Study


def write_report(study: Study, folder: Path, featured_method: str) -> None:
    """`featured_method` picks the most confident wrong answers."""
    figures = json.dumps(study.figures, indent=2, allow_nan=False)
    (folder / "metrics.json").write_text(figures + "\n", encoding="utf-8")
    write_rows(study, folder / "rows.csv")
    (folder / "report.html").write_text(render_page(study, featured_method), encoding="utf-8")
