"""A frame on its way through a session."""

from collections.abc import Callable
from dataclasses import dataclass

from PIL.Image import Image

from vqagate.core.view import View


@dataclass(frozen=True)
class Timestamp:
    time: float  # in the stream's seconds
    arrived: float  # by this machine's monotonic clock
    late: float = 0.0  # how many seconds earlier it should have arrived


@dataclass(frozen=True)
class PendingFrame:
    """A frame that is not decoded until it is needed, since most never are."""

    decode: Callable[[], Image]
    at: Timestamp
    data: bytes | None = None  # its file, where it came as one


@dataclass(frozen=True)
class ViewedFrame:
    arrival: PendingFrame
    frame: Image
    view: View
