"""The one thread that owns the models. Tokenizers shared between threads truncate wrongly, and silently."""

import gc
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from functools import partial
from typing import Any, TypeVar

import structlog

from vqagate.deadline import Deadline
from vqagate.errors import BackboneError, DeadlineError, UnavailableError
from vqagate.records import Asked, Batching, Completion, Probed
from vqagate.serving.loaded import Loaded
from vqagate.serving.schedule import Schedule, Task

log = structlog.get_logger("vqagate")

_RETRY_SECONDS = 2
_Result = TypeVar("_Result")


class ModelWorker:
    def __init__(self, load: Callable[[], Loaded], stuck_seconds: float) -> None:
        self.loaded: Loaded | None = None
        self.start_failure: Exception | None = None
        self._load, self._stuck_seconds = load, stuck_seconds
        self._loading = "The models are not loaded yet."
        self._waiting: dict[Future[Any], Task] = {}
        self._schedule = Schedule()
        self._changed, self._stopping = threading.Condition(), threading.Event()
        self._running: list[Deadline] = []
        # A daemon, so that a stop never waits for a download.
        self._thread = threading.Thread(target=self._work, name="vqagate-models", daemon=True)

    @property
    def failure(self) -> UnavailableError | None:
        """What `/healthz` reports, so that a supervisor restarts the gate."""
        if not self._thread.is_alive():
            return UnavailableError("worker_stopped", "The model worker has stopped.")
        if max((each.remaining for each in self._running), default=0) < -self._stuck_seconds:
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
        self,
        job: Callable[..., _Result],
        deadline: Deadline,
        asked: Asked | None = None,
        draws: bool = False,
        can_wait: bool = False,
    ) -> Future[_Result]:
        """The options are those of `Task`.

        A job that was drawn in a batch gets `drawn`, and `started`, the time at which that began.
        """
        task = Task(job, deadline, draws, asked, can_wait)
        # A cancelled job leaves at once, or the frames of callers who gave up would pile up here.
        task.future.add_done_callback(self._forget)
        with self._changed:
            self._waiting[task.future] = task
            self._changed.notify()
        return task.future

    def _forget(self, future: Future[Any]) -> None:
        with self._changed:
            self._waiting.pop(future, None)

    def _work(self) -> None:
        log.info("loading_models")
        if (loaded := self._load_patiently()) is None:
            return
        self.loaded = loaded
        log.info("ready", profile=loaded.settings.profile, backbone=loaded.settings.backbone)
        while tasks := self._next(loaded.settings.max_batch):
            self._running = [task.deadline for task in tasks]
            started = time.perf_counter()
            _run(tasks, loaded.gate.backbone, started)
            self._schedule.note(tasks, time.perf_counter() - started)
            self._running = []
            # After some CUDA errors every call fails, until the process is restarted.
            if any(_raised(task.future) for task in tasks) and not loaded.device_works():
                log.error("device_failed")
                return
            del tasks  # an idle worker must not hold the last frames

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

    def _next(self, most: int) -> list[Task]:
        """It never waits for a batch to fill, so a lone request is never delayed."""
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._stopping.is_set())
            tasks = self._schedule.choose(self._waiting.values(), most)
            return [self._waiting.pop(task.future) for task in tasks]


def _raised(future: Future[Any]) -> bool:
    return not future.cancelled() and isinstance(future.exception(), RuntimeError)


def _run(tasks: list[Task], backbone: object, started: float) -> None:
    drawn: Sequence[list[Completion] | None] = [None] * len(tasks)
    if len(tasks) > 1 and isinstance(backbone, Batching):
        try:
            drawn = backbone.answer_together([task.asked for task in tasks if task.asked])
        except Exception as error:
            # Each is now asked alone, so that only the request at fault fails.
            log.warning("batch_failed", exc_info=error)
    for task, completions in zip(tasks, drawn, strict=True):
        job = partial(task.job, drawn=completions, started=started) if completions else task.job
        task.context.run(_complete, task, job)


def _complete(task: Task, job: Callable[[], Any]) -> None:
    if not task.future.set_running_or_notify_cancel():
        return
    try:
        task.deadline.check()
        task.future.set_result(job())
        return
    except DeadlineError:
        # A new one: the traceback of this one would hold the frame and the cache until a garbage collection.
        task.future.set_exception(DeadlineError())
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
