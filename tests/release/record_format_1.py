"""Makes what a user of the first release would have stored. It runs in a checkout of that release:

PYTHONPATH=app:. python record_format_1.py files FOLDER      # the files in tests/release/format-1
PYTHONPATH=app:. python record_format_1.py backbone FOLDER   # weights, which are never committed
"""

import json
import os
import sqlite3
import sys
from dataclasses import replace
from pathlib import Path

from vqagate.settings import Settings

from tests.support.calibrations import OPPOSITE, honest_run
from tests.support.lessons import WHERE, base_models, disc, discs
from tests.support.service import ask, serving
from tests.support.studies import command, dataset, read_jsonl, write_jsonl
from tests.support.weightless import ANSWER, NumberingParaphraser, ScriptedBackbone, word_aligners
from vqagate import wiring
from vqagate.training.plan import RECIPES


def reply(frame, question, sampling):
    return [ANSWER, *[OPPOSITE if "now" in question else ANSWER] * 20][: len(sampling.temperatures)]


def record_store():
    with serving(ScriptedBackbone(reply), data_dir="data", policy="guarded", samples=5) as client:
        served = ask(client, headers={"X-Case-ID": "op1"}).json()["id"]
        ask(client, question="Where is the grasper now?")
        client.post("/v1/score", json={"question": "Left?", "answer": "Yes", "samples": ["Yes"] * 5})
        client.post("/v1/chat/completions", json={"messages": [{"role": "user", "content": "Hello"}]})
        client.put(f"/v1/audit/decisions/{served}/review", json={"verdict": "wrong", "reference": "right"})
        replies = {path: client.get(path).json() for path in ("/v1/audit/decisions", "/v1/info")}
        replies["run"] = client.get(
            f"/v1/audit/configurations/{replies['/v1/audit/decisions'][-1]['configuration_id']}/run"
        ).json()
        replies["routes"] = {
            path: list(each) for path, each in client.get("/openapi.json").json()["paths"].items()
        }
    replies["settings"] = list(Settings.model_fields)
    Path("replies.json").write_text(json.dumps(replies) + "\n")
    Path("audit.sql").write_text("\n".join(sqlite3.connect("data/audit.sqlite3").iterdump()) + "\n")


def record_run_and_calibration():
    wiring.build_backbone = lambda _: ScriptedBackbone(reply)
    wiring.build_paraphraser = lambda _: NumberingParaphraser()
    wiring.build_aligners = lambda settings, _: replace(
        word_aligners(), identify=lambda role: settings.aligner_models[role].split("/")[-1]
    )
    command("generate", dataset(Path(), frames=2), "--out", "run.jsonl", "--vl-uncertainty", "--limit", 2)
    rows = read_jsonl(Path("run.jsonl"))
    write_jsonl(Path("run.jsonl"), [row | {"image_path": Path(row["image_path"]).name} for row in rows])
    labelled = write_jsonl(Path("labelled.jsonl"), honest_run(300, 3, configuration=rows[0]["configuration"]))
    command("calibrate", labelled, "--max-risk", 0.1, "--scope", "these-cases", "--out", "calibration.json")


def record_backbone():
    bases = base_models(Path("bases").absolute())
    RECIPES["compact"] = replace(RECIPES["compact"], frames_per_round=48, frames_per_step=8)
    models = ["--image-encoder", bases / "dinov2", "--question-encoder", bases / "text", "--patches", 24]
    command("finetune", discs(Path()), "--architecture", "compact", "--out", "ours", "--rounds", 2, *models)
    settings = Settings(backbone=str(Path("ours").absolute()), seed=0)
    backbone, frame = wiring.build_backbone(settings), disc("left", "top", "red")[0]
    texts = [each.text for each in backbone.answer(frame, WHERE, settings.sampling)]
    Path("answers.json").write_text(
        json.dumps([texts, backbone.unfamiliar(frame, WHERE), backbone.fingerprint])
    )


if __name__ == "__main__":
    os.chdir(sys.argv[2])
    os.environ.update(VQAGATE_PROFILE="cpu", VQAGATE_DTYPE="float32")
    for step in (record_store, record_run_and_calibration) if sys.argv[1] == "files" else (record_backbone,):
        step()
