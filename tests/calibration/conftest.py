import json

import pytest
from typer.testing import CliRunner

from tests.support.studies import write_jsonl
from tests.support.weightless import ScriptedBackbone, without_weights
from vqagate.cli import app
from vqagate.config import wiring
from vqagate.config.description import describe_backbone, describe_settings
from vqagate.config.settings import Settings


@pytest.fixture(autouse=True)
def _weightless_models(monkeypatch):
    without_weights(monkeypatch)
    monkeypatch.setattr(wiring, "build_backbone", lambda settings: ScriptedBackbone())


@pytest.fixture
def configuration():
    return describe_settings(Settings().with_profile("cpu"), False) | describe_backbone(ScriptedBackbone())


@pytest.fixture
def calibrate(tmp_path):
    """Runs the command, and gives its exit code, its output and its file."""

    def run(rows, *flags, max_risk=0.1):
        path, out = write_jsonl(tmp_path / "run.jsonl", rows), tmp_path / "calibration.json"
        arguments = ["calibrate", str(path), "--max-risk", str(max_risk), "--out", str(out), *flags]
        result = CliRunner().invoke(app, arguments, catch_exceptions=False)
        return result.exit_code, result.output, json.loads(out.read_text()) if out.exists() else None

    return run
