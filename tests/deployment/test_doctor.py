import json
import subprocess
import time

import numpy as np
import pytest
from typer.testing import CliRunner

from tests.support.calibrations import calibration
from tests.support.model_server import model_server
from tests.support.paths import VQAGATE
from tests.support.service import environment, reserved_port
from tests.support.weightless import WORD_ENCODER, WordAligner
from vqagate.cli import app
from vqagate.config import wiring
from vqagate.core.backbone import FastPath


def aligner(settings, role):
    model = WordAligner()
    model.fast_paths, model.embed = [], WORD_ENCODER.embed
    return model


@pytest.fixture
def failures(monkeypatch, tmp_path):
    """Runs the command on weightless aligners and a mock server, and gives each failure's detail by name."""
    monkeypatch.setattr(wiring, "build_aligner", aligner)

    def run(**settings):
        usual = {
            "profile": "cpu",
            "data_dir": tmp_path / "data",
            "backbone_url": server.url,
            "backbone": "vlm",
        }
        env = {f"VQAGATE_{name.upper()}": str(value) for name, value in (usual | settings).items()}
        result = CliRunner().invoke(app, ["doctor", "--json"], env=env, catch_exceptions=False)
        report = json.loads(result.stdout[result.stdout.index('{\n  "ok"') :])
        failed = {check["name"]: check["detail"] for check in report["checks"] if not check["ok"]}
        assert (report["ok"], result.exit_code) == (not failed, int(bool(failed)))
        return failed

    with model_server() as server:
        run.server = server
        yield run


def test_a_sound_installation_passes(failures):
    assert failures() == {}


@pytest.mark.parametrize(
    ("settings", "name", "cure"),
    [
        ({"sample": 5}, "settings", "Did you mean VQAGATE_SAMPLES"),
        ({"backbone_url": "", "backbone": "/no/such/folder"}, "model: backbone", "neither a model's folder"),
        (
            {"backbone_url": "", "backbone": "/no/such/folder", "dtype": "float16"},
            "precision",
            "VQAGATE_DTYPE=auto",
        ),
        ({"backbone_url": f"http://127.0.0.1:{reserved_port()}/v1"}, "model server", "VQAGATE_BACKBONE_URL"),
        ({"data_dir": __file__}, "store", "VQAGATE_DATA_DIR"),
        ({"calibration": __file__}, "calibration", "not a calibration file"),
    ],
)
def test_each_failure_names_its_cure(failures, settings, name, cure):
    assert cure in failures(**settings)[name]


def test_a_server_that_is_slower_than_the_deadline_fails_with_both_cures(failures):
    def after_a_wait(body):
        time.sleep(0.02)  # so that every reply is late, however fast the machine
        return body["n"]

    failures.server.choices = after_a_wait
    failed = failures(deadline_seconds=0.01)
    assert "VQAGATE_DEADLINE_SECONDS" in failed["speed"]
    assert "draws samples together" in failed["deadline"]


def test_a_missing_gpu_is_a_failure_and_the_store_is_still_checked(failures, monkeypatch):
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    failed = failures(profile="gpu", data_dir=__file__)
    assert ("VQAGATE_PROFILE=cpu" in failed["device"], "store" in failed) == (True, True)


def test_a_model_that_computes_nonsense_fails_and_so_does_a_fast_path(failures, monkeypatch):
    def broken(settings, role):
        model = aligner(settings, role)
        model.logits = lambda pairs: np.zeros((len(pairs), 3))
        model.fast_paths = [FastPath("fused-layers", "failed", "It differs.")] * (role == "embedding")
        return model

    monkeypatch.setattr(wiring, "build_aligner", broken)
    failed = failures()
    assert "VQAGATE_ENTAILMENT_MODEL" in failed["model: entailment"]
    assert "VQAGATE_FAST_PATHS=false" in failed["fast path: embedding, fused-layers"]


@pytest.mark.parametrize(
    ("fields", "cure"),
    [
        ({"configuration": {"samples": 20}}, None),
        ({"configuration": {"samples": 10}}, "samples was 10 and is now 20"),
        ({"configuration": {"dialect": "no extra fields"}}, "run `generate` and `calibrate` again"),
        (
            {"configuration": {"samples": 20}, "scored_with": {"guard_rules": 1}},
            "vqagate calibrate RUN.jsonl",
        ),
        ({}, "Record a run with `vqagate generate`"),
    ],
)
def test_a_calibration_passes_only_if_its_bound_would_be_stated(
    failures, tmp_path, monkeypatch, fields, cure
):
    monkeypatch.setattr(wiring, "identify", lambda *_: "unread")
    calibration(checks=["premise", "mirror"], **fields).write(tmp_path / "file.json")
    failed = failures(calibration=tmp_path / "file.json")
    assert list(failed) == (["calibration"] if cure else [])
    assert cure is None or cure in failed["calibration"]


@pytest.mark.models
def test_the_cpu_profile_passes_with_every_fast_path_on(tmp_path):
    env = environment(data_dir=tmp_path, deadline_seconds=300, max_new_tokens=4, samples=5)
    report = json.loads(subprocess.check_output([*VQAGATE, "doctor", "--json"], env=env, timeout=900))
    details = {check["name"]: check["detail"] for check in report["checks"]}
    assert report["ok"]
    assert "is allowed" in details["fast path: backbone, shared-prefix"]
    assert "times one ungated answer" in details["speed"]
