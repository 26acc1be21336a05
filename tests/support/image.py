"""The Dockerfile's own steps, in a folder that stands for the image's root. It needs no Docker engine."""

import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tomllib
from contextlib import suppress
from importlib.metadata import distribution
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from tests.support.paths import ROOT

_PATHS = re.compile(r"(?<![\w/.:])/(?=(?:opt|src|models|data|home)\b)")
_SITE = Path(sysconfig.get_path("purelib"))
_PYTHON = f"python{sysconfig.get_python_version()}"


class Image:
    """Only root can become the image's user. Anyone else stays themselves.

    Unless it `downloads`, pip finds no index, and the environment is lent from this one only those packages
    that the Dockerfile's requirements lead to.
    """

    def __init__(self, root, downloads):
        self.root, self.workdir, self.variables, self.entrypoint = root, root, {}, None
        self._downloads, self.uid = downloads, None
        text = (ROOT / "Dockerfile").read_text().replace("\\\n", " ")
        if os.getuid() == 0:
            self.uid = int(re.search(r"^USER (\d+)", text, re.MULTILINE)[1])
        root.chmod(0o755)
        (root / "bin").mkdir()
        (root / "bin/python").symlink_to(self._python())
        for name, rest in re.findall(r"^([A-Z]+) (.*)", text, re.MULTILINE):
            self._follow(name, _PATHS.sub(f"{root}/", rest))

    def run(self, *arguments, **variables):
        env = self.variables | {"HOME": str(self.root / "home")} | variables
        command, user = [*self.entrypoint, *map(str, arguments)], self._as_user()
        result = subprocess.run(command, cwd=self.workdir, env=env, capture_output=True, text=True, **user)
        assert result.returncode == 0, result.stdout + result.stderr

    def _as_user(self):
        return {"user": self.uid, "group": self.uid, "extra_groups": []} if self.uid else {}

    def _python(self):
        for python in (Path(sys.executable).resolve(), f"/usr/bin/{_PYTHON}"):
            with suppress(OSError, subprocess.CalledProcessError):
                trial = f"import ensurepip, os; os.listdir({str(_SITE)!r})"
                subprocess.run([python, "-c", trial], cwd="/", env={}, check=True, **self._as_user())
                return python
        pytest.skip("Needs a Python, and installed packages, that another user may read.")

    def _follow(self, name, rest):
        if name == "FROM":
            self.workdir, self.variables = self.root, {"PATH": f"{self.root}/bin:{os.defpath}"}
        elif name == "ENV":  # and no ARG, so torch is PyPI's, as in the GPU's image
            self.variables |= (it.split("=") for it in rest.replace("$PATH", self.variables["PATH"]).split())
        elif name == "WORKDIR":
            self.workdir = Path(rest)
            self.workdir.mkdir(exist_ok=True)
        elif name == "COPY" and not rest.startswith("--from"):
            self._copy(*rest.split())
        elif name == "RUN":
            for step in rest.split("&&"):
                self._build(step.strip())
        elif name == "ENTRYPOINT":
            self.entrypoint = json.loads(rest)

    def _copy(self, *names):
        for source in (ROOT / name for name in names[:-1]):
            if source.is_dir():
                ignored = shutil.ignore_patterns("__pycache__", "*.egg-info")
                shutil.copytree(source, self.workdir / names[-1], ignore=ignored)
            else:
                shutil.copy(source, self.workdir / names[-1])

    def _build(self, step):
        # No account is added to this machine.
        step = f"install -d -o vqagate {self.root}/home" if step.startswith("useradd") else step
        step = step.replace("-o vqagate", f"-o {self.uid or os.getuid()}")
        env = {name: it for name, it in os.environ.items() if name != "PYTHONPATH"} | self.variables
        if "pip install" in step and not self._downloads:
            # pip reads the last of these backwards.
            env |= {"PIP_NO_INDEX": "1", "PIP_NO_DEPS": "1", "PIP_NO_BUILD_ISOLATION": "0"}
            self._lend(["setuptools", *self._requirements(step)])
        subprocess.run(step, shell=True, cwd=self.workdir, env=env, check=True, umask=0o022)

    def _requirements(self, step):
        if (extras := re.search(r"'\.\[(.*)\]'", step)) is None:
            return step.rpartition("}")[2].split()
        project = tomllib.loads((self.workdir / "pyproject.toml").read_text())["project"]
        optional = project["optional-dependencies"]
        return project["dependencies"] + [it for extra in extras[1].split(",") for it in optional[extra]]

    def _lend(self, requirements):
        [site] = self.root.glob(f"opt/*/lib/{_PYTHON}/site-packages")
        for own in [*site.glob("*setuptools*"), *site.glob("_distutils_hack"), *site.glob("pkg_resources")]:
            if not own.is_symlink():
                shutil.rmtree(own)  # older than the constraints allow
        waiting, seen = list(map(Requirement, requirements)), set()
        while waiting:
            if (key := ((wanted := waiting.pop()).name, *sorted(wanted.extras))) in seen:
                continue
            seen.add(key)
            found = distribution(wanted.name)
            for top in {
                line.partition(",")[0].partition("/")[0] for line in found.read_text("RECORD").splitlines()
            }:
                if top not in {"..", "__pycache__"} and not (site / top).exists():
                    (site / top).symlink_to(_SITE / top)
            for each in map(Requirement, found.requires or ()):
                if not each.marker or any(each.marker.evaluate({"extra": it}) for it in ("", *wanted.extras)):
                    waiting.append(each)
