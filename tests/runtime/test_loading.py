"""Start-up stops with what to do. The hub here is a mock on loopback."""

import hashlib
import json
import re
import subprocess
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import torch
from huggingface_hub import constants, hf_hub_download
from safetensors.torch import load_file, save_file

from tests.support.paths import VQAGATE
from tests.support.service import environment
from tests.support.tiny_models import saved, vision_language_model
from vqagate.config import wiring
from vqagate.config.settings import Settings
from vqagate.core.errors import SetupError
from vqagate.models.runtime import hardware
from vqagate.models.runtime.files import ModelFiles

REFUSALS = {"gated": (403, "GatedRepo"), "missing": (404, "RepoNotFound"), "broken": (400, "")}
COMMIT = "a" * 40
CPU, CUDA = torch.device("cpu"), torch.device("cuda")


@pytest.fixture
def hub(monkeypatch, tmp_path):
    """A mirror that serves the files under `tmp_path / "served"`, and cannot list them."""

    class Mirror(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            status, code = next(
                (REFUSALS[name] for name in REFUSALS if f"org/{name}" in self.path), (404, "")
            )
            file, body = tmp_path / "served" / re.sub(r"/resolve/\w+", "", self.path[1:]), b""
            if "/resolve/" in self.path and file.is_file():
                status, body = 200, file.read_bytes()
            elif self.path.startswith("/api/models/org/model/revision"):
                status, body = 200, json.dumps({"id": "org/model", "sha": COMMIT}).encode()
            self.send_response(status)
            headers = {"X-Error-Code": code, "X-Repo-Commit": COMMIT, "ETag": hashlib.sha1(body).hexdigest()}
            for name, value in (headers | {"Content-Length": str(len(body))}).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body if self.command == "GET" else b"")

        do_HEAD = do_GET

    asked = []
    with HTTPServer(("127.0.0.1", 0), Mirror) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setattr(constants, "ENDPOINT", endpoint := f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setattr(
            constants, "HUGGINGFACE_CO_URL_TEMPLATE", endpoint + "/{repo_id}/resolve/{revision}/{filename}"
        )
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr("huggingface_hub.hf_api.api.endpoint", constants.ENDPOINT)
        yield asked
        server.shutdown()


def load(name, models_dir, **settings):
    return wiring.build_backbone(
        Settings(profile="cpu", backbone=str(name), models_dir=models_dir, **settings)
    )


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("org/gated", "accept its terms.*HF_TOKEN"),
        ("org/missing", "was not found. Check the name"),
        ("org/broken", "could not be downloaded.*put its files in.*HTTP 400"),
        ("org/absent", "was not found.*HTTP 404 for /org/absent/resolve/main/config.json"),
        ("/no/such/folder", "neither a model's folder nor a hub name"),
    ],
)
def test_a_model_that_cannot_be_had_says_what_to_do(hub, tmp_path, name, advice):
    with pytest.raises(SetupError, match=advice):
        load(name, tmp_path)
    assert bool(hub) == name.startswith("org/")


@pytest.mark.parametrize("shard_size", ["1GB", "40KB"])
def test_a_mirror_that_cannot_list_its_files_is_enough_and_is_asked_only_once(hub, tmp_path, shard_size):
    folder = tmp_path / "served/org/model"
    model, processor = vision_language_model("gemma3")
    model.save_pretrained(folder, max_shard_size=shard_size)
    processor.save_pretrained(folder)
    assert load("org/model", tmp_path).fingerprint == load(folder, tmp_path).fingerprint
    assert any("/tree/" in path for path in hub)
    hub.clear()
    assert (load("org/model", tmp_path).sampler_path, hub) == ("shared-prefix", [])


@pytest.mark.parametrize("cache", ["hub", "of-the-user"])
@pytest.mark.parametrize("fetched", [[], ["tokenizer.json"], ["processor_config.json"]])
def test_a_cache_with_weights_but_no_processor_or_tokenizer_is_completed(
    hub, tmp_path, monkeypatch, cache, fetched
):
    served = saved("gemma3", tmp_path / "served/org/model")
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "of-the-user"))
    for file in ["config.json", "model.safetensors", *fetched]:
        hf_hub_download("org/model", file, cache_dir=tmp_path / cache)
    folder = ModelFiles(tmp_path).fetched("org/model")
    assert sorted(it.name for it in folder.iterdir()) == sorted(it.name for it in served.iterdir())
    hub.clear()
    assert (ModelFiles(tmp_path).fetched("org/model"), hub) == (folder, [])


