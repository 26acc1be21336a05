"""What gating costs, through HTTP, with the default policy and the audit trail on.

    python benchmarks/speed.py DATASET.jsonl [--rows 20] [--fine-tuned FOLDER] [--vllm URL] [--plot FILE]

Run it from the checkout. Every way starts from the frame's file, and the ways take turns on each frame, so
that a slow spell of the machine falls on all of them. A ratio is of two medians.
"""

import argparse
import base64
import io
import sys
from collections import defaultdict
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path

import httpx2
import numpy as np
import psutil
import torch
from common import machine, seconds, verdict
from running import frames_with_questions, running
from transformers import AutoModel
from ungated import Generate

from vqagate.config import wiring
from vqagate.config.loading import load_settings
from vqagate.config.settings import Settings
from vqagate.data.media import open_frame
from vqagate.models.runtime.loading import Loader

_STOCK = "one stock pass of dinov2-base"
Frames = list[tuple[Path, list[str]]]
_IDLE_CORES, _GLANCE_SECONDS, _MOST_GLANCES = 0.3, 0.2, 25


def _settle() -> None:
    """After a reply, a process's threads spin for a while, and would slow the next way down."""
    for _ in range(_MOST_GLANCES):
        if sum(psutil.cpu_percent(_GLANCE_SECONDS, percpu=True)) < 100 * _IDLE_CORES:
            return
    print("The machine is not idle, so the figures are off.", file=sys.stderr)


class Timings:
    def __init__(self) -> None:
        self.seconds: dict[str, list[float]] = defaultdict(list)
        self.peak_gb: dict[str, float] = {}

    def add(self, name: str, taken: float) -> None:
        self.seconds[name].append(taken)
        _settle()

    def at(self, name: str, percentile: float = 50) -> float:
        return float(np.percentile(self.seconds[name][1:], percentile))  # the first row is the warm-up


def _from_file(answer: Callable[..., object], path: Path, *arguments: object) -> float:
    return seconds(lambda: answer(open_frame(path), *arguments))


def time_general_model(frames: Frames, vllm: str | None, timings: Timings) -> None:
    settings = wiring.resolve(load_settings())
    stock, tuned = Generate(settings, packs=False), Generate(settings, packs=True)
    with running() as service:
        for path, (first, second, *_) in frames:
            taken, decision = service.ask(path.read_bytes(), first)
            timings.add("gated", taken)
            timings.seconds["gated, its sampling"].append(decision["timings_ms"]["sample"] / 1000)
            timings.seconds["gated, its scoring"].append(decision["timings_ms"]["score"] / 1000)
            timings.add("gated, second question", service.ask(path.read_bytes(), second)[0])
            for name, generate in (("ungated", stock), ("ungated, on our layers", tuned)):
                timings.add(name, _from_file(generate, path, first, settings.answer_temperature))
            if vllm:
                timings.add("vLLM, n=20", seconds(partial(ask_vllm, vllm, settings, path, first)))
        timings.peak_gb["gated"] = service.peak_gb


def ask_vllm(url: str, settings: Settings, path: Path, question: str) -> None:
    image = {"url": f"data:image/jpeg;base64,{base64.b64encode(path.read_bytes()).decode()}"}
    content = [{"type": "image_url", "image_url": image}, {"type": "text", "text": question}]
    system = [{"type": "text", "text": settings.system_prompt}]
    body = {
        "messages": [{"role": "system", "content": system}, {"role": "user", "content": content}],
        "n": settings.samples,
        "max_tokens": settings.max_new_tokens,
        **settings.model_dump(include={"temperature", "top_k", "top_p"}),
    }
    reply = httpx2.post(f"{url}/chat/completions", json=body, timeout=300, trust_env=False)
    if len(reply.raise_for_status().json()["choices"]) != settings.samples:
        sys.exit("The server did not give every sample.")


def stock_pass(loader: Loader) -> Callable[[], object]:
    """transformers' own dinov2-base over 252 patches, in the precision that the service takes."""
    with loader.opening("facebook/dinov2-base", AutoModel) as (model, _):
        pixels = torch.randn(1, 3, 12 * 14, 21 * 14).to(model.device, model.dtype)
        return torch.inference_mode()(partial(model, pixels))


