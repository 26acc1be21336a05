import re

import pytest

from tests.support.paths import ROOT
from vqagate.config.loading import load_settings
from vqagate.config.settings import PREFIX, Settings
from vqagate.core.errors import SetupError


@pytest.fixture
def config(tmp_path):
    def write(text, encoding="utf-8"):
        path = tmp_path / "vqagate.toml"
        path.write_text(text, encoding=encoding)
        return path

    return write


def test_the_environment_outranks_the_file(config, monkeypatch):
    monkeypatch.setenv("VQAGATE_CONFIG", str(config("samples = 10\ntop_k = 7")))
    monkeypatch.setenv("VQAGATE_SAMPLES", "30")
    monkeypatch.setenv("VQAGATE_TOP_K", "")
    settings = load_settings()
    assert (settings.samples, settings.top_k) == (30, 7)


@pytest.mark.parametrize("name", ["max_new_tokens", "MAX-NEW-TOKENS", "VQAGATE_MAX_NEW_TOKENS"])
def test_a_file_as_people_type_it(config, name):
    settings = load_settings(config(f'\r\n{name} = "9"\r\nMethod = " SNNE"\r\n', "utf-8-sig"))
    assert (settings.max_new_tokens, settings.method) == (9, "snne")


@pytest.mark.parametrize(
    ("name", "value", "advice"),
    [
        ("VQAGATE_SAMPELS", "20", "Did you mean VQAGATE_SAMPLES"),
        ("VQAGATE_SAMPLES", "4", "greater than or equal to 5"),
        ("VQAGATE_TEMPERATURE", "0", "greater than"),
        ("VQAGATE_TOP_P", "nan", "finite"),
        ("VQAGATE_PROFILE", "tpu", "'cpu' or 'gpu'"),
        ("VQAGATE_THRESHOLD", "0", "always answer"),
        ("VQAGATE_THRESHOLD", "-5", "always abstain"),
    ],
)
def test_a_bad_variable_is_named(monkeypatch, name, value, advice):
    monkeypatch.setenv(name, value)
    with pytest.raises(SetupError, match=f"{name}.*{advice}"):
        load_settings()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("sampels = 3", "sampels. Did you mean samples"),
        ("samples = 3", "samples"),
        ("samples: 30", "not valid UTF-8 TOML.*line 1"),
        ("samples = 10\nSAMPLES = 30", "twice"),
    ],
)
def test_a_bad_file_is_named(config, text, cause):
    with pytest.raises(SetupError, match=cause):
        load_settings(config(text))


def test_a_profile_fills_in_only_the_models_that_are_not_named():
    gpu = Settings(profile="gpu", backbone="google/medgemma-4b-it").with_profile("cpu")
    assert (gpu.backbone, gpu.entailment_model) == ("google/medgemma-4b-it", "microsoft/deberta-large-mnli")
    assert Settings().with_profile("gpu").backbone == "Qwen/Qwen2.5-VL-3B-Instruct"


def test_the_manual_lists_exactly_the_settings():
    first_cells = re.findall(r"^\|[^|]*", (ROOT / "docs/reference/settings.md").read_text(), re.MULTILINE)
    listed = re.findall(rf"`{PREFIX}(\w+)`", "".join(first_cells))
    assert {name.lower() for name in listed} == {*Settings.model_fields, "config"}


@pytest.mark.parametrize(("profile", "given", "mb"), [("cpu", None, 64), ("gpu", None, 256), ("gpu", 0, 0)])
def test_the_frame_cache_is_the_profile_s_unless_it_is_set(profile, given, mb):
    assert Settings(frame_cache_mb=given).with_profile(profile).frame_cache_bytes == mb * 2**20