def test_a_model_s_own_code_is_never_run_or_asked_about(tmp_path, monkeypatch):
    monkeypatch.setattr("builtins.input", lambda _: "y")
    path = saved("gemma3", tmp_path) / "processor_config.json"
    custom = {"processor_class": "Own", "auto_map": {"AutoProcessor": "own.Own"}}
    path.write_text(json.dumps(json.loads(path.read_text()) | custom))
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    with suppress(SetupError):
        load(tmp_path, tmp_path)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("place", ["org/gated", "gated"])
def test_weights_in_the_models_folder_need_no_network(hub, tmp_path, place):
    saved("gemma3", tmp_path / place)
    assert load("org/gated", tmp_path).sampler_path == "shared-prefix"
    assert hub == []


def test_a_model_that_is_too_large_is_refused_before_its_weights_are_read(tmp_path):
    path = saved("gemma3", tmp_path) / "config.json"
    config = json.loads(path.read_text())
    config["text_config"]["vocab_size"] = 10**11
    path.write_text(json.dumps(config))
    with pytest.raises(SetupError, match=r"too large: it needs about .* GiB.*smaller model"):
        load(tmp_path, tmp_path)


def test_missing_weights_are_not_filled_with_random_ones(tmp_path):
    path = saved("gemma3", tmp_path) / "model.safetensors"
    save_file({name: value for name, value in load_file(path).items() if "q_proj" not in name}, path)
    with pytest.raises(SetupError, match="has no weights for"):
        load(tmp_path, tmp_path)


def test_truncated_weights_are_refused(tmp_path):
    path = saved("gemma3", tmp_path) / "model.safetensors"
    path.write_bytes(path.read_bytes()[:-1000])
    with pytest.raises(SetupError, match="files are whole"):
        load(tmp_path, tmp_path)


def test_the_fingerprint_follows_the_files_and_not_the_folder(tmp_path):
    first, copy = (load(saved("gemma3", tmp_path / name), tmp_path) for name in "ab")
    other = load(saved("gemma3", tmp_path / "c", eos_token_id=3), tmp_path)
    assert first.fingerprint == copy.fingerprint != other.fingerprint


@pytest.mark.parametrize(
    ("fast", "device", "model_type", "expected"),
    [
        (True, CPU, "idefics3", torch.bfloat16),
        (False, CPU, "idefics3", torch.float32),
        (True, CUDA, "gemma3", torch.bfloat16),
        (False, CUDA, "qwen2_5_vl", torch.float16),
        (False, CUDA, "gemma3", torch.float32),
    ],
)
def test_the_precision_follows_the_hardware(monkeypatch, fast, device, model_type, expected):
    monkeypatch.setattr(hardware, "has_fast_bfloat16", lambda device: fast)
    assert hardware.choose_dtype("auto", device, model_type) == expected


def test_gemma_refuses_float16():
    with pytest.raises(SetupError, match="float16"):
        hardware.choose_dtype("float16", CUDA, "gemma3")


def test_without_a_gpu_the_cpu_profile_is_chosen_and_the_gpu_one_refused(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert wiring.resolve(Settings()).profile == "cpu"
    with pytest.raises(SetupError, match="VQAGATE_PROFILE=cpu"):
        wiring.build_backbone(Settings(profile="gpu"))


def test_serve_exits_with_the_advice_when_a_model_does_not_load(tmp_path):
    result = subprocess.run(
        [*VQAGATE, "serve", "--port", "0"],
        env=environment(backbone=tmp_path),
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert result.returncode == 1
    assert "holds no config.json" in result.stderr.splitlines()[-1]
    assert "Traceback" not in result.stderr


def test_kernel_caches_are_limited_unless_the_operator_sets_them(monkeypatch):
    monkeypatch.setattr(hardware.os, "environ", {"LRU_CACHE_CAPACITY": "4096"})
    hardware.prepare_for_varying_shapes()
    assert hardware.os.environ == {"LRU_CACHE_CAPACITY": "4096", "ONEDNN_PRIMITIVE_CACHE_CAPACITY": "256"}
