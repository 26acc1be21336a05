from dataclasses import replace

import pytest

from tests.support.lessons import base_models, discs
from tests.support.studies import command
from vqagate.training import selector
from vqagate.training.plan import RECIPES


@pytest.fixture(scope="package", autouse=True)
def _short_rounds():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("VQAGATE_DTYPE", "float32")
        for name, recipe in RECIPES.items():
            size = 128 if name == "compact" else 12
            patch.setitem(RECIPES, name, replace(recipe, frames_per_round=size, frames_per_step=size // 12))
        patch.setattr(selector, "_loads", lambda aligners: False)
        yield


@pytest.fixture(scope="package")
def bases(tmp_path_factory):
    return base_models(tmp_path_factory.mktemp("bases"))


@pytest.fixture(scope="package")
def data(tmp_path_factory):
    return discs(tmp_path_factory.mktemp("discs"))


@pytest.fixture(scope="package")
def finetune(bases, data):
    def run(out, *flags, architecture="compact", encoder="dinov2", dataset=data):
        models = ["--image-encoder", bases / encoder, "--question-encoder", bases / "text", "--patches", 24]
        return command("finetune", dataset, "--architecture", architecture, "--out", out, *models, *flags)

    return run


@pytest.fixture(scope="package")
def compact(finetune, data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("compact")
    finetune(folder, "--hold-out", "op3", "--rounds", 12, "--boxes", data.with_name("boxes.jsonl"))
    return folder
