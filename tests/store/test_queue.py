"""The queue: what it draws, what it hides, and what rests on it."""

import json
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from random import Random

import pytest
from scipy.stats import chisquare

from tests.support.calibrations import calibration
from tests.support.reviews import KEYS, Reviewer, fill, sure_or_split
from tests.support.service import metric, serving
from tests.support.studies import command
from tests.support.weightless import ANSWER, without_weights
from vqagate.core.errors import DataError
from vqagate.review.queue import Queue, QueueOptions
from vqagate.store import Entry, Filter
from vqagate.store.erasing import Subject, erase
from vqagate.store.moving import move
from vqagate.store.schema import drawn, turns

BLIND = {"blind", "id", "time", "case", "frame_sha256", "frame_index", "has_frame", "question", "answer"}
BLIND |= {"skipped", "mark", "mark_number"}


@pytest.fixture
def team(store):
    with serving(sure_or_split(), policy="guarded", **KEYS, **store) as client:
        yield client, Reviewer(client, "ann"), Reviewer(client, "bob")


def exported(reviewer, **filters):
    [use] = reviewer.get("configurations").json()
    return reviewer.get(f"configurations/{use['id']}/run", **filters).raise_for_status().text


def rows_of(run):
    return [json.loads(line) for line in run.splitlines()]


def test_no_reply_gives_away_the_gate_s_verdict_or_the_first_mark(team):
    client, ann, bob = team
    fill(client, ["op1"] * 3, is_served=lambda _: False)
    handed = ann.next()
    id = handed["id"]
    assert (handed.keys(), handed["answer"]) == (BLIND, ANSWER)
    assert ann.next() == handed
    assert [each.keys() for each in (ann.read(id), ann.mark(id, None), *ann.get("queue").json())] == [
        BLIND
    ] * 3
    for path in ("", "/meanings"):
        assert ann.get(f"decisions/{id}{path}").json()["code"] == "mark_first"
    assert id not in ann.listed() + ann.listed(decision="abstain")
    assert ann.mark(id, "wrong", reference="secret")["reply"]["decision"] == "abstain"

    assert bob.next(second_opinions=False)["id"] != id
    bob.post(f"{bob.next()['id']}/skip")
    assert (bob.next()["id"], bob.next().keys()) == (id, BLIND)
    assert "secret" not in bob.get("decisions").text + bob.get(f"decisions/{id}").text
    assert (bob.listed(verdict="wrong"), bob.get("counts", verdict="wrong").json()["decisions"]) == ([], 0)
    assert bob.mark(id, "right")["other_marks"][0]["reference"] == "secret"
    assert bob.post(f"{id}/skip").json()["code"] == "not_in_queue"


def test_the_export_stands_for_every_decision_and_counts_doubt_against_the_gate(team):
    client, ann, bob = team
    ids = fill(client, ["op1"] * 12 + ["OP1"] * 8 + ["op2"] * 5 + ["op3"] + [None] * 6)
    first = ann.work(7)
    assert Counter((it["case"] or "").lower() for it in first) == {"op1": 2, "op2": 2, "op3": 1, "": 2}
    ann.work(1, "unsure")
    assert ann.post(f"{ann.next()['id']}/skip").status_code == 204
    bob.mark(first[0]["id"], "wrong")
    in_sample = {each["decision_id"] for each in rows_of(exported(ann))}
    bob.mark(chosen := next(each for each in ids if each not in in_sample), "right")
    fill(client, ["op2"] * 30)

    def stood_for():
        rows, sizes = rows_of(exported(ann)), Counter()
        for row in filter(lambda row: "review_chance" in row, rows):
            sizes[row.get("case", "").lower()] += 1 / row["review_chance"]
        assert sizes == pytest.approx({"op1": 20, "op2": 35, "op3": 1, "": 6})
        assert [row["decision_id"] for row in rows if "review_chance" not in row] == [chosen]
        return Counter(row.get("review_doubt") for row in rows if not row["correct"])

    assert stood_for() == {"unsure": 1, "skipped": 1, "disputed": 1, "waiting": 1}
    assert ann.work(1)[0]["case"] == "op2"
    assert stood_for() == {"unsure": 1, "skipped": 1, "disputed": 1}
    filtered = rows_of(exported(ann, case="Op3"))
    assert [(row["case"], "review_chance" in row) for row in filtered] == [("op3", False)]


