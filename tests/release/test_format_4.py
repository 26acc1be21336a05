"""What 2b11679 stored opens whole: store format 4, a run with `sight`, calibration 2 and backbone 2."""

import hashlib
import json
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from tests.release.toy_model import Toy, frame
from tests.support.paths import MODELS, ROOT, program
from tests.support.service import ask, bearer, environment, serving
from tests.support.studies import command
from vqagate import Gate

RELEASE = "2b116791f2a49c4a9c3fd5b61b72659cc5d9bf38"
FILES = Path(__file__).with_name("format-4")
REPLIES, RESULTS = (json.loads((FILES / name).read_text()) for name in ("replies.json", "results.json"))
IDS = REPLIES["ids"]
SETTINGS = {"reviewer_keys": "ann,bob,cy", "frame_retention_days": 36_500}


def assert_holds(now, then, where="", tolerance=0.0):
    """Fields may have been added, at any depth."""
    if isinstance(then, dict):
        for name, value in then.items():
            assert name in now, f"{where}.{name}"
            assert_holds(now[name], value, f"{where}.{name}", tolerance)
    elif isinstance(then, list):
        assert len(now) == len(then), where
        for number, pair in enumerate(zip(now, then, strict=True)):
            assert_holds(*pair, f"{where}[{number}]", tolerance)
    else:
        assert now == (pytest.approx(then, abs=tolerance) if isinstance(then, float) else then), where


@pytest.fixture
def client(store, tmp_path, monkeypatch):
    """On the stored SQLite, and on a PostgreSQL that it has been moved to."""
    (folder := tmp_path / "data").mkdir()
    with closing(sqlite3.connect(folder / "audit.sqlite3")) as connection:
        connection.executescript((FILES / "audit.sql").read_text())
    if url := store.get("database_url"):
        with monkeypatch.context() as patch:
            patch.setenv("VQAGATE_DATA_DIR", str(folder))
            patch.setenv("VQAGATE_FRAME_RETENTION_DAYS", "36500")
            command("migrate", "--to", url)
    with serving(**SETTINGS, **store) as client:
        yield client


def read(client, path, key="bob", **query):
    return client.get(f"/v1/audit/{path}", params=query, headers=bearer(key))


def test_its_store_gives_the_same_records_frames_marks_and_sample(client):
    listed = [{name: it[name] for name in it.keys() - {"marks_hidden"}} for it in REPLIES["decisions"]]
    assert_holds(read(client, "decisions").json(), listed)
    for verdict, ids in REPLIES["by_verdict"].items():
        if verdict in {"right", "wrong"}:  # that release also listed the disputed there
            ids = [each for each in ids if each not in REPLIES["by_verdict"]["disputed"]]
        assert [it["id"] for it in read(client, "decisions", verdict=verdict, order="oldest").json()] == ids
    for id, digest in REPLIES["frames"].items():
        assert hashlib.sha256(read(client, f"decisions/{id}/frame").content).hexdigest() == digest
    # The sample's design has changed, and with it the chances and what is estimated from them.
    promise = {name: REPLIES["of_ann"]["promise"][name] for name in ("state", "agreements", "disputes")}
    for path, then in (REPLIES["of_ann"] | {"promise": promise}).items():
        assert_holds(read(client, path, "ann").json(), then, path, tolerance=1e-9)
    run = read(client, f"configurations/{REPLIES['run']['configuration']}/run").text.splitlines()
    rows = {row["decision_id"]: row for row in map(json.loads, run)}
    for then in REPLIES["run"]["rows"]:
        assert_holds(rows[then["decision_id"]], {it: then[it] for it in then.keys() - {"review_chance"}})
    assert read(client, f"decisions/{IDS['erased']}").status_code == 404


