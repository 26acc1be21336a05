"""Writes a study as `report.html`, `metrics.json` and `rows.csv`."""

import json
from pathlib import Path

from vqagate.evaluation.report.files import write_together
from vqagate.evaluation.report.page import render_page
from vqagate.evaluation.report.rows_csv import rows_csv
from vqagate.evaluation.study import Study


def write_report(study: Study, folder: Path, featured_method: str) -> None:
    """`featured_method` picks the most confident wrong answers."""
    figures = json.dumps(study.figures, indent=2, allow_nan=False)
    files = {
        folder / "metrics.json": f"{figures}\n".encode(),
        folder / "rows.csv": rows_csv(study),
        folder / "report.html": render_page(study, featured_method).encode(),
    }
    write_together(files, private=True)  # questions are patient data
