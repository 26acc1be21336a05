"""The queue: what it draws, what it hides, and what rests on it."""

import json
import random
import uuid
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy.stats import kstest

from tests.support import stores
from tests.support.calibrations import OPPOSITE
from tests.support.reviews import KEYS, Reviewer, assert_tallies_are_lists, fill, promised, sure_or_split
from tests.support.service import ask, bearer, serving
from tests.support.weightless import ANSWER, QUESTION, ScriptedBackbone
from vqagate.calibration.sample import drawn, to_review
from vqagate.review.queue import Queue, QueueOptions
from vqagate.review.sample import lot_of
from vqagate.store import Entry, Filter
from vqagate.store.erasing import Subject, erase
from vqagate.store.moving import move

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


def test_the_export_holds_every_decision_of_a_begun_operation_and_counts_doubt_against_the_gate(team):
    client, ann, bob = team
    ids = fill(client, ["op1"] * 12 + ["OP1"] * 8)
    first, *_ = ann.work(7)
    ann.work(1, "unsure")
    assert ann.post(f"{ann.next()['id']}/skip").status_code == 204
    bob.mark(first["id"], "wrong")
    ids += fill(client, ["op1"] * 5)
    bob.mark(picked := fill(client, ["op2"] * 3)[0], "right")

    rows = rows_of(exported(ann))
    assert {it["decision_id"]: it.get("review_lot") for it in rows} == {picked: None} | {
        id: lot_of(id) for id in ids
    }
    doubts = Counter(row.get("review_doubt") for row in rows if not row["correct"])
    assert doubts == {"unsure": 1, "skipped": 1, "disputed": 1, "waiting": 16}
    assert not any("review_lot" in row or "answered_by" in row for row in rows_of(exported(ann, case="Op1")))
    assert_tallies_are_lists(ann)


def test_an_export_says_which_of_two_models_answered(team):
    client, ann, _ = team
    trail = client.service.trail
    model = trail.get(fill(client, ["op1"])[0])
    for id, answerer, configuration in [("a1", "specialist", {}), ("b2", "backbone", {"specialist": "ours"})]:
        fields = {"id": id, "reply": model.reply | {"answered_by": answerer}, "configuration": configuration}
        trail.record(Entry(**dict(model) | fields))
        used = ann.mark(id, "right")["configuration_id"]
        assert ann.get(f"configurations/{used}/run").json()["answered_by"] == answerer


def test_reviewers_who_draw_at_once_get_each_decision_once(team):
    client, *reviewers = team
    ids = fill(client, ["op1"] * 5 + ["op2"] * 3)
    with ThreadPoolExecutor(2) as pool:
        done = list(pool.map(lambda who: who.work(4, second_opinions=False), reviewers))
    assert sorted(each["id"] for rows in done for each in rows) == sorted(ids)
    assert reviewers[0].next(second_opinions=False) is None


def test_lots_are_uniform():
    generator = random.Random(0)
    lots = [lot_of(uuid.UUID(int=generator.getrandbits(128), version=4).hex) for _ in range(2000)]
    assert kstest(lots, "uniform").pvalue > 0.01


def test_the_queue_draws_what_the_simulation_assumes(tmp_path):
    """First each operation's ten served answers with the lowest lots, then what any threshold draws."""
    conflicts, generator = [0, 1, 2, 4, 7, 9, None] * 6, random.Random(0)

    def reply(*_):
        return ["I cannot tell."] * 21 if count is None else [ANSWER] * (21 - count) + [OPPOSITE] * count

    with serving(ScriptedBackbone(reply), calibration=promised(tmp_path), **KEYS) as client:
        ann, samples, needed = Reviewer(client, "ann"), [], set()
        for case in ("op1", "op2"):
            passed = []
            for count in generator.sample(conflicts, len(conflicts)):
                decision = ask(client, question=QUESTION, headers=bearer("c") | {"X-Case-ID": case}).json()
                passed += [] if count is None else [(decision["id"], count, decision["answer"] is not None)]
            ids, risks, served = map(np.array, zip(*passed, strict=True))
            lots = np.array([lot_of(each) for each in ids])
            samples.append({*ids[drawn(served, np.zeros(len(ids), dtype=int), lots)]})
            needed |= {*ids[to_review(risks.tolist(), lots.tolist())]}
        assert ann.get("promise", purpose="calibrate").json()["needed"]["reviews"] == len(needed) < 72
        handed = [each["id"] for each in ann.work(len(needed), "right")]
        assert samples in ([{*handed[:10]}, {*handed[10:20]}], [{*handed[10:20]}, {*handed[:10]}])
        assert {*handed} == needed


def test_a_growing_operation_keeps_its_monitor_s_sample_and_the_queue_goes_on_to_every_decision(team):
    client, ann, _ = team
    first = fill(client, ["op1"] * 3)
    ann.work(3)
    assert ann.next() is None
    ann.mark(fill(client, ["op1"] * 14)[0], "wrong")
    ann.work(13)
    assert (ann.next(), ann.listed(verdict="unreviewed"), ann.listed(in_sample="monitor")) == (
        None,
        [],
        first,
    )
    assert not any("review_lot" in row for row in rows_of(exported(ann)))


def test_operations_that_were_marked_by_hand_join_the_sample_as_the_queue_passes_them(team):
    client, ann, _ = team
    for each in fill(client, ["op1", "op2"] * 2):
        ann.mark(each, "right")
    assert ann.next() is None
    fill(client, ["op3"])
    assert ["review_lot" in row for row in rows_of(exported(ann))] == [True] * 4


def test_the_queue_reads_texts_that_databases_mangle(store):
    with stores.opened(store) as trail:
        ids = stores.fill(trail, ["op1"], 2)
        queue = Queue(trail, [each.id for each in trail.configurations()])
        assert queue.next_for("", QueueOptions()) in ids


def test_a_live_session_s_decisions_are_never_drawn(team):
    client, ann, _ = team
    trail = client.service.trail
    assert ann.post("next").json()["code"] == "nothing_to_sample"
    ids = fill(client, ["op1"] * 4)
    [stored] = trail.find(Filter(limit=1))
    trail.record(Entry(**dict(stored) | {"id": "11fe", "configuration": {"live": 1}}))
    assert ann.post("next", configuration=trail.get("11fe").configuration_id).status_code == 404
    assert ann.next(since="2999-01-01T00:00Z") is None
    assert ann.next()["id"] in ids


def test_the_sample_outlives_a_move_and_an_erased_decision_leaves_the_rest_of_it_whole(postgres, tmp_path):
    with serving(sure_or_split(), policy="guarded", data_dir=tmp_path, **KEYS) as client:
        fill(client, ["op1", "op2"] * 3)
        (ann := Reviewer(client, "ann")).work(3)
        held = ann.next()
    move(tmp_path / "audit.sqlite3", url := postgres.new_database())
    with serving(sure_or_split(), policy="guarded", database_url=url, **KEYS) as client:
        ann = Reviewer(client, "ann")
        assert ann.next() == held
        ann.mark(held["id"], "wrong")
        findings = ann.get("promise").json()["tallies"][0]["findings"]
        assert +Counter(findings) == {"right": 3, "wrong": 1, "unreviewed": 2}
        erase(client.service.trail.access, Subject(decision=held["id"]), None)
        assert [it["reviewed_share"] for it in rows_of(exported(ann))] == [3 / 5] * 5
        assert ann.get("promise").json()["needed"]["reviews"] == len(ann.work(2))
        assert ann.next() is None
