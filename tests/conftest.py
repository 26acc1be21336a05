import gc
import os

import pytest
from hypothesis import settings

from tests.support.paths import MODELS

settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.load_profile("seeded")


def pytest_collection_finish():
    """Or each full collection would walk through all that torch and transformers have imported."""
    gc.freeze()


@pytest.fixture(autouse=True, scope="session")
def _no_settings_from_the_shell():
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.upper().startswith("VQAGATE_")]:
            patch.delenv(name)
        yield


@pytest.fixture(scope="session")
def postgres():
    from tests.support.postgres import running_postgres

    with running_postgres() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def store(request, tmp_path):
    """The settings of an empty audit store of each kind."""
    if request.param == "sqlite":
        return {"data_dir": tmp_path / "data"}
    return {"database_url": request.getfixturevalue("postgres").new_database()}


@pytest.fixture
def brisk(monkeypatch):
    """The service looks at its store and its settings often."""
    monkeypatch.setattr("vqagate.server.housekeeping._TICK_SECONDS", 0.02)


@pytest.fixture(scope="session")
def cpu_settings():
    from vqagate.config.settings import Settings

    return Settings(models_dir=MODELS).with_profile("cpu")


@pytest.fixture(scope="session")
def real_aligners(cpu_settings):
    from vqagate.config.wiring import lazy_aligners

    return lazy_aligners(cpu_settings)


@pytest.fixture(scope="session")
def smolvlm(cpu_settings):
    """In float32, where two ways to compute the same logits agree closely."""
    from vqagate.config.wiring import build_backbone

    return build_backbone(cpu_settings.model_copy(update={"dtype": "float32"}))
