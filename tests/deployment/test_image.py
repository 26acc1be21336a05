"""The commands of the manual, as the image's user in its working directory.

With IMAGE_DOWNLOADS=1, pip fetches every package, as a real build does. That takes minutes and 7 GB.
"""

import json
import os
import tempfile
from pathlib import Path

from tests.support.image import Image
from tests.support.images import noise
from tests.support.studies import write_jsonl
from tests.support.tiny_models import saved_gpu_profile
from tests.support.weightless import ANSWER, QUESTION

BACKBONE = f"""
class Mine:
    name = "mine"

    def generate(self, image, question, temperatures):
        return ["Yes." if "visible" in question else {ANSWER!r}] * len(temperatures)
"""


def test_generate_evaluate_and_calibrate_run_in_the_image():
    # Not tmp_path, which another user cannot enter.
    with tempfile.TemporaryDirectory() as root:
        image = Image(Path(root), downloads=bool(os.environ.get("IMAGE_DOWNLOADS")))
        mounted = image.root / "mounted"
        saved_gpu_profile(mounted)
        (mounted / "mine.py").write_text(BACKBONE)
        for number in range(30):
            noise((32, 32), number).save(mounted / f"{number}.png")
        rows = [
            {"image": f"{n}.png", "question": QUESTION, "reference": ANSWER, "case": n} for n in range(30)
        ]
        write_jsonl(mounted / "qa.jsonl", rows)
        for path in [mounted, *mounted.rglob("*")]:
            path.chmod(0o755)
        settings = {
            "PYTHONPATH": str(mounted),
            "VQAGATE_PROFILE": "cpu",
            "VQAGATE_BACKBONE": "mine:Mine",
            "VQAGATE_MIRROR_PROBE": "false",
            "VQAGATE_ENTAILMENT_MODEL": str(mounted / "deberta-large-mnli"),
            "VQAGATE_MULTILINGUAL_MODEL": str(mounted / "paraphrase-multilingual-MiniLM-L12-v2"),
        }
        calibration = Path(image.variables["VQAGATE_MODELS_DIR"], "calibration.json")

        image.run("generate", mounted / "qa.jsonl", "--out", "runs/ours.jsonl", **settings)
        image.run("evaluate", "runs/ours.jsonl", "--out", "runs/report", "--methods", "snne", **settings)
        image.run("calibrate", "runs/ours.jsonl", "--max-risk", 0.5, "--out", calibration, **settings)

        report = image.workdir / "runs/report/metrics.json"
        assert (json.loads(report.read_text())["rows"], json.loads(calibration.read_text())["certified"]) == (
            30,
            True,
        )
        assert report.stat().st_uid == (image.uid or os.getuid()) != 0
        assert image.workdir == Path(image.variables["VQAGATE_DATA_DIR"]), "It must outlast the container."
