"""Stores that are full of decisions, and reviewers who work through them."""

import uuid
from datetime import UTC, datetime

from tests.support.calibrations import OPPOSITE, calibration
from tests.support.service import ask, bearer
from tests.support.weightless import ANSWER, QUESTION, ScriptedBackbone
from vqagate.data.calibration_file import state_promise
from vqagate.store.schema import decisions, frames

AUDIT = "/v1/audit"
KEYS = {"api_keys": "c", "reviewer_keys": "ann,bob,cy"}
NAMED_KEYS = {"api_keys": "c", "reviewer_keys": "Médecin A: ann, Reviewer B: bob, Reviewer C: cy"}
SPLIT = [ANSWER] * 11 + [OPPOSITE] * 10


def sure_or_split():
    return ScriptedBackbone(lambda frame, question, _: SPLIT if "now" in question else [ANSWER] * 21)


def promised(folder, max_risk=0.1, **fields):
    """The path of a calibration that states its bound for a scripted backbone."""
    stated = {
        "configuration": {"weights": "scripted"},
        "statement": state_promise({"all": max_risk}, 0.95, 40),
    }
    calibration(max_risk=max_risk, **stated | fields).write(path := folder / "calibration.json")
    return path


def assert_tallies_are_lists(reviewer):
    for tally in reviewer.get("promise").json()["tallies"]:
        listed = {
            it: len(reviewer.listed(**tally["filter"], verdict=it, limit=200)) for it in tally["findings"]
        }
        assert listed == tally["findings"], tally


def fill(client, cases, is_served=lambda number: True):
    """One decision for each of `cases`, oldest first. All are copies of two that the gate made."""
    asked = [
        ask(client, question=it, headers=bearer("c")).json()["id"] for it in (f"{QUESTION} now", QUESTION)
    ]
    with client.service.trail.engine.begin() as connection:
        models = [connection.execute(decisions.select().filter_by(id=it)).mappings().one() for it in asked]
        jpeg = connection.scalar(frames.select().with_only_columns(frames.c.jpeg).limit(1))
        connection.execute(frames.delete().where(frames.c.decision_id.in_(asked)))
        connection.execute(decisions.delete().where(decisions.c.id.in_(asked)))
        rows = [
            {**models[is_served(number)], "id": uuid.uuid4().hex, "case_id": case}
            for number, case in enumerate(cases)
        ]
        connection.execute(
            decisions.insert(), [{k: v for k, v in it.items() if k != "number"} for it in rows]
        )
        if jpeg:
            kept = [{"decision_id": it["id"], "time": datetime.now(UTC), "jpeg": jpeg} for it in rows]
            connection.execute(frames.insert(), kept)
    return [each["id"] for each in rows]


class Reviewer:
    def __init__(self, client, key):
        self._client, self._headers = client, bearer(key)

    def get(self, path, **given):
        return self._client.get(f"{AUDIT}/{path}", params=given, headers=self._headers)

    def put(self, decision, route, verdict, **fields):
        body = {"verdict": verdict, **fields}
        return self._client.put(f"{AUDIT}/decisions/{decision}/{route}", json=body, headers=self._headers)

    def post(self, path, **given):
        return self._client.post(f"{AUDIT}/queue/{path}", params=given, headers=self._headers)

    def mark(self, decision, verdict, **fields):
        return self.put(decision, "mark", verdict, **fields).raise_for_status().json()

    def read(self, decision):
        return self.get(f"decisions/{decision}/mark").json()

    def listed(self, **filters):
        return [each["id"] for each in self.get("decisions", order="oldest", **filters).json()]

    def next(self, **sitting):
        return self.post("next", **sitting).raise_for_status().json()

    def work(self, count, verdict="right", **sitting):
        return [self.mark(self.next(**sitting)["id"], verdict) for _ in range(count)]
