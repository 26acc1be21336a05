"""The one thread that owns the models. Tokenizers shared between threads truncate wrongly, and silently."""

import contextvars
import gc
import itertools
import threading
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any, TypeVar

import structlog

from vqagate.deadline import Deadline
from vqagate.errors import BackboneError, UnavailableError
from vqagate.records import Probed
from vqagate.serving.loaded import Loaded

log = structlog.get_logger("vqagate")

_RETRY_SECONDS = 2
_Result = TypeVar("_Result")


@dataclass(order=True)
class _Task:
    can_wait: bool
    number: int
    job: Callable[[], Any] = field(compare=False)
    deadline: Deadline = field(compare=False)
    future: Future[Any] = field(compare=False, default_factory=Future)
    # It carries the request id into the worker's log lines.
    context: contextvars.Context = field(compare=False, default_factory=contextvars.copy_context)


class ModelWorker:
    def __init__(self, load: Callable[[], Loaded], stuck_seconds: float) -> None:
        self.loaded: Loaded | None = None
        self.start_failure: Exception | None = None
        self._load, self._stuck_seconds = load, stuck_seconds
        self._loading = "The models are not loaded yet."
        self._waiting: dict[int, _Task] = {}
        self._numbers = itertools.count()
        self._changed, self._stopping = threading.Condition(), threading.Event()
        self._running: Deadline | None = None
        # A daemon, so that a stop never waits for a download.
        self._thread = threading.Thread(target=self._work, name="vqagate-models", daemon=True)

    @property
    def failure(self) -> UnavailableError | None:
        """What only a restart mends."""
        if not self._thread.is_alive():
            return UnavailableError("worker_stopped", "The model worker has stopped.")
        if (running := self._running) and running.remaining < -self._stuck_seconds:
            return UnavailableError("worker_stuck", "The model worker is stuck, long past a deadline.")
        return None

    @property
    def backbone_fault(self) -> str | None:
        backbone = self.loaded and self.loaded.gate.backbone
        return backbone.fault if isinstance(backbone, Probed) else None

    def require_loaded(self) -> Loaded:
        if self.loaded is None:
            raise UnavailableError("not_ready", self._loading)
        return self.loaded

    def require_ready(self) -> Loaded:
        loaded = self.require_loaded()
        if failure := self.failure:
            raise failure
        if fault := self.backbone_fault:
            raise UnavailableError("backbone_unfit", fault)
        return loaded

    def start(self) -> None:
        self._thread.start()

    def stop(self, timeout: float) -> None:
        with self._changed:
            self._stopping.set()
            self._changed.notify()
        self._thread.join(timeout)
        if self.loaded and isinstance(self.loaded.gate.backbone, Probed):
            self.loaded.gate.backbone.close()

    def submit(
        self, job: Callable[[], _Result], deadline: Deadline, can_wait: bool = False
    ) -> Future[_Result]:
        """In the order of arrival, but a job that can wait runs only when no other is waiting."""
        task = _Task(can_wait, next(self._numbers), job, deadline)
        number = task.number
        # A cancelled job leaves at once, or the frames of callers who gave up would pile up here.
        task.future.add_done_callback(lambda _: self._forget(number))
        with self._changed:
            self._waiting[number] = task
            self._changed.notify()
        return task.future

    def _forget(self, number: int) -> None:
        with self._changed:
            self._waiting.pop(number, None)

    def _work(self) -> None:
        log.info("loading_models")
        if (loaded := self._load_patiently()) is None:
            return
        self.loaded = loaded
        log.info("ready", profile=loaded.settings.profile, backbone=loaded.settings.backbone)
        for note in loaded.calibration.notes if loaded.calibration else ():
            log.warning("calibration_note", note=note)
        while task := self._next():
            self._running = task.deadline
            task.context.run(_complete, task)
            self._running = None
            del task  # an idle worker must not hold the last frame

    def _load_patiently(self) -> Loaded | None:
        """A model server may start later than the gate."""
        while not self._stopping.is_set():
            try:
                return self._load()
            except BackboneError as error:
                if self._loading != str(error):
                    log.warning("waiting_for_model_server", cause=str(error))
                self._loading = str(error)
                self._stopping.wait(_RETRY_SECONDS)
            except Exception as error:
                self.start_failure = error
                break
        return None

    def _next(self) -> _Task | None:
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._stopping.is_set())
            return self._waiting.pop(min(self._waiting.values()).number) if self._waiting else None


def _complete(task: _Task) -> None:
    if not task.future.set_running_or_notify_cancel():
        return
    try:
        task.deadline.check()
        task.future.set_result(task.job())
        return
    except StopIteration as error:
        # asyncio cannot deliver this one type, and the request would hang.
        task.future.set_exception(RuntimeError().with_traceback(error.__traceback__))
        return
    except Exception as error:
        if not _is_out_of_memory(error):
            task.future.set_exception(error)
            return
    # Outside the handler, whose traceback holds the failed request's tensors.
    gc.collect()
    task.future.set_exception(UnavailableError("out_of_memory", "This request ran out of memory."))


def _is_out_of_memory(error: Exception) -> bool:
    """torch has a type of its own on a GPU, and only a message on a CPU."""
    on_cpu = isinstance(error, RuntimeError) and "DefaultCPUAllocator" in str(error)
    return on_cpu or isinstance(error, MemoryError) or type(error).__name__ == "OutOfMemoryError"
