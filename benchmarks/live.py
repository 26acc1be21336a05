"""Live sessions on real clips, beside frame-by-frame gating of the same frames.

    python benchmarks/live.py DATA_FOLDER steadiness   # changes of answer and coverage, at 3 frames a second
    python benchmarks/live.py DATA_FOLDER view         # what the view check stops, and the cuts that it sees
    python benchmarks/live.py DATA_FOLDER speed        # in real time, with three questions; cuts
    python benchmarks/live.py DATA_FOLDER error        # cholec-vqa in order, from the runs of folds.py
    python benchmarks/live.py DATA_FOLDER soak         # 30 minutes through the service's WebSocket

Run benchmarks/folds.py first: it trains the backbones. The clips are from operations that none has seen.
"""

import argparse
import io
import itertools
import json
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import psutil
from common import machine, verdict
from folds import CHOLEC, RUNS, UNTOUCHED
from PIL import Image, ImageFilter
from running import running
from websockets.sync.client import connect

from vqagate import Decision, Gate, LiveDecision
from vqagate.config.loading import load_settings
from vqagate.config.setup import Setup
from vqagate.core.backbone import BaseBackbone, Completion
from vqagate.core.deadline import Deadline
from vqagate.core.sampling import Sampling
from vqagate.data.media import open_frame
from vqagate.data.media.video import Source, open_video
from vqagate.data.runs.rows import read_run
from vqagate.gate.engine import Engine
from vqagate.gate.request import Request
from vqagate.labels import is_right
from vqagate.language.claims import Claim, support
from vqagate.language.follow_ups import Understood
from vqagate.live.standing import StandingQuestion
from vqagate.live.view import Viewer

QUESTIONS = ["Where is the hook located?", "What tools are operating?", "Where is the grasper located?"]
FURTHER = ["What is the state of hook?", "Is the grasper visible?", "What is the surgical phase?"]
# The first two guided the design of the rule, and the last two did not.
CLEAR, TROCAR = ["VID15_772", "VID43_216", "VID18_166", "VID25_324"], "VID05_1858"
HOOK_AT_THE_RIGHT = ["VID15_772", "VID18_166", "VID25_324"]  # nearly throughout; model-labelled


def frames(data: Path, clip: str, every: int = 1) -> Iterator[tuple[float, Image.Image]]:
    with open_video(Source.of(str(data / f"clips/{clip}.mp4"))) as video:
        yield from ((each.time, each.image()) for each in itertools.islice(video.frames(), 0, None, every))


def changes(shown: Iterable[object]) -> int:
    return sum(before != now for before, now in itertools.pairwise(shown))


def side(decision: Decision) -> str | None:
    return next((it for it in ("left", "right") for claim in decision.claims if it in str(claim)), None)


def conflicts(shown: Sequence[Claim], own: Sequence[Claim]) -> bool:
    return any(support(*pair) == "conflicts" for pair in zip(shown, own, strict=False))


def steadiness(data: Path, gate: Gate) -> None:
    alone, live = (defaultdict[tuple[str, str], list[Decision]](list) for _ in range(2))
    for clip in CLEAR:
        with gate.session() as session:
            for question in QUESTIONS + FURTHER:
                session.watch(question, question)
            for at, frame in frames(data, clip, 8):
                for decision in session.decide(frame, at):
                    live[clip, decision.watch].append(decision)
                    alone[clip, decision.watch].append(gate.ask(frame, decision.watch))
    for name, clips in (("design", CLEAR[:2]), ("others", CLEAR[2:])):
        series = [[it for (clip, _), it in each.items() if clip in clips] for each in (alone, live)]
        counts = [sum(changes(it.answer for it in one) for one in each) for each in series]
        counts += [sum(bool(it.answer) for one in each for it in one) for each in series]
        print_steadiness(name, [*counts, sum(map(len, series[1]))])
    for name, each in (("frame by frame", alone), ("live", live)):
        hook = [each[clip, QUESTIONS[0]] for clip in HOOK_AT_THE_RIGHT]
        share = np.mean([side(it) == "right" for one in hook for it in one])
        of_side = [changes(map(side, one)) for one in hook]
        of_words = [changes(it.answer for it in one) for one in hook]
        print(
            f"The hook, {name}: its side is shown {share:.0%} of 96 s ({verdict(share >= 0.8)}); "
            f"the side changes {sum(of_side)} times {of_side} ({verdict(sum(of_side) <= 15)}), "
            f"and the answer {sum(of_words)} times {of_words} ({verdict(sum(of_words) <= 15)})"
        )
    pairs = [pair for key in live for pair in zip(live[key], alone[key], strict=True) if pair[0].answer]
    against = sum(conflicts(shown.claims, own.claims) for shown, own in pairs)
    least = min(it.probability_correct or 1 for it, _ in pairs)
    print(f"Shown against the frame's own answer: {against}. The least probability shown: {least:.2f}")


