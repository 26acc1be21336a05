"""What the specialist lets through of a general model's word, and what that model costs a taught question.

    python benchmarks/specialist.py DATA_FOLDER check [--folds 3 4]
    python benchmarks/specialist.py DATA_FOLDER speed [--folds 4] [--rows 30]

`check` needs no general model: a stand-in names each instrument in turn, whatever the frame shows.
"""

import argparse
import threading
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import cycle
from pathlib import Path
from statistics import fmean, median

from common import machine, verdict
from folds import CHOLEC, CHOLEC80, UNTOUCHED, dataset
from refusals import INSTRUMENTS, frames_of
from running import Running, frames_with_questions, running

from vqagate import Gate
from vqagate.data.datasets.box_files import read_boxes
from vqagate.data.media import open_frame

_OPEN = "Which instrument stands out most?"
_OF_THE_SIDE = "Where is the tip of the {}?"
_ROUNDS = 3


class Naming:
    name, says = "naming", ""

    def generate(self, image: object, question: str, temperatures: Sequence[float]) -> list[str]:
        return ["Yes." if "yes or no" in question else self.says] * len(temperatures)


def outcomes(data: Path, fold: int) -> Iterator[tuple[str, bool]]:
    general = Naming()
    # The stand-in ignores the frame, so the mirror would stop every side before the specialist does.
    with Gate(backbone=general, specialist=f"models/fold-{fold}", mirror_probe=False) as gate:
        for source, labels in {CHOLEC: data / CHOLEC / "frames.jsonl", CHOLEC80: data / CHOLEC80}.items():
            for path, boxes in read_boxes([labels], frames_of(data, source, fold)).items():
                frame = open_frame(path)
                for name in INSTRUMENTS:
                    general.says, own = f"The {name}.", [box.box_xywh for box in boxes if box.name == name]
                    decision = gate.ask(frame, _OPEN)
                    yield f"an instrument that is {'there' if own else 'absent'}", decision.answer is not None
                    yield "(frames without a view)", "no_view" in decision.reasons
                    if len(own) == 1:
                        is_left = own[0][0] + own[0][2] / 2 < 0.5
                        for side, is_true in {"left": is_left, "right": not is_left}.items():
                            general.says = f"On the {side}."
                            passes = gate.ask(frame, _OF_THE_SIDE.format(name)).answer is not None
                            yield f"its {'true' if is_true else 'wrong'} side", passes


def check(data: Path, folds: Sequence[int]) -> None:
    table = defaultdict(list)
    for fold in folds:
        for name, passes in outcomes(data, fold):
            table[name].append(passes)
    for name, own in sorted(table.items()):
        print(f"{name:32}{fmean(own):7.3f} of {len(own)}")


@contextmanager
def kept_busy(service: Running, frames: Iterator[Path], taken: list[float]) -> Iterator[None]:
    """Its general model answers one question after another, each on a new frame."""
    is_done = threading.Event()

    def ask() -> None:
        while not is_done.is_set():
            taken.append(service.ask(next(frames).read_bytes(), _OPEN)[0])

    (asking := threading.Thread(target=ask)).start()
    try:
        yield
    finally:
        is_done.set()
        asking.join()


def speed(data: Path, fold: int, rows: int) -> None:
    """The three ways take turns. A taught question comes every quarter of a second, on a new frame."""
    frames, folder = cycle(frames_with_questions(dataset(data, CHOLEC))), f"models/fold-{fold}"
    others, times = (
        (path for path, _ in frames_with_questions(dataset(data, CHOLEC))[::-1]),
        defaultdict(list),
    )

    def ask(name: str, service: Running) -> None:
        for _ in range(rows // _ROUNDS):
            time.sleep(0.25)
            path, (question, *_) = next(frames)
            times[name].append(service.ask(path.read_bytes(), question)[0])

    with running(backbone=folder) as alone, running(specialist=folder) as both:
        for _ in range(_ROUNDS):
            ask("alone", alone)
            ask("beside an idle general model", both)
            with kept_busy(both, others, times["the general model meanwhile"]):
                ask("beside a busy one", both)
        print(f"{machine()}. Peak memory: {alone.peak_gb:.1f} GB alone, {both.peak_gb:.1f} GB with both.")
    for name, own in times.items():
        ratio = median(own) / median(times["alone"])
        target = f"{ratio:6.2f}  (at most 1.1: {verdict(ratio <= 1.1)})" if name.startswith("beside") else ""
        print(f"{name:32}{1000 * median(own):8.1f} ms{target}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("measure", choices=["check", "speed"])
    parser.add_argument("--folds", type=int, nargs="+", default=UNTOUCHED)
    parser.add_argument("--rows", type=int, default=30)
    arguments = parser.parse_args()
    if arguments.measure == "check":
        check(arguments.data, arguments.folds)
    else:
        speed(arguments.data, arguments.folds[-1], arguments.rows)


if __name__ == "__main__":
    main()
