"""What the first release stored opens whole, and what it offered is still there."""

import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.images import scene
from tests.support.lessons import WHERE, disc
from tests.support.paths import ROOT, program
from tests.support.service import ask, environment, serving
from tests.support.studies import command, dataset, read_jsonl
from tests.support.weightless import ANSWER, QUESTION, NumberingParaphraser, ScriptedBackbone, without_weights
from vqagate import Gate
from vqagate.config import wiring
from vqagate.config.settings import Settings
from vqagate.data.calibration_file import read_calibration
from vqagate.data.runs.rows import read_run

RELEASE = "0993dc5fe66e94fe4327f3cc286374c88dced95e"
FILES = Path(__file__).with_name("format-1")
REPLIES = json.loads((FILES / "replies.json").read_text())


def assert_holds(now, then):
    """Fields may have been added, at any depth."""
    if not isinstance(then, dict):
        assert now == then
        return
    for name, value in then.items():
        assert_holds(now[name], value)


def as_first_released(evidence):
    """That release showed the evidence as `draw`, in another layout."""
    return evidence and {
        "question": evidence["question"],
        "answer": {"text": evidence["most_likely_answer"], "cut_off": evidence["cut_off"]},
        "samples": evidence["generated_answers"],
        "samples_requested": evidence.get("samples_requested"),
        "perturbed": evidence.get("perturbed_answers", []),
        "unfamiliar": evidence.get("unfamiliar", []),
    }


@pytest.fixture
def scripted(monkeypatch):
    without_weights(monkeypatch)
    monkeypatch.setattr(wiring, "build_backbone", lambda _: ScriptedBackbone())
    monkeypatch.setattr(wiring, "build_paraphraser", lambda _: NumberingParaphraser())


def test_its_store_gives_the_same_replies_and_takes_new_records(tmp_path):
    with closing(sqlite3.connect(tmp_path / "audit.sqlite3")) as connection:
        connection.executescript((FILES / "audit.sql").read_text())
    with serving(data_dir=tmp_path, policy="guarded", samples=5) as client:
        ask(client)
        new, *old = client.get("/v1/audit/decisions").json()
        for now, then in zip(old, REPLIES["/v1/audit/decisions"], strict=True):
            assert_holds(now | {"draw": as_first_released(now["evidence"])}, then)
        premise = {"subject": "grasper", "chance": 1}
        assert new["evidence"] == old[-1]["evidence"] | {"sight": {"premises": [premise]}}
        run = client.get(f"/v1/audit/configurations/{old[-1]['configuration_id']}/run").json()
        assert_holds(run, REPLIES["run"])
        assert client.get(f"/v1/audit/decisions/{old[-1]['id']}/meanings").json()[0]["is_the_answer"]


def test_its_reviews_are_marks_that_can_be_changed(tmp_path):
    with closing(sqlite3.connect(tmp_path / "audit.sqlite3")) as connection:
        connection.executescript((FILES / "audit.sql").read_text())
    then = REPLIES["/v1/audit/decisions"][-1]
    path = f"/v1/audit/decisions/{then['id']}"
    with serving(data_dir=tmp_path) as client:
        assert_holds(client.get(f"{path}/mark").json()["mark"], then["review"])
        changed = client.put(f"{path}/mark", json={"verdict": "right"}).json()
        assert (changed["review"]["verdict"], changed["disputed"]) == ("right", False)


def test_its_routes_settings_and_description_are_still_there():
    with serving(policy="guarded", samples=5) as client:
        paths = client.get("/openapi.json").json()["paths"]
        assert_holds(client.get("/v1/info").json(), REPLIES["/v1/info"] | {"paraphraser": None})
    gone = [path for path, methods in REPLIES["routes"].items() if set(methods) - paths.get(path, {}).keys()]
    assert gone == ["/v1/audit/decisions/{id}/review"]
    assert set(REPLIES["settings"]) <= Settings.model_fields.keys()


@pytest.mark.usefixtures("scripted")
def test_its_run_opens_whole_and_resumes(tmp_path):
    run = Path(shutil.copy(FILES / "run.jsonl", tmp_path))
    assert [row.model_dump(exclude_none=True) for _, row in read_run(run)] == read_jsonl(run)
    assert "2 new" in command("generate", dataset(tmp_path, frames=2), "--out", run, "--vl-uncertainty")


@pytest.mark.usefixtures("scripted")
def test_its_calibration_opens_whole_and_its_threshold_applies():
    path = FILES / "calibration.json"
    stored = json.loads(path.read_text())
    assert read_calibration(path).model_dump(mode="json") == stored
    with Gate(calibration=path) as gate:
        decision = gate.ask(scene(), QUESTION)
    assert (decision.answer, decision.risk.threshold) == (ANSWER, stored["thresholds"]["all"])


def test_a_backbone_that_it_trained_gives_the_same_answers(tmp_path):
    archive = subprocess.run(
        [program("git"), "archive", RELEASE, "app", "tests"], cwd=ROOT, capture_output=True
    )
    if archive.returncode:
        pytest.skip("Needs the project's git history, because no weights are committed.")
    subprocess.run(["tar", "-x"], input=archive.stdout, cwd=tmp_path, check=True)
    script = [sys.executable, Path(__file__).with_name("record_format_1.py"), "backbone", tmp_path]
    subprocess.run(script, env=environment() | {"PYTHONPATH": f"{tmp_path}/app:{tmp_path}"}, check=True)
    settings = Settings(profile="cpu", dtype="float32", backbone=str(tmp_path / "ours"), seed=0)
    backbone, frame = wiring.build_backbone(settings), disc("left", "top", "red")[0]
    texts = [each.text for each in backbone.answer(frame, WHERE, settings.sampling)]
    found = [texts, list(backbone.unfamiliar(frame, WHERE)), backbone.fingerprint]
    assert found == json.loads((tmp_path / "answers.json").read_text())
