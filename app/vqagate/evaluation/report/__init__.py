"""Writes a study as `report.html`, `metrics.json` and `rows.csv`."""

import json
from pathlib import Path

from vqagate.evaluation.report.files import write_together
from vqagate.evaluation.report.page import render_page
from vqagate.evaluation.report.rows_csv import rows_csv
from vqagate.evaluation.study import Study


def write_report(shown: Study, recorded: Study, folder: Path, console: str) -> None:
    """People read `shown`, and programs `recorded`. Without --label, the two have different labels."""
    differs = shown.setup["label"] != recorded.setup["label"]
    added = {"report_label": shown.setup["label"], "report": shown.figures if differs else None}
    figures = json.dumps(recorded.figures | added, indent=2, allow_nan=False)
    files = {
        folder / "metrics.json": f"{figures}\n".encode(),
        folder / "rows.csv": rows_csv(recorded, shown.setup["label"]),
        folder / "report.html": render_page(shown, console).encode(),
    }
    write_together(files, private=True)  # questions are patient data
