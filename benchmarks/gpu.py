"""Runs the GPU tests, and times Qwen2.5-VL-3B and `compact` through the service. It aims at ten minutes.

    python benchmarks/gpu.py [--rounds 20] [--tiny]

Run it from the checkout, after `make install`. It downloads nothing, and needs 12 GB of disk. The weights are
random, so the samples differ from their first token on, which is the worst case for the sampler and aligners.
The shell's settings apply, such as VQAGATE_CUDA_GRAPHS=false. --tiny only checks the script, also on a CPU.
"""

import argparse
import io
import itertools
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections import defaultdict
from pathlib import Path
from typing import Any

import torch
from common import verdict
from PIL import Image, ImageDraw
from random_models import save_random_models
from running import Running, running
from websockets.sync.client import connect

from vqagate.config.settings import PROFILE_MODELS
from vqagate.data.media.drawn import drawn_frame

# The first has no premise. A random model would fail that check, which would spare it the later ones.
OPEN_QUESTION, QUESTION = "What is happening here?", "Where is the hook located?"
MAX_NEW_TOKENS, WARM_UP_ROUNDS = 32, 3
FULL_HD, VIDEO = (1920, 1080), (854, 480)
FRAMES, FRAMES_A_SECOND, LIVE_SECONDS = 48, 60, 8
H100_MS, H100_DECISIONS_A_SECOND, MINUTES = 250, 25, 10


def scene(number: int, size: tuple[int, int]) -> tuple[bytes, list[float]]:
    """A JPEG with a square that stands for the hook, and that square's box."""
    frame, generator = drawn_frame(0, size), random.Random(number)
    x, y, side = generator.uniform(0, 0.7), generator.uniform(0, 0.7), 0.3
    corners = [x * size[0], y * size[1], (x + side) * size[0], (y + side) * size[1]]
    ImageDraw.Draw(frame).rectangle(corners, "white")
    noise = Image.effect_noise(size, 30).convert("RGB")  # so that it decodes as slowly as a real frame
    Image.blend(frame, noise, 0.1).save(file := io.BytesIO(), "JPEG", quality=90)
    return file.getvalue(), [x, y, side, side]


def train_compact(folder: Path, settings: dict[str, object], tiny: bool) -> Path:
    """For one round, since what it learns does not change how long it takes."""
    with (folder / "boxes.jsonl").open("w") as rows:
        for number in range(FRAMES):
            image, box = scene(number, VIDEO)
            (folder / f"{number}.jpg").write_bytes(image)
            tools = [{"instrument": "hook", "box_xywh": box}]
            print(
                json.dumps({"image": f"{number}.jpg", "case": f"op{number % 4}", "tools": tools}), file=rows
            )
    command = ["finetune", folder / "boxes.jsonl", "--out", folder / "compact", "--rounds", "1"]
    command += [
        "--image-encoder",
        folder / "image-encoder",
        "--question-encoder",
        folder / "question-encoder",
    ]
    command += ["--max-minutes", "0.1", "--patches", "24"] if tiny else ["--max-minutes", "0.5"]
    given = {f"VQAGATE_{name.upper()}": str(value) for name, value in settings.items()}
    subprocess.run(
        [sys.executable, "-m", "vqagate", *command], env=os.environ | given, check=True, stdout=sys.stderr
    )
    return folder / "compact"


def time_requests(name: str, service: Running, question: str, size: tuple[int, int], rounds: int) -> float:
    """The median in ms. Each request has a new frame, so that no cache helps."""
    taken: dict[str, list[float]] = defaultdict(list)
    for number in range(-WARM_UP_ROUNDS, rounds):
        seconds, decision = service.ask(scene(1000 + number, size)[0], question)
        if decision["uncertainty"] is None:
            sys.exit(f"{name} had nothing to score ({decision['reasons']}), so its time would mean nothing.")
        for stage, ms in ({"caller": 1000 * seconds} | decision["timings_ms"]).items() if number >= 0 else ():
            taken[stage].append(ms)
    medians = {stage: statistics.median(each) for stage, each in taken.items()}
    print(f"{name}, median ms:", ", ".join(f"{stage} {ms:.0f}" for stage, ms in medians.items()))
    return medians["caller"]