def test_its_reviews_count_as_they_did_and_the_work_goes_on(client):
    def in_force(name):
        found = read(client, f"decisions/{IDS[name]}").json()
        return found["review"]["verdict"], found["disputed"], found["settled"]

    def put(name, route, key, verdict):
        path = f"/v1/audit/decisions/{IDS[name]}/{route}"
        client.put(path, json={"verdict": verdict}, headers=bearer(key)).raise_for_status()

    assert in_force("settled") == ("wrong", False, True)
    assert in_force("disputed") == ("wrong", True, False)
    # That release had a route by which the last reviewer prevailed, even with no verdict.
    assert in_force("overridden") == ("right", True, False)
    assert in_force("taken_back") == (None, False, False)

    put("overridden", "settlement", "cy", "wrong")
    put("skipped", "mark", "ann", "right")
    assert in_force("overridden") == ("wrong", False, True)
    assert read(client, "queue", "ann").json() == []
    new = ask(client).json()["id"]
    assert [it["id"] for it in read(client, "decisions", limit=2).json()] == [new, IDS["taken_back"]]
    used = {"configuration": REPLIES["run"]["configuration"]}
    assert client.post("/v1/audit/queue/next", params=used, headers=bearer("ann")).json()["blind"]
    erased = client.post("/v1/audit/erasures", json={"case": "OP9"}, headers=bearer("ann")).json()
    assert_holds(erased, REPLIES["of_ann"]["erasures"][0] | {"state": "complete"})


@pytest.mark.models
def test_its_run_gives_the_same_figures(tmp_path, monkeypatch):
    monkeypatch.setenv("VQAGATE_PROFILE", "cpu")
    monkeypatch.setenv("VQAGATE_MODELS_DIR", str(MODELS))
    methods = ",".join(RESULTS["metrics"]["methods"])
    command("evaluate", FILES / "run.jsonl", "--out", tmp_path, "--methods", methods, "--label", "clinical")
    assert_holds(json.loads((tmp_path / "metrics.json").read_text()), RESULTS["metrics"], tolerance=1e-9)


@pytest.mark.models
def test_its_calibration_makes_the_same_decisions_within_the_default_policy_and_states_no_bound():
    settings = {"profile": "cpu", "dtype": "float32", "models_dir": MODELS, "samples": 5}
    with (
        Gate(backbone=Toy(), calibration=FILES / "calibration.json", **settings) as gate,
        Gate(backbone=Toy(), **settings) as default,
    ):
        for colour, question, then in RESULTS["decisions"]:
            now, expected = gate.ask(frame(*colour), question).to_dict(), then | {"probability_correct": None}
            assert "the bound is 25%" in expected.pop("certificate")["statement"]
            assert "certificate" not in now
            if then["answer"] and (reasons := default.ask(frame(*colour), question).reasons):
                assert now["reasons"] == reasons
            else:
                assert_holds(now, expected, f"{colour} {question}", 1e-3)


@pytest.mark.models
def test_a_backbone_that_it_trained_makes_the_same_decisions(tmp_path):
    archive = subprocess.run(
        [program("git"), "archive", RELEASE, "app", "tests"], cwd=ROOT, capture_output=True
    )
    if archive.returncode:
        pytest.skip("Needs the project's git history, because no weights are committed.")
    subprocess.run(["tar", "-x"], input=archive.stdout, cwd=tmp_path, check=True)
    script = [sys.executable, Path(__file__).with_name("record_format_4.py"), "backbone", tmp_path]
    subprocess.run(script, env=environment() | {"PYTHONPATH": f"{tmp_path}/app:{tmp_path}"}, check=True)
    assert json.loads((tmp_path / "ours/vqagate.json").read_text())["format_version"] == 2
    decisions = json.loads((tmp_path / "decisions.json").read_text())
    assert {then["decision"] for *_, then in decisions} == {"answer", "abstain"}
    with Gate(backbone=tmp_path / "ours", seed=0, profile="cpu", dtype="float32", models_dir=MODELS) as gate:
        for image, question, then in decisions:
            assert_holds(gate.ask(tmp_path / image, question).to_dict(), then, f"{image} {question}", 1e-3)
