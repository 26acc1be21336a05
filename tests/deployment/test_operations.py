"""The shipped proxy, rules and dashboard, with the real programs."""

import json
import math
import os
import re
import ssl
import subprocess

import httpx2
import yaml

from tests.support.calibrations import OPPOSITE
from tests.support.images import encoded, noise
from tests.support.paths import CASES, ROOT, program
from tests.support.prometheus import prometheus
from tests.support.reviews import Reviewer, promised
from tests.support.service import ask, bearer, eventually, reserved_port, serving
from tests.support.weightless import ANSWER, ScriptedBackbone
from vqagate.core.backbone import FastPath

RULES = yaml.safe_load((ROOT / "docker/alerts.yml").read_text())["groups"][0]["rules"]
PANELS = json.loads((ROOT / "docker/grafana/dashboards/vqagate.json").read_text())["panels"]


def test_every_alert_fires_when_it_should_and_not_otherwise():
    subprocess.check_call([program("promtool"), "test", "rules", CASES / "alerts.yml"])
    assert {rule["alert"] for rule in RULES} == set(
        re.findall(r'alertname="(\w+)"', (CASES / "alerts.yml").read_text())
    )


def test_with_keys_on_prometheus_gives_every_panel_a_value_and_every_rule_its_series(tmp_path):
    backbone = ScriptedBackbone(
        lambda frame, question, _: [ANSWER, *[OPPOSITE if "now" in question else ANSWER] * 20]
    )
    backbone.fast_paths = [FastPath("shared-prefix", "on", "")]
    [source] = yaml.safe_load((ROOT / "docker/grafana/datasources/prometheus.yml").read_text())["datasources"]
    assert {panel["datasource"]["uid"] for panel in PANELS} == {source["uid"]}
    expressions = [
        target["expr"].replace("$__rate_interval", "1m") for panel in PANELS for target in panel["targets"]
    ]
    with (
        serving(backbone, calibration=promised(tmp_path), api_keys="c", reviewer_keys="r") as client,
        prometheus(client, tmp_path) as query,
    ):

        def all_have_values():
            for question in ("Where is the grasper?", "Where is the grasper now?", "?"):
                if (reply := ask(client, question=question, headers=bearer("c")).json()).get("answer"):
                    Reviewer(client, "r").mark(reply["id"], "right")
            return all(any(map(math.isfinite, query(expression) or [])) for expression in expressions)

        eventually(all_have_values, 90)
        assert query(expressions[0]) == [1]
        assert all(query(name) for rule in RULES for name in re.findall(r"vqagate_\w+", rule["expr"]))


def test_the_proxy_serves_the_gate_over_tls_and_hides_its_metrics(tmp_path):
    port = reserved_port()
    with serving(api_keys="c", reviewer_keys="r", on_loopback=False) as gate:
        # Only Compose's network resolves the name "gate", and a test listens on loopback alone.
        shipped = (
            (ROOT / "docker/Caddyfile").read_text().replace("gate:8000", f"127.0.0.1:{gate.base_url.port}")
        )
        (tmp_path / "Caddyfile").write_text(shipped.replace(":8443 {", f":{port} {{\n\tbind 127.0.0.1"))
        homes = dict.fromkeys(["XDG_DATA_HOME", "XDG_CONFIG_HOME"], str(tmp_path))
        env = os.environ | homes | {"GATE_NAME": "127.0.0.1", "GATE_TLS": "internal"}
        with subprocess.Popen([program("caddy"), "run"], cwd=tmp_path, env=env) as process:
            try:
                authority = tmp_path / "caddy/pki/authorities/local/root.crt"
                eventually(lambda: list(tmp_path.glob("caddy/certificates/**/*.crt")))
                trust, url = ssl.create_default_context(cafile=authority), f"https://127.0.0.1:{port}"
                with httpx2.Client(base_url=url, verify=trust, trust_env=False, timeout=60) as client:
                    eventually(lambda: client.get("/readyz").is_success)
                    assert ask(client).status_code == 401
                    assert (
                        ask(client, encoded(noise((3840, 2160)), "BMP"), headers=bearer("c")).json()["answer"]
                        == ANSWER
                    )
                    assert (
                        len(client.get("/v1/audit/decisions", headers=bearer("r") | {"Origin": url}).json())
                        == 1
                    )
                    assert [client.get(path).status_code for path in ("/", "/metrics", "/metrics/")] == [
                        200,
                        404,
                        404,
                    ]
            finally:
                process.terminate()
