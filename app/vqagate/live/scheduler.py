"""Which frame is looked at and which question is asked next, for a session or a client's socket."""

import math
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import replace
from functools import partial
from time import monotonic

from PIL.Image import Image

from vqagate.core.deadline import Deadline
from vqagate.core.decision import Answerer, Reason
from vqagate.core.errors import InputError, UnavailableError
from vqagate.core.question import checked_question
from vqagate.gate.engine import Engine
from vqagate.language.follow_ups import Turn, understand
from vqagate.limits import MAX_WATCH_NAME_CHARS, MAX_WATCHES
from vqagate.live.decision import LiveDecision
from vqagate.live.events import PendingFrame, ViewedFrame
from vqagate.live.feed import Feed
from vqagate.live.lane import Lane, Round
from vqagate.live.standing import Answered, StandingQuestion
from vqagate.live.update import Update
from vqagate.live.view import Viewer

# While the models are busy or there is no view, arriving frames are only looked at this often.
_GLANCE_SECONDS = 0.2


def _closed() -> UnavailableError:
    return UnavailableError("session_closed", "The session is closed.")


class Scheduler:
    """All its work is done in `next_shown`, by one thread. Any thread may call the rest."""

    def __init__(self, engine: Engine) -> None:
        self._open_engine: Engine | None = engine
        self._lanes = dict[Answerer | None, Lane]()  # so that a slow model holds up no other's decisions
        self._settings = engine.setup.settings
        self._viewer = Viewer(self._settings.view_check)
        self._changed = threading.Condition()
        self._watches: dict[str, StandingQuestion] = {}
        self._last_watch: StandingQuestion | None = None
        self._feed, self._looked_at = Feed(), -math.inf
        self._has_view = True
        self._ready: deque[Update] = deque()
        self._is_ending = False

    @property
    def engine(self) -> Engine:
        if (engine := self._open_engine) is None:
            raise _closed()
        return engine

    def watch(self, name: str, question: str, case: str | None) -> str:
        if not (isinstance(name, str) and 0 < len(name) <= MAX_WATCH_NAME_CHARS and name.isprintable()):
            raise InputError(
                "field_invalid", f"watch: Give a name of 1 to {MAX_WATCH_NAME_CHARS} characters."
            )
        last = self._last_watch
        before = Turn(last.question, (last.shown and last.shown.answer) or "") if last else None
        watch = StandingQuestion(name, understand(checked_question(question), before), self.engine, case)
        with self._changed:
            if len(self._watches.keys() | {name}) > MAX_WATCHES:
                raise InputError("too_many_watches", f"A session holds up to {MAX_WATCHES} questions.")
            self._drop(name)
            if not self._is_busy and monotonic() > self._feed.stalls_at():
                self._feed.waiting = None
            self._watches[name] = watch
            self._lanes.setdefault(watch.policy.answered_by, Lane()).watches.append(watch)
            if watch.is_clear:
                self._last_watch = watch
            else:
                self._ready.append(Update(watch.withhold(Reason.UNCLEAR_QUESTION, self._feed.latest)))
            self._changed.notify()
        return watch.question

    def unwatch(self, name: str) -> None:
        with self._changed:
            if name not in self._watches:
                raise InputError("watch_unknown", "No standing question has this name.")
            self._drop(name)

    def take(
        self,
        decode: Callable[[], Image],
        time: float | None,
        data: bytes | None = None,
        late: float | None = None,
    ) -> None:
        """`late` is how many seconds ago the frame should have arrived. By default, its time tells."""
        if time is not None and not math.isfinite(time):
            raise InputError("field_invalid", "time: Give a finite number of seconds.")
        with self._changed:
            if self._open_engine is None:
                raise _closed()
            self._feed.add(decode, time, data, late)
            for lane in self._lanes.values():
                lane.takes_turns = not (lane.round and lane.round.unanswered)
            self._changed.notify()

    def decide(self, frame: Image, time: float) -> list[LiveDecision]:
        """Each question's last decision on this frame, in the order of the questions."""
        self.take(lambda: frame, time, late=0.0)
        decided: dict[str, LiveDecision] = {}
        with self._changed:
            self._ready.clear()
        while shown := self.next_shown(waits_for_frames=False):
            decided[shown.decision.watch] = shown.decision
        return [decided[name] for name in self._watches.copy() if name in decided]

    def end(self, is_ending: bool = True) -> None:
        """No more frames will come, so the decisions end after those on the last."""
        with self._changed:
            self._is_ending = is_ending
            self._changed.notify()

    def close(self) -> None:
        with self._changed:
            # A closed session that is still referred to must not keep a closed gate's models in memory.
            self._open_engine = self._last_watch = self._feed.waiting = None
            self._watches.clear()
            self._ready.clear()
            self._abandon()
            self._lanes.clear()
            self._changed.notify_all()

    def move_to(self, engine: Engine) -> None:
        """Between two decisions, to an engine with a renewed calibration."""
        with self._changed:
            self._open_engine = self._open_engine and engine
            self._abandon()
            self._ready = deque(each for each in self._ready if each.decision.answer is None)
            for watch in self._watches.values():
                watch.move_to(engine)

    def is_watching(self, watch: StandingQuestion) -> bool:
        return self._watches.get(watch.name) is watch

    def next_shown(self, waits_for_frames: bool = True) -> Update | None:
        """It raises InputError for a frame that cannot be decoded, and may then be called again."""
        while True:
            with self._changed:
                if self._open_engine is None:
                    return None
                if self._ready:
                    shown = self._ready.popleft()
                    return replace(shown, watch=self._watches[shown.decision.watch])
                if (step := self._next_step(waits_for_frames)) is None:
                    if not self._is_busy and (self._is_ending or not waits_for_frames):
                        return None
                    if waits_for_frames:
                        self._wait()
                    else:
                        self._changed.wait()
                    continue
            # Decoding and comparing take time, during which frames must still arrive.
            step()

    def _next_step(self, is_live: bool) -> Callable[[], None] | None:
        lanes = self._lanes.values()
        if self._feed.silent_seconds > self._settings.max_age_seconds:
            self._feed.waiting = None
            for lane in lanes:
                lane.next_frame = None
        is_wanted = any(not lane.round for lane in lanes) and (
            self._has_view or self._is_ending or not is_live
        )
        # An answer is not shown before a recent frame is known to continue its scene.
        is_due = is_wanted or monotonic() - self._looked_at >= _GLANCE_SECONDS
        if (arrival := self._feed.waiting) and lanes and is_due:
            self._feed.waiting = None
            return partial(self._look, arrival)
        for running in (lane.round for lane in lanes):
            if running and running.has_an_answer:
                watch, _, future = running.asked.popleft()
                return partial(self._finish, running, watch, future)
        for lane in lanes:
            self._ready += lane.begin()
            if lane.round and not lane.round.asked:
                return partial(self._ask, lane)
        return None

    def _look(self, arrival: PendingFrame) -> None:
        frame = arrival.decode()
        seen = ViewedFrame(arrival, frame, self._viewer.look(frame, arrival.at.time))
        with self._changed:
            # The first frame always counts as frozen, which is no reason to pass over the second.
            self._has_view = not seen.view.fault or self._looked_at == -math.inf
            self._looked_at = monotonic()
            if seen.view.fault or seen.view.is_cut:
                self._abandon()
                for watch in self._watches.values():
                    watch.forget()
                    if seen.view.fault or (watch.shown and watch.shown.answer):
                        reason = Reason.NO_VIEW if seen.view.fault else Reason.SCENE_CHANGED
                        self._ready.append(Update(watch.withhold(reason, arrival.at, seen.view.fault), seen))
            if seen.view.fault:
                return
            for lane in self._lanes.values():
                lane.next_frame = seen
                self._ready += lane.begin()

    def _ask(self, lane: Lane) -> None:
        """One batch at a time, so that others get their turn at the worker in between."""
        with self._changed:
            if (running := lane.round) is None or not running.waiting:
                lane.round = None
                return
            while running.waiting and len(running.asked) < self._settings.max_batch:
                deadline = Deadline(self._settings.deadline_seconds)
                running.asked.append((running.waiting.popleft(), deadline, Future()))
        for watch, deadline, future in running.asked:
            future.add_done_callback(self._wake)
            try:
                watch.ask(running.seen.frame, deadline, future)
            except UnavailableError:
                if future.cancel() and self._open_engine:  # or else the session was closed before its gate
                    raise

    def _finish(self, running: Round, watch: StandingQuestion, future: Future[Answered]) -> None:
        running.answered += 1
        if not self.is_watching(watch) or future.cancelled():
            return
        shown = running.outcome(watch, future)
        with self._changed:
            if self.is_watching(watch):
                self._ready.append(shown)

    @property
    def _is_busy(self) -> bool:
        return any(lane.round for lane in self._lanes.values())

    def _wait(self) -> None:
        """For a change, or for the next thing that time alone brings about."""
        lanes, feed = self._lanes.values(), self._feed
        for lane in lanes:
            self._ready += lane.withdraw_the_outdated(feed)
        glance = self._looked_at + _GLANCE_SECONDS if feed.waiting and lanes else math.inf
        due = min([glance, *(lane.outdated_at(each, feed) for lane in lanes for each in lane.watches)])
        if not self._ready:
            self._changed.wait(due - monotonic() if due < math.inf else None)

    def _wake(self, _: object) -> None:
        with self._changed:
            self._changed.notify()

    def _drop(self, name: str) -> None:
        dropped = self._watches.pop(name, None)
        self._ready = deque(each for each in self._ready if each.decision.watch != name)
        for lane_name, lane in self._lanes.copy().items():
            lane.watches = [each for each in lane.watches if each is not dropped]
            if not lane.watches:
                self._lanes.pop(lane_name).abandon()

    def _abandon(self) -> None:
        for lane in self._lanes.values():
            lane.abandon()
