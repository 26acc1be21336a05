"""The service at five times its capacity.

    python benchmarks/load.py DATASET.jsonl [--minutes 10] [--deadline 30]

Capacity is the throughput with a full queue, no refusals and no deadline. Then requests arrive at random,
whatever the replies, at five times that rate, each with a deadline in seconds.
A machine's speed drifts, so capacity is measured again afterwards, and the mean of the two counts.
With --minutes 0 it measures only the capacity.
"""

import argparse
import asyncio
import gc
import itertools
import random
import sys
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import httpx2
import numpy as np
from common import machine, verdict
from running import Running, frames_with_questions, running

from vqagate.server.admission import DEADLINE_HEADER

OVERLOAD, CAPACITY_SECONDS, NO_DEADLINE_SECONDS = 5, 90, 3600


class Load:
    def __init__(
        self, service: Running, client: httpx2.AsyncClient, frames: Iterator[tuple[Path, list[str]]]
    ) -> None:
        self._service, self._client, self._frames = service, client, frames
        self.replies: list[tuple[str, float]] = []  # (outcome, seconds)
        self.health_seconds: list[float] = []
        self.memory_gb: list[float] = []

    async def ask(self) -> None:
        path, questions = next(self._frames)
        form, started = (
            {"files": {"image": path.read_bytes()}, "data": {"question": questions[0]}},
            time.perf_counter(),
        )
        try:
            reply = await self._client.post("/v1/ask", **form)
            outcome = "decision" if reply.is_success else f"{reply.status_code} {reply.json()['code']}"
        except httpx2.HTTPError as error:
            outcome = f"lost: {type(error).__name__}"
        self.replies.append((outcome, time.perf_counter() - started))

    def seconds_of(self, outcome: str) -> list[float]:
        return [taken for each, taken in self.replies if each == outcome]

    async def keep_full(self, callers: int, duration: float) -> float:
        """Decisions a second."""
        started = time.perf_counter()

        async def caller() -> None:
            while time.perf_counter() - started < duration:
                await self.ask()

        await asyncio.gather(*(caller() for _ in range(callers)))
        return len(self.seconds_of("decision")) / (time.perf_counter() - started)

    async def flood(self, rate: float, duration: float) -> float:
        generator, started, due = random.Random(0), time.perf_counter(), 0.0
        watching = asyncio.create_task(self._watch())
        async with asyncio.TaskGroup() as requests:
            while (due := due + generator.expovariate(rate)) < duration:
                await asyncio.sleep(started + due - time.perf_counter())
                requests.create_task(self.ask())
        if watching.done():
            watching.result()  # /healthz has failed
        watching.cancel()
        return len(self.seconds_of("decision")) / (time.perf_counter() - started)

    async def _watch(self) -> None:
        while True:
            started = time.perf_counter()
            (await self._client.get("/healthz")).raise_for_status()
            self.health_seconds.append(time.perf_counter() - started)
            self.memory_gb.append(self._service.process.memory_info().rss / 1e9)
            await asyncio.sleep(1)


def report(load: Load, capacity: float, throughput: float) -> bool:
    for outcome, count in Counter(outcome for outcome, _ in load.replies).most_common():
        median, p95, most = 1000 * np.percentile(load.seconds_of(outcome), [50, 95, 100])
        print(f"{count:6} {outcome:22} median {median:.0f} ms, p95 {p95:.0f} ms, at most {most:.0f} ms")
    fifths = [max(part) for part in np.array_split(load.memory_gb, 5)]
    print(f"Most memory in each fifth of the run: {', '.join(f'{each:.2f}' for each in fifths)} GB\n")
    slowest_refusal, slowest_health = max(load.seconds_of("503 overloaded")), max(load.health_seconds)
    checks = {
        "A decision or a clear refusal for every request": all(
            outcome.startswith(("decision", "503", "504")) for outcome, _ in load.replies
        ),
        f"Throughput {throughput:.3f} a second, at least 90% of capacity": throughput >= 0.9 * capacity,
        f"Slowest refusal {1000 * slowest_refusal:.0f} ms, at most 100": slowest_refusal <= 0.1,
        f"Slowest /healthz {1000 * slowest_health:.0f} ms, at most 200": slowest_health <= 0.2,
        "Memory grows under 2% over the last two fifths": max(fifths[3:]) <= 1.02 * max(fifths[:3]),
    }
    for name, met in checks.items():
        print(f"{name}: {verdict(met)}")
    return all(checks.values())


async def measure(service: Running, dataset: Path, minutes: float, deadline: float) -> bool:
    frames = itertools.cycle(frames_with_questions(dataset))
    gc.freeze()  # a collection in this process would count as the service's delay
    callers = service.client.get("/v1/info").json()["limits"]["max_pending"]
    # A new connection each time, as from many callers.
    limits = httpx2.Limits(max_connections=None, max_keepalive_connections=0)
    async with httpx2.AsyncClient(
        base_url=service.url, timeout=120, trust_env=False, limits=limits
    ) as client:
        capacity = await Load(service, client, frames).keep_full(callers, CAPACITY_SECONDS)
        print(f"{machine()}\nCapacity: {capacity:.3f} decisions a second\n")
        if not minutes:
            return True
        client.headers[DEADLINE_HEADER] = str(round(1000 * deadline))
        load = Load(service, client, frames)
        throughput = await load.flood(OVERLOAD * capacity, 60 * minutes)
        del client.headers[DEADLINE_HEADER]
        afterwards = await Load(service, client, frames).keep_full(callers, CAPACITY_SECONDS)
        print(f"Capacity afterwards: {afterwards:.3f}\n")
        return report(load, (capacity + afterwards) / 2, throughput)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--deadline", type=float, default=30)
    arguments = parser.parse_args()
    with running(deadline_seconds=NO_DEADLINE_SECONDS) as service:
        met = asyncio.run(measure(service, arguments.dataset, arguments.minutes, arguments.deadline))
        print(f"Peak memory: {service.peak_gb:.2f} GB")
    return int(not met)


if __name__ == "__main__":
    sys.exit(main())
