import hashlib
import json
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.calibrations import OPPOSITE
from tests.support.images import encoded, noise
from tests.support.reviews import SPLIT, sure_or_split
from tests.support.service import FRAME, ask, serving
from tests.support.studies import command, read_jsonl, write_jsonl
from tests.support.weightless import (
    ANSWER,
    QUESTION,
    saying,
    without_weights,
)
from vqagate.core.errors import DataError, InputError
from vqagate.store.schema import frames

LIST = "/v1/audit/decisions"


def mark(client, decision, verdict, **fields):
    return client.put(f"{LIST}/{decision}/mark", json={"verdict": verdict, **fields})


def listed(client, **filters):
    return [each["id"] for each in client.get(LIST, params=filters).json()]


def test_a_decision_is_on_record_with_all_that_made_it(store):
    samples = [*SPLIT[1:-1], "odd \0 '); -- 肝"]
    with serving(saying(ANSWER, *samples), policy="guarded", **store) as client:
        reply = ask(client, headers={"X-Case-ID": "Saal%20%C3%BC"}).json()
        stored = client.get(f"{LIST}/{reply['id']}").json()
        assert client.get(f"{LIST}/{reply['id']}/frame").json()["code"] == "frame_not_kept"
    assert (stored["question"], stored["case"], stored["has_frame"]) == (QUESTION, "Saal ü", False)
    assert stored["evidence"]["most_likely_answer"] == ANSWER
    assert stored["evidence"]["generated_answers"] == samples
    assert "draw" not in stored
    assert stored["frame_sha256"] == hashlib.sha256(FRAME).hexdigest()
    assert stored["reply"] | {"timings_ms": 0} == reply | {"timings_ms": 0}
    assert stored["signals"]["stances"][9:11] == ["agrees", "conflicts"]
    assert {"weights": "scripted", "samples": 20, "policy": "guarded"}.items() <= stored[
        "configuration"
    ].items()
    assert abs(datetime.fromisoformat(stored["time"]) - datetime.now(UTC)) < timedelta(minutes=5)


def test_filters_and_pages(store):
    with serving(sure_or_split(), policy="guarded", **store) as client:
        questions = [QUESTION, "Where is the grasper now?"] * 3
        ids = [
            ask(client, question=text, headers={"X-Case-ID": f"op{n // 3}"}).json()["id"]
            for n, text in enumerate(questions)
        ]
        for number, verdict in [(0, "wrong"), (0, "right"), (1, "wrong"), (2, "right"), (2, None)]:
            assert mark(client, ids[number], verdict).json()["review"]["verdict"] == verdict
        fourth = client.get(f"{LIST}/{ids[3]}").json()["time"]
        elsewhere = datetime.fromisoformat(fourth).astimezone(
            datetime.fromisoformat("2000-01-01T00:00+09:00").tzinfo
        )
        for filters, expected in [
            ({"decision": "answer"}, ids[::2]),
            ({"reason": "samples_conflict", "case": "op1"}, ids[3::2]),
            ({"verdict": "right"}, ids[:1]),
            ({"verdict": "reviewed"}, ids[:2]),
            ({"verdict": "unreviewed"}, ids[2:]),
            ({"since": elsewhere.isoformat()}, ids[3:]),
            ({"until": fourth}, ids[:3]),
            ({"configuration": "0"}, []),
        ]:
            assert listed(client, order="oldest", **filters) == expected, filters
        for order, expected in [("newest", ids[::-1]), ("oldest", ids), ("random", sorted(ids))]:
            first = listed(client, order=order, limit=4)
            assert first + listed(client, order=order, after=first[-1]) == expected
        with client.service.trail.engine.connect() as connection:
            assert connection.exec_driver_sql("SELECT count(*) FROM reviews").scalar() == 5


def test_only_an_answer_of_a_known_decision_can_be_reviewed():
    with serving() as client:
        body = {"messages": [{"role": "user", "content": "hello"}]}
        without_frame = client.post("/v1/chat/completions", json=body).json()["id"]
        assert mark(client, without_frame, "right").status_code == 409
        assert mark(client, "0", "right").status_code == 404
        assert mark(client, ask(client).json()["id"], "fine").status_code == 422


