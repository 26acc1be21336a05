import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.browser import browser_page
from tests.support.service import ask, eventually, metric, serving
from tests.support.weightless import ANSWER, QUESTION, SCATTERED, ScriptedBackbone


def test_nothing_is_decided_until_the_models_are_loaded():
    loaded = threading.Event()
    with serving(before_load=loaded.wait) as client:
        refused = ask(client)
        assert (refused.status_code, refused.json()["code"]) == (503, "not_ready")
        assert refused.headers["retry-after"].isdigit()
        assert (client.get("/readyz").status_code, metric(client, "vqagate_ready")) == (503, 0)
        loaded.set()
        eventually(lambda: client.get("/readyz").is_success)
        assert (ask(client).status_code, metric(client, "vqagate_ready")) == (200, 1)


def test_status_routes_reply_while_the_worker_is_busy_and_the_queue_is_bounded():
    release, threads = threading.Event(), set()

    def reply(frame, question, sampling):
        threads.add(threading.get_ident())
        release.wait(30)
        return [question] * 21

    with serving(ScriptedBackbone(reply), max_pending=3) as client, ThreadPoolExecutor() as pool:
        waiting = [pool.submit(ask, client, question=f"caller {number}") for number in range(3)]
        eventually(lambda: threads and metric(client, "vqagate_pending_requests") == 3)
        assert [client.get(route).status_code for route in ("/healthz", "/readyz", "/v1/info")] == [200] * 3
        assert ask(client).json()["code"] == "overloaded"
        assert not any(future.done() for future in waiting)
        release.set()
        assert [future.result().json()["answer"] for future in waiting] == [f"caller {n}" for n in range(3)]
    assert len(threads) == 1


def test_metrics_count_decisions_scores_stages_and_errors():
    def reply(frame, question, sampling):
        return [ANSWER] * 21 if question == QUESTION else [ANSWER, *SCATTERED]

    with serving(ScriptedBackbone(reply)) as client:
        for question in (QUESTION, QUESTION, "What else?", "?"):
            ask(client, question=question)
        assert metric(client, "vqagate_decisions_total", outcome="answer") == 2
        assert metric(client, "vqagate_decisions_total", outcome="abstain", reason="uncertain") == 1
        assert metric(client, "vqagate_uncertainty_score_bucket", le="-3.5") == 2
        assert metric(client, "vqagate_uncertainty_score_count") == 3
        assert metric(client, "vqagate_stage_seconds_count", stage="sample") == 3
        assert metric(client, "vqagate_errors_total", status="422", code="question_empty") == 1
        assert all(line.startswith(("#", "vqagate_")) for line in client.get("/metrics").text.splitlines())


def test_info_states_what_is_in_force():
    with serving(samples=10, system_prompt="Be brief.", method="snne") as client:
        info = client.get("/v1/info").json()
    expected = {
        "backbone": "HuggingFaceTB/SmolVLM-256M-Instruct",
        "system_prompt": "Be brief.",
        "samples": 10,
        "max_new_tokens": 64,
        "method": "snne",
        "policy": "paper",
        "sampler": "scripted",
    }
    assert {name: info[name] for name in expected} == expected
    assert "not a medical device" in info["notice"]


def test_the_api_reference_works_without_outside_assets():
    with serving() as client, browser_page() as (page, requested):
        page.goto(f"{client.base_url}/docs")
        page.get_by_text("/v1/score").click()
        page.get_by_role("button", name="Try it out").click()
        with page.expect_response("**/v1/score") as response:
            page.get_by_role("button", name="Execute").click()
        assert response.value.json()["decision"] == "answer"
        assert "not a medical device" in page.inner_text("body")
    assert [url for url in requested if not url.startswith((str(client.base_url), "data:"))] == []


@pytest.mark.parametrize("error", [RuntimeError, MemoryError])
def test_a_backbone_that_raises_is_not_ready_until_it_answers_again(error, brisk):
    is_broken, working = threading.Event(), ScriptedBackbone().reply

    def reply(*asked):
        if is_broken.is_set():
            raise error
        return working(*asked)

    with serving(backbone := ScriptedBackbone(reply)) as client:
        is_broken.set()
        assert ask(client).is_server_error
        assert error is MemoryError or client.get("/readyz").json()["code"] == "backbone_unfit"
        eventually(lambda: len(backbone.calls) > 5)
        assert (client.get("/readyz").status_code, metric(client, "vqagate_ready")) == (503, 0)
        is_broken.clear()
        eventually(lambda: client.get("/readyz").is_success)
