"""Decodes a recording, an RTSP stream or a camera into upright, progressive frames with their times."""

import errno
import math
import re
import ssl
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from fractions import Fraction
from importlib.util import find_spec
from itertools import islice
from pathlib import Path
from typing import Any, Literal

from vqagate.core.errors import DataError, SetupError
from vqagate.data.media.video_frame import LONGEST_SIDE, VideoFrame
from vqagate.limits import MAX_IMAGE_PIXELS

_OPEN_SECONDS, _READ_SECONDS = 5.0, 3.0
_USUAL_RATE, _HOLE_BYTES = 25, 4096
# Not playlists, which name further files and addresses to open.
_CONTAINERS = (
    "mov,matroska,avi,mpegts,mpeg,mpegvideo,h264,hevc,m4v,mxf,flv,asf,ogg,dv,nut,ivf,yuv4mpegpipe,gif"
)
_CAMERA_DRIVERS = {"linux": "v4l2", "darwin": "avfoundation", "win32": "dshow"}
_SHORTFALL_SECONDS = 1.0
_MPEG_CLOCK_SECONDS = 2**33 / 90_000  # it then begins again, which may fall into any recording
_UNTRUSTED = (
    "its certificate is not trusted, has expired or is for another name, or it does not speak TLS. "
    "To trust your own authority, name its file in VQAGATE_STREAM_CA_FILE"
)


class VideoError(DataError):
    """A source cannot be opened, or has broken off."""


@dataclass(frozen=True)
class Source:
    kind: Literal["file", "stream", "camera"]
    address: str
    authorities: Path | None = None  # whose certificates a stream may show; by default the system's

    @classmethod
    def of(cls, given: str, authorities: Path | None = None) -> "Source":
        if not find_spec("av"):
            raise SetupError("Video needs the video extra. In a checkout: pip install '.[video]'")
        if re.match(r"(?i)rtsps?://", given):
            return cls("stream", given, authorities)
        if re.match(r"(?i)[a-z][a-z0-9+.-]+://", given):
            raise VideoError("Name a file, an rtsp:// or rtsps:// address, or a camera such as camera:0.")
        if given.startswith("/dev/video"):
            return cls("camera", given)
        if (camera := re.fullmatch(r"(?i)camera:(.+)|(\d{1,2})", given)) and not Path(given).exists():
            name = camera[1] or camera[2]
            on_linux = f"/dev/video{name}" if name.isdecimal() else name
            return cls("camera", {"linux": on_linux, "win32": f"video={name}"}.get(sys.platform, name))
        return cls("file", str(Path(given).expanduser()))

    def __str__(self) -> str:
        """An address may hold a password."""
        return "The stream" if self.kind == "stream" else self.address


