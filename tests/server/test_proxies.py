"""With no keys, the gate is for this machine alone. What a proxy on it passes on is from the network."""

import os
import socket
import subprocess
from contextlib import contextmanager

import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from tests.support.paths import program
from tests.support.service import (
    WEIGHTLESS,
    ask,
    bearer,
    client_for,
    environment,
    eventually,
    reserved_port,
    serve_command,
    serving,
)

LIST = "/v1/audit/decisions"
FORWARDED = {"X-Forwarded-For": "192.0.2.7"}


@pytest.fixture(scope="module")
def client():
    with serving() as client:
        yield client


def refusal(reply):
    return reply.status_code, reply.json()["code"]


def live_status(client, headers=None):
    try:
        with connect(
            f"ws://127.0.0.1:{client.base_url.port}/v1/live", proxy=None, additional_headers=headers
        ):
            return 101
    except InvalidStatus as refused:
        return refused.response.status_code


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("Forwarded", "for=192.0.2.7"),
        ("X-Forwarded-For", "127.0.0.1"),
        ("X-Forwarded-For", ""),
        ("x_forwarded_for", "::1"),
        ("X-Forwarded-Host", "localhost"),
        ("X-Forwarded-Proto", "http"),
        ("X-Forwarded-Server", "localhost"),
        ("X-Real-IP", "127.0.0.1"),
        ("Via", "1.1 proxy"),
        ("True-Client-IP", "192.0.2.7"),
        ("CF-Connecting-IP", "192.0.2.7"),
        ("X-Original-URL", "/"),
        ("X-Envoy-External-Address", "192.0.2.7"),
    ],
)
def test_a_proxy_s_header_counts_whatever_it_says(client, name, value):
    assert refusal(client.get(LIST, headers={name: value})) == (403, "reviewer_key_needed")
    assert refusal(ask(client, headers={name: value})) == (403, "caller_key_needed")
    assert live_status(client, {name: value}) == 403


def test_no_reviewer_s_route_opens_to_a_forwarded_request(client):
    decision = ask(client, headers={"X-Case-ID": "op1", "X-Request-ID": "1", "traceparent": "0"}).json()["id"]
    paths = client.get("/openapi.json").json()["paths"]
    routes = [(method, path) for path in paths for method in paths[path] if "audit" in path]
    assert ("post", "/v1/audit/erasures") in routes
    for method, path in routes:
        reply = client.request(method, path.format(id=decision), json={"case": "op1"}, headers=FORWARDED)
        assert refusal(reply) == (403, "reviewer_key_needed"), path
    assert client.get(f"{LIST}/{decision}").json()["case"] == "op1"
    assert client.get("/readyz", headers=FORWARDED).status_code == 200


def test_a_proxy_that_adds_no_header_is_told_by_what_it_leaves(client):
    port = client.base_url.port
    with socket.create_connection(("127.0.0.1", port), timeout=20) as as_nginx:
        as_nginx.sendall(
            f"GET {LIST} HTTP/1.0\r\nHost: 127.0.0.1:{port}\r\nConnection: close\r\n\r\n".encode()
        )
        assert as_nginx.recv(12).endswith(b"403")
    assert client.get(LIST, headers={"Host": "gate.hospital.example"}).status_code == 403
    assert client.get(LIST, headers={"Referer": "http://gate.hospital.example/"}).status_code == 403
    assert client.get(LIST, headers={"Referer": f"http://localhost:{port}/"}).status_code == 200
    assert ask(client, headers={"Host": "host.docker.internal"}).status_code == 200


@contextmanager
def behind_caddy(gate, folder):
    """As `caddy reverse-proxy --change-host-header` does, it names the gate's own address as the host."""
    port, upstream = reserved_port(), f"127.0.0.1:{gate.base_url.port}"
    proxy = f"reverse_proxy {upstream} {{\n header_up Host {upstream}\n }}"
    (folder / "Caddyfile").write_text(
        f"{{\n admin off\n}}\nhttp://:{port} {{\n bind 127.0.0.1\n {proxy}\n}}\n"
    )
    env = os.environ | dict.fromkeys(["XDG_DATA_HOME", "XDG_CONFIG_HOME"], str(folder))
    with subprocess.Popen([program("caddy"), "run"], cwd=folder, env=env) as process:
        try:
            with client_for(port) as client:
                eventually(lambda: client.get("/readyz").is_success)
                yield client
        finally:
            process.terminate()


@pytest.mark.parametrize(
    ("settings", "key", "expected"),
    [
        ({}, None, (403, 403, 403)),
        ({"allow_no_keys": True}, None, (200, 101, 403)),
        ({"reviewer_keys": "r"}, None, (403, 403, 401)),
        ({"reviewer_keys": "r"}, "r", (200, 101, 200)),
        ({"api_keys": "c", "reviewer_keys": "r"}, "c", (200, 101, 403)),
    ],
)
def test_who_may_ask_and_review_through_caddy(tmp_path, settings, key, expected):
    headers = key and bearer(key)
    with serving(**settings) as gate, behind_caddy(gate, tmp_path) as client:
        asked, listed = ask(client, headers=headers), client.get(LIST, headers=headers)
        assert (asked.status_code, live_status(client, headers), listed.status_code) == expected


@pytest.mark.parametrize("allow_no_keys", [False, True])
def test_a_port_published_on_loopback_still_opens_to_the_host_s_browser(tmp_path, allow_no_keys):
    """In a container, the browser's address is the bridge's, and its port may be another."""
    env = environment(published_on="127.0.0.1", allow_no_keys=allow_no_keys)
    page = {"Host": "localhost:8080", "Origin": "http://localhost:8080", "Referer": "http://localhost:8080/"}
    with serve_command(tmp_path / "log", env, WEIGHTLESS) as (_, client):
        assert ask(client, headers=page).status_code == 200
        assert len(client.get(LIST, headers=page | {"Sec-Fetch-Site": "same-origin"}).json()) == 1
        assert client.get(LIST, headers=page | FORWARDED).status_code == 403
