"""Feeds a session from a video: by the video's own time, or as it would play."""

import math
import threading
from collections.abc import Iterator
from time import monotonic

from vqagate.core.errors import InputError, UnavailableError
from vqagate.core.log import log
from vqagate.data.media import as_frame
from vqagate.data.media.video import Source, Video, VideoError, open_video
from vqagate.data.media.video_frame import VideoFrame
from vqagate.live.clock import Lag
from vqagate.live.decision import LiveDecision
from vqagate.live.scheduler import Scheduler

_RETRY_SECONDS = 1.0
_BEHIND_SECONDS = 1.0  # from this lag on, frames are skipped up to the next key frame
_LATE_SECONDS, _HOPELESS_SECONDS = 0.5, 5.0  # a stream that is so late for so long is opened again
# Of a recording's gap, as where its recorder was paused, no more than this is played.
_LONGEST_GAP_SECONDS = 2.0


def follow(scheduler: Scheduler, source: Source, fps: float | None) -> Iterator[LiveDecision]:
    """A damaged file raises after the decisions on all that could be read."""
    if fps is not None and not 0 < fps < math.inf:
        raise InputError("field_invalid", "fps: Give a number of frames a second above 0.")
    if fps and source.kind == "file":
        yield from _by_its_own_time(scheduler, source, fps)
        return
    player = _Player(scheduler, source, fps)
    player.start()
    try:
        while shown := scheduler.next_shown():
            yield shown.decision
    finally:
        player.stopping.set()
        player.join(_RETRY_SECONDS)
        scheduler.end(False)
    if player.failure:
        raise player.failure


class _Thinning:
    """Takes the first frame at or after each multiple of the period. A slower video gives each frame once."""

    def __init__(self, fps: float | None) -> None:
        self._fps, self._taken = fps, -1

    def takes(self, time: float) -> bool:
        if self._fps is None:
            return True
        before, self._taken = self._taken, math.floor(time * self._fps + 1e-3)
        return self._taken != before


def _by_its_own_time(scheduler: Scheduler, source: Source, fps: float) -> Iterator[LiveDecision]:
    thinning = _Thinning(fps)
    with open_video(source) as video:
        for frame in video.frames():
            if thinning.takes(frame.time):
                yield from scheduler.decide(as_frame(frame.image()), frame.time)
    _require_whole(source, video)


def _require_whole(source: Source, video: Video) -> None:
    if video.damage:
        raise VideoError(f"{source} was not read whole: {video.damage}.")


class _Player(threading.Thread):
    """Reads all the time, so that no frame waits in a buffer while the models work."""

    def __init__(self, scheduler: Scheduler, source: Source, fps: float | None) -> None:
        super().__init__(name="vqagate-video", daemon=True)
        self._scheduler, self._source, self._thinning = scheduler, source, _Thinning(fps)
        self.stopping = threading.Event()
        self.failure: Exception | None = None
        self._began: float | None = None

    def run(self) -> None:
        try:
            self._read_until_stopped()
        except UnavailableError:
            pass  # the session was closed
        except Exception as error:
            self.failure = error
        finally:
            if not self.stopping.is_set():
                self._scheduler.end()

    def _read_until_stopped(self) -> None:
        """A source that never opened is a mistake, and one that breaks off later is tried again for ever."""
        reported = None
        while True:
            try:
                with open_video(self._source) as video:
                    reported = None
                    self._play(video)
                if self._source.kind == "file":
                    return _require_whole(self._source, video)
                cause = video.damage or "it ended"
            except VideoError as error:
                if self._began is None or self._source.kind == "file":
                    raise
                cause = str(error)
            if cause != reported and not self.stopping.is_set():
                log.warning("reconnecting", cause=(reported := cause))
            if self.stopping.wait(_RETRY_SECONDS):
                return None

    def _play(self, video: Video) -> None:
        offset = None  # of its times, which go on after a break in a stream
        for frame, late in self._paced(video) if self._source.kind == "file" else _as_they_come(video):
            if self.stopping.is_set():
                return
            if offset is None:
                self._began = self._began or monotonic()
                offset = 0.0 if self._source.kind == "file" else monotonic() - self._began
            video.is_behind = late > _BEHIND_SECONDS
            if self._thinning.takes(time := round(offset + frame.time, 6)):
                self._scheduler.take(frame.image, time, late=late)

    def _paced(self, video: Video) -> Iterator[tuple[VideoFrame, float]]:
        """Each frame of a recording when it is due, with how many seconds late it is."""
        start = None  # when its time 0 was, or would have been, on this machine's clock
        for frame in video.frames():
            now = monotonic()
            start = now if start is None else min(start, now + _LONGEST_GAP_SECONDS - frame.time)
            late = now - start - frame.time
            self.stopping.wait(max(0.0, -late))
            yield frame, max(0.0, late)


def _as_they_come(video: Video) -> Iterator[tuple[VideoFrame, float]]:
    """Each frame of a stream, with how many seconds late it is.

    It ends once they stay late, since only a new connection is rid of what waits on the old one.
    """
    lag, prompt_at = Lag(), monotonic()
    for frame in video.frames():
        now = monotonic()
        if (late := lag.of(frame.time, now)) <= _LATE_SECONDS:
            prompt_at = now
        elif now - prompt_at > _HOPELESS_SECONDS:
            video.damage = "it fell too far behind"
            return
        yield frame, late
