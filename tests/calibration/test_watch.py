"""The service's watch over a certificate."""

import math

import numpy as np
import pytest

from tests.support.calibrations import calibration
from tests.support.reviews import KEYS, Reviewer, fill, sure_or_split
from tests.support.service import ask, bearer, metric, serving
from tests.support.weightless import built_gate
from vqagate.config.description import bound_part
from vqagate.config.settings import Settings
from vqagate.review.monitor import watch_sample
from vqagate.review.strata import Drawn, Stratum

RISK, ALPHA, TRIALS = 0.1, 0.05, 200


def watch(marks, max_risk, confidence):
    """`marks` holds each answer's case, and whether it was wrong."""
    findings = [(Stratum(str(case), 0, 0, 1, 1), "wrong" if wrong else "right") for case, wrong in marks]
    sample = [Drawn("", stratum, True, finding) for stratum, finding in findings]
    return watch_sample(sample, max_risk, confidence, "new-cases")


@pytest.mark.parametrize(("error", "least", "most"), [(RISK, 0, ALPHA), (0.3, 0.95, 1)])
def test_the_alarm_is_rare_at_the_bound_however_long_it_watches(error, least, most):
    generator = np.random.default_rng(1)
    watched = [watch(enumerate(generator.random(300) < error), RISK, 1 - ALPHA) for _ in range(TRIALS)]
    assert least <= np.mean([each.is_broken for each in watched]) <= most
    assert np.mean([each.lower <= error <= each.upper for each in watched]) >= 1 - 2 * ALPHA
    assert np.median([each.upper - each.lower for each in watched]) < 0.25


def served_error(client):
    client.service.check_certificate()
    return client.get("/v1/info", headers=bearer("c")).json()["calibration"]["served_error"]


def test_cases_that_are_seldom_served_weigh_as_little_as_in_the_certificate(tmp_path):
    calibration(scope="new-cases").write(path := tmp_path / "calibration.json")
    with serving(sure_or_split(), calibration=path, **KEYS) as client:
        ann, cases = Reviewer(client, "ann"), [f"op{number}" for number in range(10)]
        for number, each in enumerate(fill(client, cases)):
            ann.mark(each, "wrong" if number < 5 else "right")
        unweighted = served_error(client)
        fill(client, cases[:5] * 24, is_served=lambda _: False)
        weighted = served_error(client)
    assert [each["is_broken"] for each in (unweighted, weighted)] == [True, False]
    assert weighted["estimate"] == pytest.approx(0.04 / 1.04)


@pytest.mark.parametrize("scope", ["these-cases", "new-cases"])
def test_marks_picked_by_hand_give_no_upper_bound_until_all_answers_have_one(tmp_path, store, scope):
    calibration(max_risk=0.3, scope=scope).write(path := tmp_path / "calibration.json")
    with serving(sure_or_split(), calibration=path, **KEYS, **store) as client:
        ann = Reviewer(client, "ann")
        *picked, last = fill(client, [f"op{number}" for number in range(20)])
        for each in picked:
            ann.mark(each, "right")
        found = served_error(client)
        assert (found["reviewed"], found["upper"], found["from_queue"]) == (19, 1, False)
        assert metric(client, "vqagate_served_error", figure="upper") == 1
        assert ann.get("promise").json()["state"] == "open"
        ann.mark(last, "right")
        found = served_error(client)
        assert (found["upper"] < 0.3, found["from_queue"]) == (True, False)
        fill(client, ["op20"])
        assert served_error(client)["upper"] == 1


def test_one_bad_case_is_one_draw():
    assert not watch([("op1", True)] * 50, RISK, 1 - ALPHA).is_broken


@pytest.mark.parametrize("scope", ["these-cases", "new-cases"])
def test_wrong_marks_break_the_certificate_in_the_service(configuration, tmp_path, store, scope):
    calibration(configuration=bound_part(configuration, False), scope=scope).write(
        path := tmp_path / "calibration.json"
    )
    with serving(gate=built_gate(Settings(calibration=path)), calibration=path, **store) as client:

        def review(verdict, decisions):
            for each in decisions:
                assert client.put(
                    f"/v1/audit/decisions/{each['id']}/mark", json={"verdict": verdict}
                ).is_success
            client.service.check_certificate()
            return metric(client, "vqagate_certificate_broken"), "certificate" in ask(client).json()

        decisions = [ask(client, headers={"X-Case-ID": f"op{number}"}).json() for number in range(6)]
        assert math.isnan(metric(client, "vqagate_served_error", figure="upper"))
        assert review("right", decisions) == (0, True)
        assert review("wrong", decisions[2:]) == (1, False)
        found = client.get("/v1/info").json()["calibration"]["served_error"]
        assert (found["reviewed"], found["estimate"]) == (6, pytest.approx(4 / 6))
        assert metric(client, "vqagate_served_error", figure="lower") == found["lower"] >= 0.1
