import shutil
import subprocess
import sys
import zipfile

from tests.support.paths import ROOT, VQAGATE


def test_the_wheel_holds_every_file_of_the_package(tmp_path):
    source = tmp_path / "source"
    shutil.copytree(ROOT / "app", source / "app", ignore=shutil.ignore_patterns("__pycache__", "*.egg-info"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    files = {path.relative_to(source / "app").as_posix() for path in source.glob("app/**/*.*")}
    subprocess.check_call(
        [sys.executable, "-m", "build", "--wheel", "--no-isolation", "-o", tmp_path, source]
    )
    [wheel] = tmp_path.glob("*.whl")
    assert files <= set(zipfile.ZipFile(wheel).namelist())


def test_ask_names_a_bad_frame_before_any_model_loads(tmp_path):
    (tmp_path / "frame.jpg").write_text("not an image")
    result = subprocess.run(
        [*VQAGATE, "ask", tmp_path / "frame.jpg", "Where?"], capture_output=True, text=True
    )
    assert (result.returncode, result.stdout) == (1, "")
    assert result.stderr.startswith("Error: The file is not a JPEG")
