"""The gpu profile's architectures at tiny size, with CUDA faked and the network refused."""

import json
import os
import socket
import subprocess
import sys
from unittest.mock import Mock

import pytest
import torch
import transformers as hf
from structlog.testing import capture_logs

from tests.support.fake_cuda import fake_cuda
from tests.support.tiny_models import frame, saved, saved_gpu_profile, vision_language_model
from tests.support.weightless import built_gate
from vqagate.config import wiring
from vqagate.config.settings import Settings
from vqagate.core.errors import SetupError
from vqagate.gate.request import Request
from vqagate.models.aligners.pairs import PairClassifier
from vqagate.models.runtime.files import ModelFiles
from vqagate.models.runtime.loading import Loader
from vqagate.server.startup import warm_gate

QUESTION = "Where is the grasper?"


@pytest.fixture(autouse=True)
def _nothing_is_fetched(monkeypatch):
    attempts = Mock(side_effect=OSError("The network is refused."))
    monkeypatch.setattr(socket, "getaddrinfo", attempts)
    monkeypatch.setattr(socket.socket, "connect", attempts)
    monkeypatch.setenv("USE_HUB_KERNELS", "YES")
    monkeypatch.setenv("VQAGATE_DTYPE", "auto")
    yield
    attempts.assert_not_called()


def test_the_fake_device_keeps_the_real_one_s_rules():
    with fake_cuda():
        on_device = torch.ones(2).to("cuda")
        assert ((2 * on_device).device.type, on_device.cpu().device.type) == ("cuda", "cpu")
        with pytest.raises(RuntimeError, match="same device"):
            on_device + torch.ones(2)
        with pytest.raises(TypeError, match="numpy"):
            on_device.numpy()


@pytest.mark.parametrize(
    ("card", "backbone", "precision"),
    [
        ("H100", "qwen2_5_vl", "bfloat16"),
        ("T4", "qwen2_5_vl", "float16"),
        ("T4", "gemma3", "float32"),
        ("H100", "mllama", "bfloat16"),
        ("H100", "llava", "bfloat16"),
    ],
)
def test_the_profile_gets_warm_and_decides(tmp_path, card, backbone, precision):
    settings = Settings(
        models_dir=saved_gpu_profile(tmp_path, backbone), max_new_tokens=4, method="vl-uncertainty"
    )
    with fake_cuda(card):
        gate = warm_gate(settings)
        assert (gate.setup.backbone.model.device.type, gate.setup.backbone.precision) == ("cuda", precision)
        record = gate.ask(frame(), QUESTION, Request(gate.setup.policy)).result()
        assert record.decision.decision == "abstain"
    assert gate.setup.backbone.sampler_path == ("generate" if backbone == "llava" else "shared-prefix")
    assert {path.name for _, path in gate.setup.models.fast_paths if path.state != "on"} <= {"cuda-graphs"}


def test_left_to_itself_transformers_would_fetch_kernels(tmp_path, monkeypatch):
    """If this fails, the fake device no longer reaches the code that the test above guards against."""
    monkeypatch.setattr("transformers.integrations.hub_kernels._kernels_kernelize", kernelize := Mock())
    with fake_cuda():
        hf.AutoModelForImageTextToText.from_pretrained(
            saved("qwen2_5_vl", tmp_path), device_map=torch.device("cuda")
        )
        assert kernelize.call_args.kwargs["device"] == "cuda"
        kernelize.reset_mock()
        wiring.build_backbone(Settings(profile="gpu", backbone=str(tmp_path)))
    kernelize.assert_not_called()


@pytest.mark.parametrize("attention", ["kernels-community/flash-attn2", "flash_attention_2"])
@pytest.mark.parametrize("key", ["attn_implementation", "_attn_implementation"])
def test_a_checkpoint_cannot_ask_for_a_hub_kernel(tmp_path, key, attention):
    for path in saved_gpu_profile(tmp_path).glob("*/config.json"):
        path.write_text(json.dumps(json.loads(path.read_text()) | {key: attention}))
    with fake_cuda():
        gate = built_gate(Settings(models_dir=tmp_path, method="qa-snne-embedding"))
    assert gate.setup.backbone.model.config._attn_implementation == "sdpa"


