"""A live session: frames come in with their times, and decisions go out for each standing question."""

from collections.abc import Iterator
from functools import partial
from os import PathLike, fspath
from typing import Any, Self

import numpy as np
from PIL.Image import Image

from vqagate.data.media import as_frame
from vqagate.gate.engine import Engine
from vqagate.live.decision import LiveDecision
from vqagate.live.scheduler import Scheduler


class Session:
    """Made by `Gate.session`. Any thread may offer frames and set questions, while one takes the decisions.

    Its work is done by the thread that takes the decisions, so a session that nobody reads costs nothing.
    """

    def __init__(self, engine: Engine) -> None:
        self._scheduler = Scheduler(engine)

    def watch(self, name: str, question: str) -> str:
        """Sets or replaces a standing question, and returns it as it was understood."""
        return self._scheduler.watch(name, question, case=None)

    def unwatch(self, name: str) -> None:
        self._scheduler.unwatch(name)

    def offer(self, image: Any, time: float | None = None) -> None:
        """Returns at once. The frame replaces any that is still waiting.

        Without a time, it is timed now. With one, it counts as late by as much as it falls behind that clock.
        """
        if isinstance(image, Image | np.ndarray | bytearray):
            image = image.copy()  # a capture library writes the next frame into the same buffer
        self._scheduler.take(partial(as_frame, image), time)

    def decide(self, image: Any, time: float) -> list[LiveDecision]:
        """Waits for one decision for each standing question. For a recording, where no frame is dropped."""
        return self._scheduler.decide(as_frame(image), time)

    def follow(self, source: str | PathLike[str], fps: float | None = None) -> Iterator[LiveDecision]:
        """The decisions on a file, an RTSP stream or a camera. `fps` reads a file by its own time."""
        from vqagate.data.media.video import Source
        from vqagate.live.following import follow

        gate = self._scheduler.engine
        for engine in gate.engines:
            engine.warm_up(engine.setup.policy)
        return follow(self._scheduler, Source.of(fspath(source), gate.setup.settings.stream_ca_file), fps)

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> LiveDecision:
        """Waits for the next decision, until the session is closed."""
        if (shown := self._scheduler.next_shown()) is None:
            raise StopIteration
        return shown.decision

    def close(self) -> None:
        self._scheduler.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