def test_reviewers_who_draw_at_once_get_each_decision_once(team):
    client, *reviewers = team
    ids = fill(client, ["op1"] * 5 + ["op2"] * 3)
    with ThreadPoolExecutor(2) as pool:
        done = list(pool.map(lambda who: who.work(4, second_opinions=False), reviewers))
    assert sorted(each["id"] for rows in done for each in rows) == sorted(ids)
    assert reviewers[0].next(second_opinions=False) is None


def test_each_decision_of_a_case_is_as_likely_to_be_drawn_and_a_live_session_s_never_is():
    with serving(sure_or_split(), policy="guarded", **KEYS) as client:
        trail, ann = client.service.trail, Reviewer(client, "ann")
        assert ann.post("next").json()["code"] == "nothing_to_sample"
        ids = fill(client, ["op1"] * 4, is_served=lambda number: number % 2)
        ann.mark(ids[0], "wrong")
        [stored] = trail.find(Filter(limit=1))
        trail.record(Entry(**dict(stored) | {"id": "11fe", "configuration": {"live": 1}}))
        assert ann.post("next", configuration=trail.get("11fe").configuration_id).status_code == 404
        assert ann.next()["id"] in ids
        queue, counts = Queue(trail, stored.configuration_id, Random(0)), Counter()
        for _ in range(40):
            with trail.engine.begin() as connection:
                connection.execute(turns.delete())
                connection.execute(drawn.delete())
            counts[queue.next_for("", QueueOptions())] += 1
        assert chisquare([counts[each] for each in ids]).pvalue > 0.01
        assert ann.next(since="2999-01-01T00:00Z") is None


def test_the_monitor_the_page_and_calibrate_rest_on_the_sample_alone(tmp_path, monkeypatch):
    calibration(max_risk=0.3, scope="new-cases").write(path := tmp_path / "calibration.json")
    with serving(sure_or_split(), calibration=path, **KEYS) as client:
        ann = Reviewer(client, "ann")
        fill(client, [f"op{number % 16}" for number in range(160)])
        needed = ann.get("promise").json()["needed"]
        assert needed["cases"] == 0
        ann.work(needed["reviews"] - 1)
        found = ann.get("promise").json()
        assert (found["state"], found["needed"]["reviews"]) == ("open", 1)
        assert ann.get("promise", max_risk=0.05).json()["needed"]["cases"] > 40
        ann.work(1)
        for each in ann.listed(verdict="unreviewed", limit=20):
            ann.mark(each, "wrong")
        found = ann.get("promise").json()
        assert (found["state"], found["served_error"]["estimate"]) == ("kept", 0)
        assert metric(client, "vqagate_served_error", figure="upper") == found["served_error"]["upper"]
        (run := tmp_path / "run.jsonl").write_text(exported(ann))
        ann.work(14, "unsure")
        found = ann.get("promise", max_risk=0.1).json()
        assert (found["state"], found["progress"]["findings"]["unsure"]) == ("broken", 14)

    without_weights(monkeypatch)
    with pytest.raises(DataError, match="can miss an operation's served answers"):
        command("calibrate", run, "--max-risk", 0.3, "--out", path)


def test_the_sample_outlives_a_move_and_an_erased_case_leaves_the_rest_of_it_whole(postgres, tmp_path):
    with serving(sure_or_split(), policy="guarded", data_dir=tmp_path, **KEYS) as client:
        fill(client, ["op1", "op2"] * 3)
        (ann := Reviewer(client, "ann")).work(3)
        held = ann.next()
    move(tmp_path / "audit.sqlite3", url := postgres.new_database())
    with serving(sure_or_split(), policy="guarded", database_url=url, **KEYS) as client:
        ann = Reviewer(client, "ann")
        assert ann.next() == held
        ann.mark(held["id"], "wrong")
        assert +Counter(ann.get("promise").json()["progress"]["findings"]) == {"right": 3, "wrong": 1}
        erase(client.service.trail.access, Subject(case="OP1"), None)
        assert [(it["case"], it["review_chance"]) for it in rows_of(exported(ann))] == [("op2", 2 / 3)] * 2
        assert (ann.work(1)[0]["case"], ann.next()) == ("op2", None)