def time_fine_tuned(frames: Frames, folder: Path, older: Path | None, timings: Timings) -> None:
    settings = load_settings().model_copy(update={"backbone": str(folder), "frame_cache_mb": 0})
    backbone = wiring.build_backbone(settings)
    one_answer = replace(settings.sampling, temperatures=(settings.answer_temperature,))
    stock = stock_pass(wiring.training_loader(settings))
    with running(backbone=folder) as service, running(backbone=older) if older else nullcontext() as other:
        for path, (question, *_) in frames:
            timings.add("fine-tuned, gated", service.ask(path.read_bytes(), question)[0])
            timings.add("fine-tuned, ungated", _from_file(backbone.answer, path, question, one_answer))
            timings.add(_STOCK, seconds(stock))
            if other:
                timings.add("another fine-tuned, gated", other.ask(path.read_bytes(), question)[0])
        timings.peak_gb["fine-tuned, gated"] = service.peak_gb


def time_own_cost(frames: Frames, timings: Timings) -> None:
    with running("tests.support.weightless") as service:
        for path, (question, *_) in frames:
            full_hd = io.BytesIO()
            open_frame(path).resize((1920, 1080)).save(full_hd, "JPEG", quality=90)
            taken, decision = service.ask(full_hd.getvalue(), question)
            timings.add("weightless, 1080p", taken)
            timings.seconds["weightless, its audit write"].append(decision["timings_ms"]["audit"] / 1000)
        timings.peak_gb["weightless, 1080p"] = service.peak_gb


def targets(timings: Timings) -> list[tuple[str, float, str, bool]]:
    """Each one's name, figure and target, and whether it is met."""
    at, rows = timings.at, []
    for name, most in (("ungated", 1.6), ("ungated, on our layers", 1.35)):
        ratio = at("gated") / at(name)
        rows.append((f"gated / {name}", ratio, f"at most {most}", ratio <= most))
    ratio = at("gated") / at("gated, second question")
    rows.append(("first / second question", ratio, "at least 1.6", ratio >= 1.6))
    if "vLLM, n=20" in timings.seconds:
        ratio = at("vLLM, n=20") / at("gated, its sampling")
        rows.append(("vLLM / our sampling", ratio, "at least 2", ratio >= 2))
    if "fine-tuned, gated" in timings.seconds:
        ratio = at("fine-tuned, gated") / at(_STOCK)
        rows.append(("fine-tuned, gated / stock pass", ratio, "at most 0.5", ratio <= 0.5))
    for name, most in (("weightless, 1080p", 40), ("weightless, its audit write", 10)):
        rows.append((f"{name}, ms", 1000 * at(name), f"at most {most}", 1000 * at(name) <= most))
    return rows


def plot(timings: Timings, path: Path) -> None:
    from matplotlib.figure import Figure

    names = [name for name in timings.seconds if "weightless" not in name][::-1]
    medians, tails = ([timings.at(name, percentile) for name in names] for percentile in (50, 95))
    figure = Figure(figsize=(7, 1 + 0.32 * len(names)), layout="constrained")
    axes = figure.subplots()
    colours = [
        "0.7" if "ungated" in name or "vLLM" in name or name == _STOCK else "#0072b2" for name in names
    ]
    axes.barh(names, medians, color=colours)
    axes.hlines(names, medians, tails, color="black", linewidth=1)
    axes.set_xlabel("Seconds a question: the median, and a line to p95")
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=110)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("--rows", type=int, default=20)
    parser.add_argument("--fine-tuned", type=Path)
    parser.add_argument(
        "--beside", type=Path, help="a second fine-tuned folder, timed in turns with the first"
    )
    parser.add_argument("--vllm", help="the base URL of a vLLM that serves the same model, ending in /v1")
    parser.add_argument("--plot", type=Path)
    arguments = parser.parse_args()
    frames, timings = frames_with_questions(arguments.dataset), Timings()

    time_general_model(frames[: 1 + arguments.rows], arguments.vllm, timings)
    # These are quick, so they get more rows.
    if arguments.fine_tuned:
        time_fine_tuned(frames[: 1 + 2 * arguments.rows], arguments.fine_tuned, arguments.beside, timings)
    time_own_cost(frames[: 1 + 2 * arguments.rows], timings)

    print(f"{machine()}\n\n{'ms':30}{'median':>8}{'p95':>8}{'peak GB':>9}")
    for name in timings.seconds:
        peak = f"{timings.peak_gb[name]:9.2f}" if name in timings.peak_gb else ""
        print(f"{name:30}{1000 * timings.at(name):8.1f}{1000 * timings.at(name, 95):8.1f}{peak}")
    print()
    for name, figure, target, met in targets(timings):
        print(f"{name:34}{figure:6.2f}  ({target}: {verdict(met)})")
    if arguments.plot:
        plot(timings, arguments.plot)
    return int(not all(met for *_, met in targets(timings)))


if __name__ == "__main__":
    sys.exit(main())
