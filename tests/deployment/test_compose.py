import json
import shutil
import subprocess
import tomllib

import pytest
import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.support.paths import ROOT, program
from vqagate.settings import load_settings


@pytest.fixture
def configured(tmp_path):
    """The services that Compose makes of the shipped files, with those lines of .env.example turned on."""
    has_plugin = shutil.which("docker") and not subprocess.call(["docker", "compose", "version"])
    compose = ["docker", "compose"] if has_plugin else [program("docker-compose")]
    shutil.copy(ROOT / "docker-compose.yml", tmp_path)
    shutil.copytree(ROOT / "docker", tmp_path / "docker")

    def services(*names):
        lines = (ROOT / ".env.example").read_text().splitlines()
        if chosen := [line[1:] for line in lines if line[1:].startswith(names)]:
            (tmp_path / ".env").write_text("\n".join(chosen))
        output = subprocess.check_output([*compose, "config", "--format", "json"], cwd=tmp_path)
        return json.loads(output)["services"]

    return services


def test_by_default_it_runs_on_the_cpu_and_on_loopback(configured):
    services = configured()
    assert {port["host_ip"] for service in services.values() for port in service["ports"]} == {"127.0.0.1"}
    assert "deploy" not in services["gate"]
    [volume] = services["gate"]["volumes"]
    assert (volume["type"], volume["target"]) == (
        "volume",
        services["gate"]["environment"]["VQAGATE_MODELS_DIR"],
    )
    [job] = yaml.safe_load((ROOT / "docker/prometheus.yml").read_text())["scrape_configs"]
    assert job["static_configs"] == [{"targets": [f"gate:{services['gate']['ports'][0]['target']}"]}]


def test_one_line_moves_it_to_the_gpu(configured):
    gate = configured("COMPOSE_FILE")["gate"]
    assert gate["deploy"]["resources"]["reservations"]["devices"][0]["capabilities"] == ["gpu"]
    assert (gate["environment"]["VQAGATE_PROFILE"], gate["build"]["args"]["TORCH_INDEX"]) == ("gpu", "")


def test_the_gate_starts_with_every_line_of_the_example(configured, monkeypatch):
    gate = configured("COMPOSE_FILE", "GATE_", "PROMETHEUS_", "VQAGATE_", "HF_")["gate"]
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
