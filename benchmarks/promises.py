"""Whether the two promises and the monitor keep their word, by seeded simulation at 10% and 95% confidence.

    python benchmarks/promises.py [--trials 1000]

Each world is a large population of operations, so the true error at every threshold is known. A trial draws
operations from it, and calibrates again and again as they are added. A failed rerun leaves the earlier file
in use, as the command does. `sample` reviews only what the queue would draw.
"""

import argparse
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import expit

from vqagate.calibration.monitor import Marks, Reviews
from vqagate.calibration.promises import Tally, chosen_step
from vqagate.calibration.rows import Rows
from vqagate.calibration.sample import SAMPLE_SIZE, to_review

BOUND, ALPHA = 0.1, 0.05
RERUNS = (*range(9, 83), *range(87, 208, 5))
Generator = np.random.Generator


def answers(generator: Generator, sizes: np.ndarray, chance_of_error: Callable[..., np.ndarray]) -> Rows:
    """`chance_of_error` takes each answer's operation and the log-odds of its risk."""
    operation = np.repeat(np.arange(len(sizes)), sizes)
    logits = generator.normal(-3, 1.4, len(operation)) + generator.normal(0, 0.4, len(sizes))[operation]
    wrong = generator.random(len(operation)) < chance_of_error(operation, logits)
    whole = np.full(len(operation), np.nan)
    return Rows(expit(logits), wrong, operation, np.full(len(wrong), "all"), whole, np.arange(len(wrong)))


def usual_sizes(generator: Generator, count: int) -> np.ndarray:
    return 1 + generator.lognormal(np.log(50), 0.6, count).astype(int)


def shifted(shift: float) -> Callable[[Generator, int], Rows]:
    """The true log-odds of an error are the risk's, plus `shift` and an operation's own amount."""

    def world(generator: Generator, count: int) -> Rows:
        own = generator.normal(shift, 0.5, count)
        return answers(generator, usual_sizes(generator, count), lambda at, logits: expit(logits + own[at]))

    return world


def wholly_wrong(generator: Generator, count: int) -> Rows:
    rows = answers(generator, usual_sizes(generator, count), lambda at, _: at < 0.105 * count)
    return replace(rows, risks=rows.risks / 100)  # it is sure of them all


def bursts(generator: Generator, count: int) -> Rows:
    """Ten frames in a row share one risk and one fate."""
    single = answers(generator, generator.integers(1, 7, count), lambda *_: 0.115)
    return Rows(**{name: np.repeat(column, 10) for name, column in vars(single).items()})


def busy_and_bad(generator: Generator, count: int) -> Rows:
    is_bad = np.arange(count) < 0.05 * count
    sizes = usual_sizes(generator, count) * np.where(is_bad, 8, 1)
    return answers(generator, sizes, lambda at, _: np.where(is_bad[at], 0.46, 0.02))


def seldom_served(generator: Generator, count: int) -> Rows:
    """Some operations get one sure answer, which is wrong. A plain sample of their rows would miss it."""
    is_bad = np.arange(count) < 0.11 * count
    rows = answers(generator, np.full(count, 50), lambda at, _: is_bad[at])
    is_first = np.arange(len(rows.risks)) % 50 == 0
    return replace(rows, risks=np.where(is_first, 0.001, np.where(rows.wrong, np.inf, rows.risks)))


WORLDS = {
    "a sound risk": shifted(-0.5),
    "a risk that is too sure": shifted(1.0),
    "10.5% of operations wholly wrong": wholly_wrong,
    "bursts of ten": bursts,
    "a few busy and bad": busy_and_bad,
    "one wrong answer among the withheld": seldom_served,
}


def sampled(rows: Rows, generator: Generator) -> tuple[Rows, int]:
    """As a run of the queue's sample, in which what nobody reviewed is wrong; and the number of reviews."""
    lots, reviewed = generator.random(len(rows.risks)), np.zeros(len(rows.risks), dtype=bool)
    servable = np.flatnonzero(np.isfinite(rows.risks))
    for own in np.split(servable, np.flatnonzero(np.diff(rows.operations[servable])) + 1):
        reviewed[own[to_review(rows.risks[own].tolist(), lots[own].tolist())]] = True
    return replace(rows, wrong=rows.wrong | ~reviewed, lots=lots), int(reviewed.sum())


@dataclass(frozen=True)
class Truth:
    """By threshold. The last entry, which the step −1 finds, is that of serving nothing."""

    typical: np.ndarray  # the mean error rate of the operations that are served: what `confident` bounds
    with_silence: np.ndarray  # and of all operations: what `average` bounds
    pooled: np.ndarray
    coverage: np.ndarray

    @classmethod
    def of(cls, rows: Rows) -> Self:
        tally = rows.tally("all", BOUND)
        served, rates = tally.served.sum(axis=1), tally.rates.sum(axis=1)
        figures = (
            rates / (tally.served > 0).sum(axis=1).clip(min=1),
            rates / tally.rates.shape[1],
            (tally.served * tally.rates).sum(axis=1) / served.clip(min=1),
            served / np.isfinite(rows.risks).sum(),
        )
        return cls(*(np.append(each, 0) for each in figures))