def print_steadiness(name: str, counts: Sequence[float]) -> None:
    alone, live, served_alone, served, rows = counts
    coverage = f"coverage {served_alone / rows:.3f} frame by frame, {served / rows:.3f} live"
    print(
        f"{name:10} changes {alone:.0f} frame by frame, {live:.0f} live ({live / alone:.2f}); {coverage}",
        flush=True,
    )


def view(data: Path) -> None:
    def faults(timed: Iterator[tuple[float, Image.Image]]) -> str:
        viewer, found, spent = Viewer("endoscope"), Counter[str](), 0.0
        for at, frame in timed:
            began = time.perf_counter()
            found[str(viewer.look(frame, at).fault or "")] += 1
            spent += time.perf_counter() - began
        total, clear = found.total(), found.pop("", 0)
        return f"{1 - clear / total:6.1%} of {total} stopped {dict(found)}; {1000 * spent / total:.1f} ms"

    for clip in [TROCAR, *CLEAR]:
        print(f"{clip:22}", faults(frames(data, clip, 2)))
    for name in ("cholec-vqa", "endoscapes-vqa"):
        print(f"{name:22}", faults(enumerate(map(open_frame, sorted((data / name).glob("frames/*/*"))))))
    unseen = [frame for clip in CLEAR[2:] for _, frame in frames(data, clip, 20)]
    grey = Image.new("RGB", unseen[0].size, (190, 190, 190))
    for radius in (2, 4, 8):
        print(
            f"blur of {radius} px".ljust(22),
            faults(enumerate(it.filter(ImageFilter.GaussianBlur(radius)) for it in unseen)),
        )
    for share in (0.2, 0.35, 0.5):
        print(f"veil of {share}".ljust(22), faults(enumerate(Image.blend(it, grey, share) for it in unseen)))
    for clip in CLEAR:
        viewer = Viewer("endoscope")
        cuts = sum(viewer.look(frame, at).is_cut for at, frame in frames(data, clip, 8))
        print(f"{clip:22} {cuts} false cuts at 3 frames a second")
    # Each of these frames is from another operation than the one before it.
    firsts = [open_frame(min(each.iterdir())) for each in sorted((data / "endoscapes-vqa/frames").iterdir())]
    viewer = Viewer("endoscope")
    seen = sum(viewer.look(frame, at).is_cut for at, frame in enumerate(firsts))
    print(f"{seen} of {len(firsts) - 1} cuts between operations are seen")


def speed(data: Path, gate: Gate) -> None:
    _, frame = next(frames(data, CLEAR[2]))
    for question in QUESTIONS:
        gate.ask(frame, question)
    for clip in CLEAR[2:]:
        with gate.session() as session:
            for question in QUESTIONS:
                session.watch(question, question)
            following = session.follow(data / f"clips/{clip}.mp4")
            decided = [it for it in itertools.takewhile(lambda it: it.time < 12, following) if it.uncertainty]
        rate = len({each.time for each in decided}) / 12
        print(
            f"{clip}, three questions: {rate:.2f} frames a second ({verdict(rate >= 5)}); "
            f"95% of ages within {np.percentile([each.age_ms for each in decided], 95):.0f} ms"
        )
    openings = {clip: list(itertools.islice(frames(data, clip), 150, 190)) for clip in CLEAR}
    lingered = [
        after_a_cut(gate, openings[one], openings[other]) for one, other in itertools.combinations(CLEAR, 2)
    ]
    print(
        "Seconds that an old answer stood after a cut:",
        [each if each is None else round(each, 2) for each in lingered],
    )


def after_a_cut(gate: Gate, *clips: Sequence[tuple[float, Image.Image]]) -> float | None:
    """Until nothing that is shown rests on the first clip. None if nothing was shown at the cut."""
    arrived: list[tuple[float, LiveDecision]] = []
    with gate.session() as session:
        session.watch("tools", QUESTIONS[1])
        threading.Thread(target=lambda: arrived.extend((time.monotonic(), it) for it in session)).start()
        began, cut = time.monotonic(), len(clips[0]) / 25
        for number, (_, frame) in enumerate(itertools.chain(*clips)):
            time.sleep(max(0, began + number / 25 - time.monotonic()))
            session.offer(frame, number / 25)
    old = [at for at, (_, it) in enumerate(arrived) if it.answer and it.time - it.held_ms / 1000 < cut - 0.01]
    ended = arrived[old[-1] + 1][0] if old and old[-1] + 1 < len(arrived) else np.inf
    return None if not old or ended < began + cut else ended - began - cut