class Video:
    def __init__(self, source: Source, container: Any) -> None:
        self._source, self._container = source, container
        stream = container.streams.best("video")
        if stream is not None and container.format.name == "mpegts":
            stream = container.streams.video[0]  # the best may be that of a programme that was joined on
        if stream is None or stream.codec_context is None:
            raise VideoError(f"{source} holds no video that can be decoded.")
        self._stream, decoder = stream, stream.codec_context
        if decoder.width * decoder.height > MAX_IMAGE_PIXELS:
            raise VideoError(f"{source} has frames of more than {MAX_IMAGE_PIXELS // 10**6} megapixels.")
        decoder.options = {"max_pixels": str(MAX_IMAGE_PIXELS)}
        # Threads that each take a frame delay them all, and small frames need none.
        is_large = decoder.width * decoder.height > LONGEST_SIDE**2
        decoder.thread_type, decoder.thread_count = ("AUTO", 0) if is_large else ("NONE", 1)
        self.is_behind = False  # set by the reader: frames are then skipped up to the next key frame
        self.damage: str | None = None
        self._reached = 0.0

    def _stated_seconds(self, start: float) -> float | None:
        """The length that its header gives. `start` is the time of its first frame."""
        stream = self._stream
        if self._container.format.name == "mpegts":
            return None  # it has no header, and FFmpeg guesses from a clock that may have been reset
        if stream.frames and stream.average_rate and self._container.format.name == "avi":
            return float(stream.frames / stream.average_rate)
        if stream.duration and "matroska" not in self._container.format.name:
            return float(stream.duration * stream.time_base)
        # Matroska states where a track ends, and the whole file's length may be that of its sound.
        if end := re.fullmatch(r"(\d+):(\d+):(\d+(?:\.\d*)?)", stream.metadata.get("DURATION", "")):
            return 3600 * float(end[1]) + 60 * float(end[2]) + float(end[3]) - start
        return None

    def frames(self) -> Iterator[VideoFrame]:
        """Times always rise. At the end, `damage` says what could not be read."""
        step = 1 / float(self._stream.guessed_rate or _USUAL_RATE)
        shape, time, origin = Fraction(self._stream.sample_aspect_ratio or 1), -step, None
        for decoded in self._decoded():
            stamp = self._stamp_of(decoded, near=None if origin is None else origin + time)
            if stamp is not None and (origin is None or stamp - origin <= time):
                origin = stamp - time - step  # the first frame, or the clock began again
            time = time + step if stamp is None or origin is None else stamp - origin
            self._reached = time + float((decoded.duration or 0) * (decoded.time_base or 0) or step)
            yield VideoFrame(round(time, 6) + 0.0, decoded, shape)
        stated = self._stated_seconds(origin or 0.0)
        if self._source.kind == "file" and stated and stated - self._reached > _SHORTFALL_SECONDS:
            self.damage = (
                f"it ends at {self._reached:.1f} s of {stated:.1f} s, so it was cut short or damaged"
            )
        elif origin is None and time < 0:
            self.damage = self.damage or "no frame of it could be decoded"

    def _stamp_of(self, decoded: Any, near: float | None) -> float | None:
        """By the container's clock, on which the frame before it was at `near`."""
        stamp: float | None = decoded.time
        match self._container.format.name:
            case "avi":  # its stamps are in the order of decoding
                return None if decoded.dts is None else float(decoded.dts * decoded.time_base)
            case "mpegts" | "mpeg" if stamp is not None and near is not None:
                return near + math.remainder(stamp - near, _MPEG_CLOCK_SECONDS)
        return stamp

    def _decoded(self) -> Iterator[Any]:
        """A decoder paints over damage with older pixels, so nothing is given until the next key frame."""
        import av

        is_whole, is_skipping = True, False
        try:
            for packet, follows_a_hole in self._past_joins(self._packets()):
                if follows_a_hole:
                    is_whole = self._note_damage()
                is_skipping = (is_skipping or self.is_behind) and packet.size and not packet.is_keyframe
                if is_skipping:
                    continue
                try:
                    decoded, is_damaged = packet.decode(), packet.is_corrupt
                except av.FFmpegError:
                    decoded, is_damaged = [], True
                for frame in decoded:
                    is_damaged |= frame.is_corrupt
                    if is_whole := (is_whole or frame.key_frame) and not is_damaged:
                        yield frame
                if is_damaged:
                    is_whole = self._note_damage()
        except av.FFmpegError as error:
            self.damage = f"reading stopped at {self._reached:.1f} s ({error.strerror})"

    def _note_damage(self) -> Literal[False]:
        self.damage = self.damage or f"frames after {self._reached:.1f} s are damaged, and were skipped"
        return False

    def _past_joins(self, packets: Iterator[tuple[Any, bool]]) -> Iterator[tuple[Any, bool]]:
        """Where two transport streams were joined, the count of packets jumps as it does over lost ones.

        FFmpeg then calls one of the first's last two frames corrupt. A join has a key frame right behind it.
        """
        for packet, follows_a_hole in packets:
            may_be_a_join = packet.is_corrupt and self._container.format.name == "mpegts"
            ahead = list(islice(packets, 2 if may_be_a_join else 0))
            if any(each.is_keyframe for each, _ in ahead):
                packet.is_corrupt = False  # the decoder still notices a frame that is cut short
            yield from [(packet, follows_a_hole), *ahead]

    def _packets(self) -> Iterator[tuple[Any, bool]]:
        """Matroska's reader passes over damage without a word. It shows as bytes that no packet holds."""
        is_matroska, end, has_hole = "matroska" in self._container.format.name, None, False
        for packet in self._demuxed():
            if is_matroska and packet.pos is not None:
                has_hole |= end is not None and packet.pos - end > _HOLE_BYTES
                end = max(end or 0, packet.pos) + packet.size
            if packet.stream.index == self._stream.index:
                yield packet, has_hole
                has_hole = False

    def _demuxed(self) -> Iterator[Any]:
        """PyAV passes over a track that begins midway, as another programme's does, and may then fail."""
        ends, longest_step = Counter[int](), 0  # in bytes; the ends by track
        with suppress(IndexError):
            for packet in self._container.demux():
                if packet.pos is not None:
                    longest_step = max(longest_step, packet.pos + packet.size - max(ends.values(), default=0))
                    ends[packet.stream.index] = packet.pos + packet.size
                yield packet
        if self._container.format.name == "mpegts" and self._unread(ends) > 2 * longest_step + _HOLE_BYTES:
            self.damage = self.damage or (
                f"what follows {self._reached:.1f} s is damaged or is another programme. "
                "Follow each recording by itself"
            )

    def _unread(self, ends: Counter[int]) -> int:
        """The bytes behind the last of all packets, or those by which another video outlasts this one."""
        of_any_video = max(ends[each.index] for each in self._container.streams.video)
        in_no_track: int = (self._container.size or 0) - max(ends.values(), default=0)
        return max(in_no_track, of_any_video - ends[self._stream.index])