def steps_in_use(
    rows: Rows, alpha: float | None, reruns: Sequence[int], trials: int, generator: Generator
) -> np.ndarray:
    """[reruns, trials]"""
    tally = rows.tally("all", BOUND)
    picked = generator.integers(tally.served.shape[1], size=(trials, max(reruns)))
    served, rates = (each[:, picked].swapaxes(0, 1).copy() for each in (tally.served, tally.rates))
    steps = [np.full(trials, -1)]
    for count in reruns:
        found = chosen_step(Tally(served[..., :count], rates[..., :count]), BOUND, alpha)
        steps.append(np.where(found >= 0, found, steps[-1]))
    return np.array(steps[1:])


def measure(
    world: str, is_sample: bool, trials: int, population: int = 5000, reruns: Sequence[int] = RERUNS
) -> dict[str, float]:
    generator = np.random.default_rng(0)
    rows = WORLDS[world](generator, population)
    truth, reviews = Truth.of(rows), np.isfinite(rows.risks).sum()
    if is_sample:
        rows, reviews = sampled(rows, generator)
    confident, average = (steps_in_use(rows, alpha, reruns, trials, generator) for alpha in (ALPHA, None))
    return {
        "reviews each": reviews / population,
        "confident ever false": (truth.typical[confident] > BOUND).any(axis=0).mean(),
        "average's highest mean": truth.with_silence[average].mean(axis=1).max(),
        "pooled error above, from 40": (truth.pooled[confident[reruns.index(40)]] > BOUND).mean(),
        "average serves, from 20": truth.coverage[average[reruns.index(20)]].mean(),
        "confident serves, from 40": truth.coverage[confident[reruns.index(40)]].mean(),
        "and from 60": truth.coverage[confident[reruns.index(60)]].mean(),
    }


# Each gives the operations' own error rates, with that mean.
SPREADS = {
    "alike": lambda generator, mean, shape: np.full(shape, mean),
    "unlike": lambda generator, mean, shape: generator.beta(2, 2 / mean - 2, shape),
    "wholly right or wrong": lambda generator, mean, shape: 1.0 * (generator.random(shape) < mean),
}


def _marks(wrong: np.ndarray, is_marked: np.ndarray, size: np.ndarray) -> Marks:
    return Marks(size, (is_marked & ~wrong).sum(axis=-1), (is_marked & wrong).sum(axis=-1))


def in_the_queue(wrong: np.ndarray) -> Iterator[Reviews]:
    """After each review of the operations' samples. `wrong` is [trials, operations, answers]."""
    operations, size = np.arange(wrong.shape[1]), wrong.shape[2]
    turns = np.arange(len(operations) * SAMPLE_SIZE).reshape(-1, SAMPLE_SIZE)
    for turn in range(turns.size):
        sample = _marks(wrong[..., :SAMPLE_SIZE], turns <= turn, SAMPLE_SIZE * (turns[:, 0] <= turn))
        yield Reviews(replace(sample, size=np.full(len(operations), size)), sample)


def wholly_marked(wrong: np.ndarray) -> Iterator[Reviews]:
    """After each operation, of which every answer is marked."""
    for count in range(1, wrong.shape[1] + 1):
        parts = wrong[:, :count], wrong[:, :count, :SAMPLE_SIZE]
        yield Reviews(*(_marks(each, np.True_, np.full(count, each.shape[2])) for each in parts))


def as_they_run(wrong: np.ndarray, theatres: int = 4) -> Iterator[Reviews]:
    """Each answer is marked as soon as it is given, so an operation's sample is its first answer alone."""
    count, size = wrong.shape[1:]
    starts = np.arange(count) * size // theatres
    wrong_so_far = np.pad(wrong.cumsum(axis=-1), [(0, 0), (0, 0), (1, 0)])
    for now in range(1, starts[-1] + size + 1):
        sizes = (now - starts).clip(0, size)
        parts = [(each, wrong_so_far[:, np.arange(count), each]) for each in (sizes, sizes.clip(max=1))]
        yield Reviews(*(Marks(given, given - errors, errors) for given, errors in parts))


def verdicts(
    spread: str, error: float, operations: int, reading: Callable[..., Iterator[Reviews]], trials: int
) -> tuple[float, float]:
    """The shares of trials in which some reading says "broken", and "kept". Each operation has 30 answers."""
    generator = np.random.default_rng(1)
    rates = SPREADS[spread](generator, error, (trials, operations, 1))
    wrong = generator.random((trials, operations, 30)) < rates
    said = [(it.show_above(BOUND, ALPHA), it.show_below(BOUND, ALPHA)) for it in reading(wrong)]
    broken, kept = np.any(said, axis=0).mean(axis=1)
    return broken, kept


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--trials", type=int, default=1000)
    trials = parser.parse_args().trials
    for world in WORLDS:
        for is_sample in (False, True):
            figures = "  ".join(f"{name} {it:.3f}" for name, it in measure(world, is_sample, trials).items())
            print(f"{world}, {'sample' if is_sample else 'whole'}:\n    {figures}", flush=True)
    settings = [(2 * BOUND, 20, in_the_queue), (BOUND, 20, in_the_queue), (BOUND, 50, in_the_queue)]
    for spread in SPREADS:
        for error, operations, reading in [*settings, (BOUND, 200, wholly_marked), (BOUND, 100, as_they_run)]:
            broken, kept = verdicts(spread, error, operations, reading, trials)
            setting = f"{operations} operations {spread}, error {error:.0%}, {reading.__name__}"
            print(f"monitor, {setting.replace('_', ' ')}: broken {broken:.3f}  kept {kept:.3f}", flush=True)


if __name__ == "__main__":
    main()
