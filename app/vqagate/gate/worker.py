"""The one thread that owns the models. Tokenizers shared between threads truncate wrongly, and silently."""

import gc
import os
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from typing import Any, TypeVar

from vqagate.config.settings import Settings
from vqagate.core.deadline import Deadline
from vqagate.core.errors import DeadlineError, UnavailableError
from vqagate.core.log import log
from vqagate.gate.batch import Batch
from vqagate.gate.schedule import Schedule, Task

_Result = TypeVar("_Result")


class ModelWorker:
    def __init__(self, settings: Settings, is_background: bool = False) -> None:
        """One in the background gets the CPU only while no other wants it."""
        self._settings, self._schedule = settings, Schedule()
        self.at_stop = ExitStack()
        self._waiting: dict[Future[Any], Task] = {}
        self._running: list[Task] = []
        self._paused: list[Task] = []
        self.is_idle = threading.Event()
        self._changed, self._stopping = threading.Condition(), False
        self._callers = ThreadPoolExecutor(settings.max_pending, "vqagate-remote-caller")
        # A daemon, so that a stop never waits for a download.
        self._thread = threading.Thread(
            target=self._work, args=[is_background], name="vqagate-models", daemon=True
        )
        self._thread.start()

    @property
    def failure(self) -> UnavailableError | None:
        """What `/healthz` reports, so that a supervisor restarts the gate."""
        if self._stopping:
            return stopped()
        overdue = -max((task.deadline.remaining for task in self._running), default=0)
        if overdue > self._settings.stuck_seconds:
            return UnavailableError("worker_stuck", "The model worker is stuck, long past a deadline.")
        return None

    @property
    def is_this_thread(self) -> bool:
        return threading.current_thread() is self._thread

    def stop(self, timeout: float | None = None) -> None:
        """Without a timeout, every job that was taken is finished first."""
        self._callers.shutdown(wait=timeout is None)
        with self._changed:
            self._stopping = True
            self._changed.notify()
        if not self.is_this_thread:
            self._thread.join(timeout)

    def run(self, job: Callable[[], _Result], deadline: Deadline) -> _Result:
        deadline.check()
        return job() if self.is_this_thread else deadline.wait_for(self.submit(Task(job, deadline)))

    def submit(self, task: Task) -> Future[Any]:
        # A cancelled job leaves at once, or the frames of callers who gave up would pile up here.
        task.future.add_done_callback(self._forget)
        with self._changed:
            if self._stopping:
                raise stopped()
            self._waiting[task.future] = task
            self._changed.notify()
        return task.future

    def submit_beside(self, task: Task) -> Future[Any]:
        """On another thread, for a job that mostly waits for a model server."""
        try:
            self._callers.submit(task.context.run, _complete, task, Batch(task.prompts))
        except RuntimeError:
            raise stopped() from None
        return task.future

    def _forget(self, future: Future[Any]) -> None:
        with self._changed:
            self._waiting.pop(future, None)

    def _work(self, is_background: bool) -> None:
        try:
            if is_background and sys.platform == "linux":
                # Of this thread and the pool that it starts. A merely nice one keeps its core for a while.
                with suppress(OSError):  # some sandboxes refuse it
                    os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))
            while self._next():
                if not self._take_turn():
                    return
                self._running = []  # an idle worker must not hold the last frames
        finally:
            with self._changed:
                self._stopping, left = True, [*self._paused, *self._running, *self._waiting.values()]
            for future in (task.future for task in left):
                if future.running() or (not future.done() and future.set_running_or_notify_cancel()):
                    future.set_exception(stopped())
            self.at_stop.close()

    def _take_turn(self) -> bool:
        """Whether the device still works."""
        started, first = time.perf_counter(), self._running[0]
        if first.gives_way:
            first.deadline.between_steps = self._let_others_in
        batch = Batch(*(task.prompts for task in self._running))
        for task in self._running:
            task.context.run(_complete, task, batch, started)
        self._schedule.note(self._running, time.perf_counter() - started)
        if any(_raised(task.future) for task in self._running) and not device_works():
            log.error("device_failed")
            return False
        return True

    def _let_others_in(self) -> None:
        """One turn, inside a long job. So neither can starve the other."""
        if not self.is_this_thread:
            return
        with self._changed:
            short = (task for task in self._waiting.values() if not task.gives_way)
            if not (tasks := self._schedule.choose(short, self._settings.max_batch)):
                return
            self._paused, self._running = self._running, [self._waiting.pop(task.future) for task in tasks]
        if not self._take_turn():
            raise SystemExit  # which ends this thread, as a failed device must
        self._running, self._paused = self._paused, []

    def _next(self) -> bool:
        """It never waits for a batch to fill, so a lone request is never delayed."""
        with self._changed:
            if not self._waiting:
                self.is_idle.set()
            self._changed.wait_for(lambda: self._waiting or self._stopping)
            self.is_idle.clear()
            tasks = self._schedule.choose(self._waiting.values(), self._settings.max_batch)
            self._running = [self._waiting.pop(task.future) for task in tasks]
            return bool(tasks)


def device_works() -> bool:
    """After some CUDA errors every call fails, until the process is restarted."""
    try:
        if (torch := sys.modules.get("torch")) and torch.cuda.is_initialized():
            torch.cuda.synchronize()
    except RuntimeError:
        return False
    return True


def stopped() -> UnavailableError:
    return UnavailableError("worker_stopped", "The gate is closed, or its model worker has stopped.")


def _raised(future: Future[Any]) -> bool:
    return not future.cancelled() and isinstance(future.exception(), RuntimeError)


def _complete(task: Task, batch: Batch, started: float | None = None) -> None:
    task.deadline.stopwatch.lap("queue", started)
    if not task.future.set_running_or_notify_cancel():
        return
    try:
        task.deadline.check()
        task.future.set_result(task.job(batch) if task.prompts else task.job())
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