@contextmanager
def open_video(source: Source) -> Iterator[Video]:
    import av

    try:
        with av.open(**_opening(source), metadata_errors="ignore") as container:
            yield Video(source, container)
    except av.InvalidDataError:
        cause = "It is no video, or it is damaged, as an MP4 is whose recording was never finished"
        raise VideoError(f"{source} cannot be opened. {cause}.") from None
    except av.FFmpegError as error:
        # Not its whole message, which quotes the address.
        cause = "it does not answer" if isinstance(error, av.ExitError) else str(error.strerror)
        if source.kind == "file" and isinstance(error, ValueError):
            cause = "it is not a kind of video file that is read"
        if source.address.startswith("rtsps:") and error.errno == errno.EIO:
            cause = _UNTRUSTED
        raise VideoError(f"{source} cannot be opened: {cause}.") from None


def _opening(source: Source) -> dict[str, Any]:
    if source.kind == "file":
        allowed = {"protocol_whitelist": "file", "format_whitelist": _CONTAINERS}
        # Of joined transport streams, the later may number its tracks differently, and restart its clock.
        joined = {"merge_pmt_versions": "1", "correct_ts_overflow": "0"}
        return {"file": f"file:{source.address}", "container_options": allowed | joined}
    waits = {"file": source.address, "timeout": (_OPEN_SECONDS, _READ_SECONDS)}
    if source.kind == "camera":
        return waits | {"format": _CAMERA_DRIVERS.get(sys.platform, "v4l2")}
    # Over UDP a lost packet smears the picture. What is read while the format is probed is already late.
    options = {"rtsp_transport": "tcp", "allowed_media_types": "video", "analyzeduration": "500000"}
    # FFmpeg verifies nothing unless it is told to, and PyAV's build knows only Red Hat's path to authorities.
    authorities = source.authorities or ssl.get_default_verify_paths().cafile
    options |= {"tls_verify": "1"} | ({"ca_file": str(authorities)} if authorities else {})
    return waits | {"container_options": options}
