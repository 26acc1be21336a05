"""Frames and questions are patient data."""

import json
import logging
import tempfile

import pytest
import structlog

from tests.support.images import encoded, noise, scene
from tests.support.service import ask, serving
from tests.support.weightless import ScriptedBackbone
from vqagate.server.logs import configure_logging

SECRET = "Zebediah"


@pytest.fixture
def _restored_logging():
    handlers, configuration = logging.root.handlers[:], structlog.get_config()
    yield
    logging.root.handlers[:] = handlers
    logging.captureWarnings(False)
    structlog.configure(**configuration)


def echo_or_fail(frame, question, sampling):
    if "fail" in question:
        raise ValueError(question)
    return [question] * 21


@pytest.mark.usefixtures("_restored_logging")
def test_no_log_metric_or_error_holds_the_caller_s_text(capsys):
    configure_logging("debug")
    with serving(ScriptedBackbone(echo_or_fail)) as client:
        answered = ask(client, encoded(scene(), "JPEG", comment=SECRET.encode()), f"Is {SECRET} well?")
        refused = [
            ask(client, question=f"{SECRET} fail"),
            ask(client, question=SECRET * 200),
            ask(client, SECRET.encode()),
            client.get(f"/{SECRET}?question={SECRET}"),
            client.post("/v1/ask", json={"image": f"{SECRET}!", "question": SECRET}),
            client.post("/v1/ask", json={"image": "", "question": "a", SECRET: 1}),
            client.post("/v1/ask", files={SECRET: (SECRET, b"")}),
            client.post("/v1/ask", content=SECRET, headers={"content-type": SECRET}),
            client.post(
                "/v1/chat/completions", json={"messages": [{"role": SECRET, "content": {SECRET: 1}}]}
            ),
            client.get(f"/v1/audit/decisions/{SECRET}"),
            client.get("/v1/audit/decisions", params={SECRET: SECRET}),
            client.get("/v1/audit/decisions", params={"since": SECRET, "order": SECRET}),
            client.post("/v1/score", content=SECRET, headers={"content-type": "application/json"}),
            client.post("/v1/score", json={"question": [SECRET], "samples": SECRET, "method": SECRET}),
        ]
        metrics = client.get("/metrics").text
    log = capsys.readouterr().err

    assert SECRET in answered.json()["answer"]
    assert all(reply.is_error for reply in refused)
    assert SECRET.lower() not in "".join([log, metrics, *(reply.text for reply in refused)]).lower()
    lines = [json.loads(line) for line in log.splitlines()]
    events = {(line["event"], line.get("request_id")) for line in lines}
    assert ("decision", answered.json()["id"]) in events
    assert ("request_failed", refused[0].json()["id"]) in events


def test_a_large_upload_never_touches_the_disk(monkeypatch, tmp_path):
    upload = encoded(noise((2000, 1500)), "BMP")
    assert len(upload) > 8 * 2**20
    with serving() as client:
        monkeypatch.setattr(
            tempfile, "tempdir", str(tmp_path / "missing")
        )  # so that any temporary file fails
        assert ask(client, upload).status_code == 200
