"""The list, the counts, the exports and the promise all read one finding."""

import json
from collections import Counter

import pytest

from tests.support.reviews import KEYS, NAMED_KEYS, Reviewer, fill, sure_or_split
from tests.support.service import serving
from tests.support.studies import command, read_jsonl
from vqagate.config.loading import load_settings
from vqagate.core.errors import SetupError


@pytest.fixture
def team(store):
    with serving(sure_or_split(), policy="guarded", keep_frames=True, **NAMED_KEYS, **store) as client:
        yield client, *(Reviewer(client, key) for key in ("ann", "bob", "cy"))


def exported(reviewer, **filters):
    [use] = reviewer.get("configurations").json()
    run = reviewer.get(f"configurations/{use['id']}/run", **filters).raise_for_status()
    return list(map(json.loads, run.text.splitlines()))


def finding_in(row):
    return row.get("review_doubt") or ("right" if row["correct"] else "wrong")


def test_a_settlement_outlives_notes_and_is_back_when_a_changed_verdict_is_undone(team):
    client, ann, bob, cy = team
    [one] = fill(client, ["op1"])

    def in_force():
        found = cy.read(one)
        return found["finding"], found["review"]["reference"], found["settled"]

    ann.mark(one, "wrong", reference="left")
    bob.mark(one, "right")
    bob.put(one, "settlement", "wrong", reference="top left").raise_for_status()
    assert bob.read(one)["mark"]["verdict"] == "right"
    ann.mark(one, "wrong", reference="a later note")
    assert in_force() == ("wrong", "top left", True)
    for slip, finding in [("unsure", "disputed"), (None, "right"), ("right", "right")]:
        ann.mark(one, slip)
        assert in_force() == (finding, None, False)
        ann.mark(one, "wrong", reference="left")
        assert in_force() == ("wrong", "top left", True)
    cy.mark(one, "wrong", reference="upper")
    assert in_force() == ("wrong", "top left", True)

    [row] = exported(cy)
    assert [(it["reviewer_name"], it["verdict"], it.get("reference")) for it in row["marks"]] == [
        ("Reviewer B", "right", None),
        ("Médecin A", "wrong", "left"),
        ("Reviewer C", "wrong", "upper"),
    ]
    assert (row["settlement"]["reviewer_name"], row["reference"]) == ("Reviewer B", "top left")
    cy.put(one, "settlement", None).raise_for_status()
    assert (in_force()[0], "settlement" in exported(cy)[0]) == ("disputed", False)


def test_corrections_that_differ_are_both_kept_and_neither_is_taught(team, store, tmp_path, monkeypatch):
    client, ann, bob, cy = team
    for name, value in store.items():
        monkeypatch.setenv(f"VQAGATE_{name.upper()}", str(value))
    [one] = fill(client, ["op1"])
    ann.mark(one, "wrong", reference="bottom left")
    assert bob.mark(one, "wrong", reference="bottom right")["finding"] == "wrong"
    assert [each["reference"] for each in exported(cy)[0]["marks"]] == ["bottom left", "bottom right"]
    with pytest.raises(Exception, match="the reviewers disagree"):
        command("export", "--dataset", tmp_path / "set")
    cy.put(one, "settlement", "wrong", reference="bottom left").raise_for_status()
    command("export", "--dataset", tmp_path / "set")
    assert [each["reference"] for each in read_jsonl(tmp_path / "set/qa.jsonl")] == ["bottom left"]


def test_a_mark_from_the_list_on_a_skipped_decision_counts_alike_everywhere(team):
    client, ann, bob, _ = team
    fill(client, ["op1"] * 3)
    bob.post(f"{(skipped := bob.next()['id'])}/skip").raise_for_status()
    assert (bob.get("counts").json()["waiting_for_you"], len(bob.listed())) == (1, 2)
    assert ann.get("promise").json()["needed"]["reviews"] == 3
    ann.mark(skipped, "right")
    for who in (ann, bob):
        assert +Counter(who.get("promise").json()["tallies"][0]["findings"]) == {"right": 1, "unreviewed": 2}
        assert who.listed(verdict="right", in_sample=True) == [skipped]
        assert [finding_in(row) for row in exported(who)] == ["right", "waiting", "waiting"]
        for filters in ({"case": "op1"}, {"verdict": "right"}):
            assert [finding_in(row) for row in exported(who, **filters)] == ["right"]
    assert bob.get("queue").json() == []


def test_every_combination_of_filters_has_a_count_that_equals_its_rows(team):
    client, ann, bob, cy = team
    ids = fill(client, ["op1", "op2", None] * 4, is_served=lambda number: number % 2)
    for who, verdicts in [(ann, ["right", "wrong", "unsure", "right", "wrong"]), (bob, ["wrong"] * 3)]:
        for verdict in verdicts:
            who.work(1, verdict)
    cy.put(cy.listed(verdict="disputed")[0], "settlement", "right").raise_for_status()
    ann.mark(cy.listed(verdict="unreviewed")[0], "wrong")
    cy.next()
    everything = cy.get("decisions", order="oldest").json()
    assert len(everything) == len(ids) - 1
    assert {it["finding"] for it in everything} >= {"right", "wrong", "disputed", "unreviewed"}
    others = [{}, {"decision": "answer", "in_sample": True}, {"decision": "abstain", "case": "OP1"}]
    for verdict in ("right", "wrong", "unsure", "disputed", "unreviewed"):
        for other in others:
            filters = other | {"verdict": verdict, "configuration": everything[0]["configuration_id"]}
            wanted = [
                it["id"]
                for it in everything
                if it["finding"] == verdict
                and other.get("decision") in {None, it["reply"]["decision"]}
                and ("in_sample" not in other or it["in_sample"])
                and ("case" not in other or it["case"] == "op1")
            ]
            counts, reviewed = cy.get("counts", **filters).json(), wanted * (verdict != "unreviewed")
            assert cy.listed(**filters) == wanted
            assert (counts["decisions"], counts["findings"].get(verdict, 0)) == (len(wanted), len(reviewed))
            assert [(it["decision_id"], finding_in(it)) for it in exported(cy, **filters)] == [
                (id, verdict) for id in reviewed
            ]


def test_a_day_stands_in_only_for_a_missing_case():
    with serving(sure_or_split(), policy="guarded", **KEYS) as client:
        ann = Reviewer(client, "ann")
        times = [ann.mark(each, "right")["time"] for each in fill(client, ["op1", None])]
        assert [row["case"] for row in exported(ann, day_as_case=True)] == ["op1", times[1][:10]]


def test_a_name_shows_on_earlier_marks_and_outlives_its_key(tmp_path):
    def serve(keys):
        return serving(sure_or_split(), policy="guarded", data_dir=tmp_path, api_keys="c", reviewer_keys=keys)

    with serve("ann,b:b") as client:
        [one] = fill(client, ["op1"])
        Reviewer(client, "ann").mark(one, "right")
    with serve("Reviewer A: ann, Reviewer B: b:b") as client:
        assert Reviewer(client, "Reviewer A: ann").get("counts").status_code == 401
        assert Reviewer(client, "b:b").mark(one, "wrong")["other_marks"][0]["reviewer_name"] == "Reviewer A"
    with serve("ann") as client:
        assert list(Reviewer(client, "ann").get("promise").json()["names"].values()) == ["Reviewer B"]
    with pytest.raises(SetupError, match="in both"):
        load_settings(api_keys="k", reviewer_keys="Reviewer A: k")
