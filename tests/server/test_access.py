import subprocess

import pytest

from tests.support.browser import browser_page
from tests.support.paths import ROOT
from tests.support.service import WEIGHTLESS, ask, bearer, environment, serving, unfinished_request
from tests.support.weightless import ANSWER, SCATTERED, saying
from vqagate.config.loading import load_settings
from vqagate.core.errors import SetupError

KEYS = {"api_keys": "caller-1, caller-2", "reviewer_keys": "reviewer"}
LIST = "/v1/audit/decisions"


def test_each_route_takes_only_its_kind_of_key():
    with serving(**KEYS) as client:
        operations = [
            (method, path)
            for path, item in client.get("/openapi.json").json()["paths"].items()
            for method in item
        ]
        for method, path in operations:
            url = path.replace("{id}", "0")
            sent = [
                {},
                bearer("caller"),
                {"Authorization": "Basic caller-1"},
                bearer("caller-2"),
                bearer("reviewer"),
            ]
            statuses = [client.request(method, url, headers=headers).status_code for headers in sent]
            refusals = [status if status in {401, 403} else None for status in statuses]
            if path in {"/healthz", "/readyz", "/metrics"}:
                assert refusals == [None] * 5
            else:
                assert refusals == [401, 401, 401, 403 if "audit" in path else None, None], path
        assert len(operations) > 12
        assert [client.get(path).status_code for path in ("/", "/docs", "/console/main.js")] == [200] * 3
        assert client.get(LIST, headers={"Authorization": b"Bearer \xff"}).status_code == 401


def test_a_key_is_checked_before_the_body_is_read():
    with serving(**KEYS) as client, unfinished_request(client, Expect="100-continue") as connection:
        assert connection.recv(100).startswith(b"HTTP/1.1 401")


def test_only_a_reviewer_sees_a_withheld_answer_and_no_key_is_stored():
    with serving(saying(ANSWER, *SCATTERED), **KEYS) as client:
        reply = ask(client, headers=bearer("caller-1"))
        stored = client.get(f"{LIST}/{reply.json()['id']}", headers=bearer("reviewer"))
    assert ANSWER not in reply.text
    assert stored.json()["evidence"]["most_likely_answer"] == ANSWER
    assert len(stored.json()["caller"]) == 8
    assert "caller-1" not in stored.text


@pytest.mark.parametrize("settings", [{"api_keys": "caller"}, {"on_loopback": False}])
def test_reviews_are_closed_to_callers_when_no_reviewer_key_is_set(settings):
    with serving(**settings) as client:
        assert ask(client, headers=bearer("caller")).status_code == 200
        assert client.get(LIST, headers=bearer("caller")).json()["code"] == "reviewer_key_needed"


def test_without_keys_a_rebound_name_can_neither_review_nor_ask():
    with serving() as client:
        statuses = [
            client.get(LIST, headers={"Host": host}).status_code
            for host in ("localhost:1", "[::1]", "rebound.example", "[")
        ]
        rebound = {"Host": "rebound.example", "Origin": "http://rebound.example"}
        assert ask(client, headers=rebound).json()["code"] == "origin_forbidden"
    assert statuses == [200, 200, 403, 403]


FROM_A_PAGE = """async ([gate, id]) => {
    const tried = (path, options) => fetch(gate + path, options).then((r) => r.status, () => "blocked");
    const headers = { "Content-Type": "application/json" };
    const json = (method, body) => ({ method, body: JSON.stringify(body), headers });
    const row = { question: "Where?", answer: "Left.", samples: Array(5).fill("Left.") };
    return [
        await tried("/v1/score", json("POST", row)),
        await tried("/v1/score", json("POST", {})),
        await tried("/v1/audit/decisions"),
        await tried(`/v1/audit/decisions/${id}/mark`, json("PUT", { verdict: "right" })),
    ];
}"""


def test_a_page_of_another_origin_may_ask_if_it_is_listed_and_may_never_review():
    with serving() as listed, serving() as unlisted, browser_page() as (page, _):
        with serving(cors_origins=f"{listed.base_url}/") as gate:
            arguments = [str(gate.base_url), ask(gate).json()["id"]]
            page.goto(f"{listed.base_url}/healthz")
            assert page.evaluate(FROM_A_PAGE, arguments) == [200, 422, "blocked", "blocked"]
            page.goto(f"{unlisted.base_url}/healthz")
            assert page.evaluate(FROM_A_PAGE, arguments) == ["blocked"] * 4
            assert gate.get(LIST, params={"verdict": "reviewed"}).json() == []
            # A form needs no leave from the server, so the gate must refuse it itself.
            assert ask(gate, headers={"Origin": str(unlisted.base_url)}).json()["code"] == "origin_forbidden"
        with serving(cors_origins="*") as gate:
            assert page.evaluate(FROM_A_PAGE, [str(gate.base_url), "0"]) == [200, 422, "blocked", "blocked"]
            assert gate.get(LIST, headers={"Origin": str(unlisted.base_url)}).status_code == 403


@pytest.mark.parametrize(
    ("settings", "starts"),
    [
        ({}, False),
        ({"reviewer_keys": "r"}, False),
        ({"api_keys": "c"}, True),
        ({"allow_no_keys": True}, True),
    ],
)
def test_it_refuses_to_be_reached_beyond_loopback_without_keys(tmp_path, settings, starts):
    env = environment(data_dir=tmp_path, published_on="0.0.0.0", **settings)
    with subprocess.Popen(
        [*WEIGHTLESS, "serve", "--port", "0"], cwd=ROOT, env=env, stderr=subprocess.PIPE, text=True
    ) as process:
        first_line = process.stderr.readline()
        process.terminate()
    assert ("listening" if starts else "Set VQAGATE_API_KEYS") in first_line


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        ({"API_KEYS": "s3cret", "REVIEWER_KEYS": "b,s3cret"}, "in both"),
        ({"API_KEYS": "s3cret other"}, "no spaces"),
        ({"CORS_ORIGINS": "ui.example"}, "VQAGATE_CORS_ORIGINS"),
        ({"BACKBONE_URL": "http://vlm.example"}, "end in /v1"),
        ({"BACKBONE_URL": "http://me:s3cret@vlm.example/v1"}, "VQAGATE_BACKBONE_API_KEY"),
    ],
)
def test_a_bad_setting_is_named_without_its_secret(monkeypatch, variables, cause):
    for name, value in variables.items():
        monkeypatch.setenv(f"VQAGATE_{name}", value)
    with pytest.raises(SetupError, match=cause) as error:
        load_settings()
    assert "s3cret" not in str(error.value)