def test_no_operation_is_left_to_a_compiler_although_torch_was_imported_first():
    script = (
        "import torch; from vqagate.models.runtime.installed_code import allow_only_installed_code as allow\n"
        "from torch._native.registry import _graphs\n"
        "count = lambda: sum(n.active and n.dsl_name != 'native' for ns in _graphs.values() for n in ns)\n"
        "before = count(); allow(); print(before, count())"
    )
    env = {name: value for name, value in os.environ.items() if name != "TORCH_DISABLE_NATIVE_JIT"}
    before, after = map(int, subprocess.check_output([sys.executable, "-c", script], env=env).split())
    if not before:
        pytest.skip("Needs a CUDA build of torch with Triton.")
    assert after == 0


def test_qwen_s_vision_tower_may_pass_the_range_of_float16(tmp_path):
    model, processor = vision_language_model("qwen2_5_vl")
    with torch.no_grad():
        last = model.model.visual.blocks[-1].mlp
        last.up_proj.weight.mul_(1000), last.down_proj.weight.mul_(1000)
    model.save_pretrained(tmp_path), processor.save_pretrained(tmp_path)
    settings = Settings(profile="gpu", backbone=str(tmp_path), max_new_tokens=2)
    with fake_cuda("T4"):
        backbone = wiring.build_backbone(settings)
        assert len(backbone.answer(frame(), QUESTION, settings.sampling)) == 21
    inputs = backbone.prompt.inputs(frame(), QUESTION)
    assert not model.half()(**inputs).logits.isfinite().all(), "It must overflow for this to prove anything."


def test_the_first_deberta_gets_one_separator_between_its_texts(tmp_path):
    loader = Loader(ModelFiles(saved_gpu_profile(tmp_path)), torch.device("cpu"), "float32")
    tokenizer = PairClassifier.load("microsoft/deberta-large-mnli", loader).tokenizer
    assert tokenizer.convert_ids_to_tokens(tokenizer("a", "b")["input_ids"]) == [
        "[CLS]",
        "a",
        "[SEP]",
        "b",
        "[SEP]",
    ]


@pytest.fixture
def driver(tmp_path, monkeypatch):
    """A host whose GPU torch cannot see."""
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.cuda, "init", Mock(side_effect=RuntimeError("Found no NVIDIA driver. Please")))
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    monkeypatch.setenv("PATH", str(tmp_path))

    def install(version):
        (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\necho 'Tesla T4, {version}'\n")
        (tmp_path / "nvidia-smi").chmod(0o700)

    return install


def assert_says_why(cause):
    with capture_logs() as logs:
        assert wiring.resolve(Settings()).profile == "cpu"
    assert [(log["event"], cause in log["cause"]) for log in logs] == [("gpu_unused", True)]


@pytest.mark.parametrize(
    ("version", "cuda", "cause"),
    [
        ("550.54.15", "13.0", "driver 550.54.15, and this torch (CUDA 13.0) needs 580"),
        ("580.65", None, "built for CPUs only"),
        ("580.65", "13.0", "CUDA_VISIBLE_DEVICES"),
    ],
)
def test_a_gpu_that_torch_cannot_see_is_never_passed_over_in_silence(
    driver, monkeypatch, version, cuda, cause
):
    driver(version)
    monkeypatch.setattr(torch.version, "cuda", cuda)
    assert_says_why(cause)
    with pytest.raises(SetupError) as error:
        wiring.build_backbone(Settings(profile="gpu"))
    assert cause in str(error.value)


@pytest.mark.parametrize(
    ("card", "cause"), [("V100", "sm_70, and this torch needs sm_75"), ("RTX 3060", "12.0 GiB")]
)
def test_nor_is_one_that_is_too_old_or_too_small(card, cause):
    with fake_cuda(card):
        assert_says_why(cause)


@pytest.mark.usefixtures("driver")
def test_a_machine_without_a_gpu_gets_no_warning():
    with capture_logs() as logs:
        assert wiring.resolve(Settings()).profile == "cpu"
    assert logs == []


def test_no_attention_is_left_to_cudnn_which_plans_each_new_shape(tmp_path):
    torch.backends.cuda.enable_cudnn_sdp(True)
    wiring.build_backbone(Settings(profile="cpu", backbone=str(saved("gemma3", tmp_path)), fast_paths=False))
    assert not torch.backends.cuda.cudnn_sdp_enabled()