class Recorded(BaseBackbone):
    """It stands where the answers come from a run."""

    fingerprint, takes_probes = "recorded", False

    def answer(self, frame: Image.Image, question: str, sampling: Sampling) -> list[Completion]:
        return []


def error(runs: Sequence[Path]) -> None:
    """Each row's evidence goes through the session's own view check and rule, without the backbone."""
    gate = Engine.start(load_settings(profile="cpu"), partial(Setup.load, backbone=Recorded()))
    rows = [row for run in runs for _, row in read_run(run)]
    rows.sort(key=lambda row: row.image_path)
    counts = defaultdict(lambda: np.zeros(2))
    own = [gate.score(row.evidence, Request(gate.setup.policy)).result() for row in rows]

    def count(name: str, row: object, decision: Decision) -> None:
        if decision.answer:
            counts[name] += (
                1,
                not is_right(row.question, decision.answer, row.key, is_partial=decision.partial),
            )

    for row, record in zip(rows, own, strict=True):
        count("frame by frame", row, record.decision)
    # A frame's name is its second. Packing them closer makes time a poor witness, which tries the rule hard.
    for name, gap in (("live, at their own times", None), ("live, as if half a second apart", 0.5)):
        for _, case in itertools.groupby(zip(rows, own, strict=True), lambda it: it[0].case):
            viewer, watches = Viewer("endoscope"), {}
            for number, (path, asked) in enumerate(itertools.groupby(case, lambda it: it[0].image_path)):
                at = number * gap if gap else float(Path(path).stem)
                if (seen := viewer.look(open_frame(Path(path)), at)).fault or seen.is_cut:
                    watches.clear()
                for row, record in () if seen.fault else asked:
                    watch = watches.setdefault(
                        row.question, StandingQuestion("", Understood(row.question), gate)
                    )
                    count(name, row, watch.weigh(watch.read(record, Deadline()), at)[0])
    for name, (served, wrong) in counts.items():
        print(
            f"{name:34} serves {served / len(rows):.1%} of {len(rows)} rows; {wrong / served:.2%} are wrong"
        )


def soak(data: Path, backbone: str, minutes: float) -> None:
    jpegs = []
    for _, frame in itertools.chain(*(frames(data, clip) for clip in CLEAR)):
        frame.save(buffer := io.BytesIO(), "JPEG", quality=90)
        jpegs.append(buffer.getvalue())
    # A shared machine's speed drifts, so the last line is to be compared with a process that has just begun.
    for title, length in (("One process", minutes), ("A fresh process", 1)):
        print(title, flush=True)
        with running(profile="cpu", backbone=backbone) as server:
            stream(server.client.base_url.port, jpegs, server.process, length)


def stream(port: int, jpegs: Sequence[bytes], server: psutil.Process, minutes: float) -> None:
    """It prints one line for each pass through the clips, so that the lines compare."""
    received: list[str] = []
    with connect(f"ws://127.0.0.1:{port}/v1/live", proxy=None) as socket:
        threading.Thread(target=lambda: received.extend(socket), daemon=True).start()
        for question in QUESTIONS:
            socket.send(json.dumps({"type": "watch", "watch": question, "question": question}))
        began, seconds = time.monotonic(), len(jpegs) / 25
        for lap in range(int(np.ceil(60 * minutes / seconds))):
            start = len(received)
            for number, jpeg in enumerate(jpegs):
                time.sleep(max(0, began + lap * seconds + number / 25 - time.monotonic()))
                socket.send(jpeg)
            messages = list(map(json.loads, received[start:]))
            ages = [each["age_ms"] for each in messages if each.get("uncertainty")]
            print(
                f"{(time.monotonic() - began) / 60:5.1f} min: "
                f"{len(ages) / len(QUESTIONS) / seconds:.2f} frames a second; "
                f"95% of ages within {np.percentile(ages, 95):.0f} ms; "
                f"{server.memory_info().rss / 2**20:.0f} MB; "
                f"{sum(each['type'] == 'error' for each in messages)} errors",
                flush=True,
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="holds clips, cholec-vqa and endoscapes-vqa")
    parser.add_argument("measure", choices=["steadiness", "view", "speed", "error", "soak"])
    parser.add_argument("--backbone", default="models/fold-4")
    parser.add_argument("--minutes", type=float, default=30)
    arguments = parser.parse_args()
    print(machine())
    if arguments.measure == "view":
        view(arguments.data)
    elif arguments.measure == "error":
        error([RUNS / f"fold-{fold}/{CHOLEC}.jsonl" for fold in UNTOUCHED])
    elif arguments.measure == "soak":
        soak(arguments.data, arguments.backbone, arguments.minutes)
    else:
        with Gate(backbone=arguments.backbone, profile="cpu") as gate:
            (speed if arguments.measure == "speed" else steadiness)(arguments.data, gate)


if __name__ == "__main__":
    main()