def test_samples_are_grouped_by_meaning():
    samples = [ANSWER] * 4 + ["top left"] * 2 + [OPPOSITE] * 5 + ["bottom right"] * 6 + ["top right", "", ""]
    with serving(saying(ANSWER, *samples)) as client:
        groups = client.get(f"{LIST}/{ask(client).json()['id']}/meanings").json()
    assert [{each["text"]: each["count"] for each in group["wordings"]} for group in groups] == [
        {ANSWER: 4, "top left": 2},
        {"bottom right": 6, OPPOSITE: 5},
        {"": 2},
        {"top right": 1},
    ]


def test_a_frame_is_kept_until_its_retention_ends_and_is_then_gone_from_the_disk(store):
    with serving(keep_frames=True, frame_retention_days=2, **store) as client:
        trail = client.service.trail
        old, new = (ask(client, encoded(noise(seed=seed))).json()["id"] for seed in (1, 2))
        pieces = [client.get(f"{LIST}/{each}/frame").content for each in (old, new)]
        with trail.engine.begin() as connection:
            connection.execute(
                frames.update().filter_by(decision_id=old).values(time=datetime.now(UTC) - timedelta(3))
            )
        assert client.get(f"{LIST}/{old}/frame").status_code == 404
        assert (trail.purge_frames(), trail.purge_frames()) == (1, 0)
        assert [each["has_frame"] for each in client.get(LIST).json()] == [True, False]
        if "data_dir" in store:
            on_disk = b"".join(path.read_bytes() for path in store["data_dir"].iterdir())
            assert [any(jpeg[at : at + 64] in on_disk for at in (9000, 20_000)) for jpeg in pieces] == [
                False,
                True,
            ]


def test_reviews_become_a_run_that_evaluates_and_calibrates(store, tmp_path, monkeypatch):
    without_weights(monkeypatch)
    for name, value in store.items():
        monkeypatch.setenv(f"VQAGATE_{name.upper()}", str(value))
    run = tmp_path / "run.jsonl"
    with serving(sure_or_split(), policy="guarded", **store) as client:
        with pytest.raises(InputError, match="No decision has been reviewed"):
            command("export", "--out", run)
        for number in range(210):
            split = number % 3 == 0
            decision = ask(client, question="Where is the grasper now?" if split else QUESTION).json()["id"]
            mark(client, decision, "wrong" if split else "right", reference=OPPOSITE if split else None)
        last = ask(client).json()["id"]
        assert "leave out 210 marks" in command("export", "--out", tmp_path / "picked.jsonl")
        mark(client, last, "right")
        command("export", "--out", run)
        scored = client.post("/v1/score", json={"question": QUESTION, "answer": ANSWER, "samples": SPLIT})
        mark(client, scored.json()["id"], "right")
        _, asked = client.get("/v1/audit/configurations").json()
        assert client.get(f"/v1/audit/configurations/{asked['id']}/run").text == run.read_text()

    with pytest.raises(InputError, match=f"Name one .*{asked['id']}"):
        command("export", "--out", tmp_path / "mixed.jsonl")
    with pytest.raises(DataError, match="exists"):
        command("export", "--out", run, "--configuration", asked["id"])
    command("export", "--out", tmp_path / "days.jsonl", "--configuration", asked["id"], "--day-as-case")
    assert read_jsonl(tmp_path / "days.jsonl")[0]["case"][:2] == "20"

    assert "70 of 211 wrong" in command("evaluate", run, "--out", tmp_path / "report", "--methods", "gate")
    calibrate = ("calibrate", run, "--max-risk", 0.1, "--out", tmp_path / "calibration.json")
    with pytest.raises(DataError, match="name no case"):
        command(*calibrate)
    write_jsonl(run, [row | {"case": f"op{number}"} for number, row in enumerate(read_jsonl(run))])
    command(*calibrate)
    assert json.loads((tmp_path / "calibration.json").read_text())["configuration"]["weights"] == "scripted"