def failed_fast_paths(service: Running) -> list[Any]:
    paths = service.client.get("/v1/info").json()["fast_paths"]
    print("  Fast paths:", ", ".join(f"{each['name']} {each['state']}" for each in paths) or "none")
    return [each for each in paths if each["state"] == "failed"]


def live_rate(service: Running) -> float:
    """Decisions a second on one question, while frames come faster than that."""
    frames, decided = [scene(2000 + number, VIDEO)[0] for number in range(FRAMES)], set()
    with connect(f"{service.url.replace('http', 'ws')}/v1/live", proxy=None) as socket:
        socket.send(json.dumps({"type": "watch", "watch": "hook", "question": QUESTION}))

        def send() -> None:
            for number, frame in zip(range(FRAMES_A_SECOND * LIVE_SECONDS), itertools.cycle(frames)):
                time.sleep(max(0, started + number / FRAMES_A_SECOND - time.monotonic()))
                socket.send(frame)

        started = time.monotonic()
        (sender := threading.Thread(target=send)).start()
        while sender.is_alive():
            if (message := json.loads(socket.recv(LIVE_SECONDS))).get("uncertainty"):
                decided.add(message["time"])
        return len(decided) / (time.monotonic() - started)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rounds", type=int, default=20)
    parser.add_argument("--tiny", action="store_true")
    arguments, has_gpu, started = parser.parse_args(), torch.cuda.is_available(), time.monotonic()
    if not (has_gpu or arguments.tiny):
        sys.exit("This needs a CUDA device. --tiny checks the script without one.")
    card = torch.cuda.get_device_name() if has_gpu else "A CPU"
    print(f"{card}, torch {torch.__version__}", flush=True)
    tests = subprocess.run([sys.executable, "-m", "pytest", "-qr", "f", "-k", "cuda", "tests/backbones"])

    with tempfile.TemporaryDirectory(dir=".") as made:
        folder = Path(made).absolute()
        save_random_models(folder, "cuda" if has_gpu else "cpu", arguments.tiny)
        # The frames are drawings, which the check for an endoscope's view would stop.
        settings = {"models_dir": folder, "view_check": "basic"}
        settings |= PROFILE_MODELS["gpu"] | {"profile": "gpu" if has_gpu else "cpu"}
        with running(**settings, max_new_tokens=MAX_NEW_TOKENS) as service:
            general = time_requests("Qwen2.5-VL-3B, 1080p", service, OPEN_QUESTION, FULL_HD, arguments.rounds)
            failed = failed_fast_paths(service)
        compact = train_compact(folder, settings, arguments.tiny)
        # The live frames repeat, so none may be remembered.
        with running(**settings | {"backbone": compact, "frame_cache_mb": 0}) as service:
            time_requests("compact, 480p", service, QUESTION, VIDEO, arguments.rounds)
            failed += failed_fast_paths(service)
            print(f"compact, live: {(rate := live_rate(service)):.1f} decisions a second")

    minutes = (time.monotonic() - started) / 60
    checks = {
        "The GPU tests pass" if has_gpu else "The GPU tests skip without an error": not tests.returncode,
        "No fast path failed its proof": not failed,
        "A live session decides": rate > 0,
        f"It took {minutes:.1f} minutes, of at most {MINUTES}": minutes <= MINUTES,
    }
    if "H100" in card and not arguments.tiny:
        checks[f"A request takes at most {H100_MS} ms"] = general <= H100_MS
        checks[f"At least {H100_DECISIONS_A_SECOND} live decisions a second"] = (
            rate >= H100_DECISIONS_A_SECOND
        )
    for check, met in checks.items():
        print(f"{check}: {verdict(met)}")
    return int(not all(checks.values()))


if __name__ == "__main__":
    sys.exit(main())
