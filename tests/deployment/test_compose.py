import json
import os
import shutil
import subprocess
import tomllib
from contextlib import nullcontext
from pathlib import Path

import pytest
import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.support.paths import ROOT, program
from vqagate.config.loading import load_settings
from vqagate.config.settings import Settings
from vqagate.core.errors import SetupError
from vqagate.server.access import require_keys_beyond_loopback


@pytest.fixture
def configured(tmp_path):
    """The services that Compose makes of the shipped files, with those lines of .env.example turned on."""
    has_plugin = shutil.which("docker") and not subprocess.call(["docker", "compose", "version"])
    compose = ["docker", "compose"] if has_plugin else [program("docker-compose")]
    shutil.copy(ROOT / "docker-compose.yml", tmp_path)
    shutil.copytree(ROOT / "docker", tmp_path / "docker")

    def services(*names, **variables):
        lines = (ROOT / ".env.example").read_text().splitlines()
        if chosen := [line[1:] for line in lines if line[1:].startswith(names)]:
            (tmp_path / ".env").write_text("\n".join(chosen))
        command = [*compose, "config", "--format", "json"]
        output = subprocess.check_output(command, cwd=tmp_path, env=os.environ | variables)
        return json.loads(output)["services"]

    return services


def test_by_default_it_runs_on_the_cpu_and_on_loopback(configured):
    services = configured()
    assert {port["host_ip"] for service in services.values() for port in service["ports"]} == {"127.0.0.1"}
    assert "deploy" not in services["gate"]
    volumes = {volume["target"] for volume in services["gate"]["volumes"] if volume["type"] == "volume"}
    assert volumes == {services["gate"]["environment"][f"VQAGATE_{name}_DIR"] for name in ("MODELS", "DATA")}
    [job] = yaml.safe_load((ROOT / "docker/prometheus.yml").read_text())["scrape_configs"]
    assert job["static_configs"] == [{"targets": [f"gate:{services['gate']['ports'][0]['target']}"]}]


@pytest.mark.parametrize(("address", "starts"), [("", True), ("0.0.0.0", False)])
def test_it_needs_keys_only_when_published_beyond_loopback(configured, address, starts):
    variables = configured(GATE_ADDRESS=address)["gate"]["environment"]
    settings = Settings(published_on=variables["VQAGATE_PUBLISHED_ON"])
    with nullcontext() if starts else pytest.raises(SetupError, match="VQAGATE_API_KEYS"):
        require_keys_beyond_loopback(settings, settings.published_on)


def test_the_hospital_recipe_needs_keys_and_exposes_only_the_proxy(configured):
    recipe = {"COMPOSE_FILE": "docker-compose.yml:docker/compose.hospital.yml", "GATE_NAME": "gate.example"}
    given = configured(**recipe, VQAGATE_ALLOW_NO_KEYS="true")["gate"]["environment"]
    settings = Settings(**{name.removeprefix("VQAGATE_").lower(): value for name, value in given.items()})
    with pytest.raises(SetupError, match="no keys are set"):
        require_keys_beyond_loopback(settings, settings.published_on)
    services = configured(**recipe, VQAGATE_API_KEYS="a", VQAGATE_REVIEWER_KEYS="b")
    ports = [(name, port) for name, service in services.items() for port in service.get("ports", [])]
    assert [(name, port["target"]) for name, port in ports if "host_ip" not in port] == [("proxy", 8443)]
    assert "gate" not in dict(ports)
    mounts = [
        each["source"]
        for service in services.values()
        for each in service["volumes"]
        if each["type"] == "bind"
    ]
    assert [Path(source).name for source in mounts if not Path(source).exists()] == ["certs"]


def test_one_line_moves_it_to_the_gpu(configured):
    gate = configured("COMPOSE_FILE")["gate"]
    assert gate["deploy"]["resources"]["reservations"]["devices"][0]["capabilities"] == ["gpu"]
    assert (gate["environment"]["VQAGATE_PROFILE"], gate["build"]["args"]["TORCH_INDEX"]) == ("gpu", "")


def test_the_gate_starts_with_every_line_of_the_example(configured, monkeypatch):
    gate = configured("COMPOSE_FILE", "GATE_", "PROMETHEUS_", "GRAFANA_", "VQAGATE_", "HF_")["gate"]
    for name, value in gate["environment"].items():
        monkeypatch.setenv(name, value)
    assert load_settings().backbone == "google/medgemma-4b-it"
    assert gate["volumes"][0]["type"] == "bind"


def test_the_constraints_pin_every_dependency_within_its_range():
    pins = dict(line.split("==") for line in (ROOT / "constraints.txt").read_text().splitlines())
    pins = {canonicalize_name(name): version for name, version in pins.items()}
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    for group in [project["dependencies"], *project["optional-dependencies"].values()]:
        for wanted in map(Requirement, group):
            assert wanted.name == "vqagate" or pins[canonicalize_name(wanted.name)] in wanted.specifier
