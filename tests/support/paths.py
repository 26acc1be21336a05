import os
import shutil
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
MODELS = ROOT / "models"
CASES = ROOT / "tests" / "cases"
VQAGATE = [sys.executable, "-m", "vqagate"]
# Debian keeps PostgreSQL's programs off the PATH, and .ci/run installs some into .tools.
_SEARCHED = os.pathsep.join(
    map(str, [ROOT / ".tools/bin", os.environ["PATH"], *Path("/usr/lib/postgresql").glob("*/bin")])
)


def shared_data(name):
    path = ROOT.parent / "shared" / "data" / name
    if not path.exists():
        pytest.skip(f"Needs the data set {name} in ../shared/data, which is not part of the project.")
    return path


def program(*names):
    found = next(filter(None, (shutil.which(name, path=_SEARCHED) for name in names)), None)
    if found is None:
        pytest.skip(f"Needs {names[0]} on the PATH.")
    return found
