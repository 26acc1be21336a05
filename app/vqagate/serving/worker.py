"""The one thread that owns the models. Tokenizers shared between threads truncate wrongly, and silently."""

import asyncio
import contextvars
import queue
import threading
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass

import structlog

from vqagate.calibration.file import Calibration
from vqagate.gate.calibrated import CalibratedPolicy
from vqagate.gate.decision import Decision
from vqagate.gate.gate import Gate
from vqagate.settings import Settings

log = structlog.get_logger("vqagate")

Job = Callable[[Gate], Decision]


@dataclass(frozen=True)
class Loaded:
    gate: Gate
    settings: Settings  # with the profile and its models filled in

    @property
    def calibration(self) -> Calibration | None:
        return self.gate.policy.calibration if isinstance(self.gate.policy, CalibratedPolicy) else None


class ModelWorker:
    def __init__(self, load: Callable[[], Loaded]) -> None:
        self.loaded: Loaded | None = None
        self.start_failure: Exception | None = None
        self._load = load
        self._jobs: queue.SimpleQueue[Callable[[Gate], None] | None] = queue.SimpleQueue()
        # A daemon, so that a stop never waits for a download.
        self._thread = threading.Thread(target=self._work, name="vqagate-models", daemon=True)

    @property
    def alive(self) -> bool:
        return self._thread.is_alive()

    @property
    def ready(self) -> bool:
        return self.loaded is not None and self.alive

    def start(self) -> None:
        self._thread.start()

    def stop(self, timeout: float) -> None:
        self._jobs.put(None)
        self._thread.join(timeout)

    async def run(self, job: Job) -> Decision:
        future: Future[Decision] = Future()
        context = contextvars.copy_context()  # carries the request id into the worker's log lines
        self._jobs.put(lambda gate: context.run(_complete, future, job, gate))
        return await asyncio.wrap_future(future)

    def _work(self) -> None:
        log.info("loading_models")
        try:
            self.loaded = loaded = self._load()
        except Exception as error:
            self.start_failure = error
            return
        log.info("ready", profile=loaded.settings.profile, backbone=loaded.settings.backbone)
        for note in loaded.calibration.notes if loaded.calibration else ():
            log.warning("calibration_note", note=note)
        while task := self._jobs.get():
            task(loaded.gate)
            del task  # an idle worker must not hold the last frame


def _complete(future: Future[Decision], job: Job, gate: Gate) -> None:
    if not future.set_running_or_notify_cancel():
        return
    try:
        future.set_result(job(gate))
    except StopIteration as error:
        # asyncio cannot deliver this one type, and the request would hang.
        future.set_exception(RuntimeError().with_traceback(error.__traceback__))
    except Exception as error:
        future.set_exception(error)
