import pytest

from tests.support.studies import command, read_jsonl
from tests.support.video import be_patient, reading_the_scene
from tests.support.weightless import QUESTION, without_weights
from vqagate.config import wiring


@pytest.fixture
def patient(monkeypatch):
    be_patient(monkeypatch)


@pytest.fixture
def watch(monkeypatch, tmp_path):
    without_weights(monkeypatch)
    monkeypatch.setenv("VQAGATE_POLICY", "paper")
    monkeypatch.setattr(wiring, "build_backbone", lambda _: reading_the_scene())

    def run(source, *flags):
        command("watch", source, "--question", QUESTION, "--out", tmp_path / "timeline.jsonl", *flags)
        return read_jsonl(tmp_path / "timeline.jsonl")

    return run
