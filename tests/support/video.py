"""Drawn video that passes for the inside of an abdomen, and a backbone that reads it."""

import base64
import json
from contextlib import contextmanager
from fractions import Fraction
from functools import cache

import av
import numpy as np
from PIL import Image
from websockets.sync.client import connect

from tests.support.images import encoded
from tests.support.weightless import ANSWER, ScriptedBackbone
from vqagate.data.media.video import Source, open_video

SIZE = (320, 180)
OTHER = "grasper is located at right bottom"
PATIENCE = 60


def be_patient(patch):
    """However busy the machine is, nothing expires, stalls or freezes between two steps of a test."""
    for limit in (
        "live.clock._LEAST_PATIENCE_SECONDS",
        "live.following._BEHIND_SECONDS",
        "live.view._FROZEN_SECONDS",
        "server.live.outbox._REPLACING_SECONDS",
        "server.live.pings._PATIENCE_SECONDS",
    ):
        patch.setattr(f"vqagate.{limit}", PATIENCE)
    patch.setenv("VQAGATE_MAX_AGE_SECONDS", str(PATIENCE))


@cache
def _landscape(scene):
    random = np.random.default_rng(scene)

    def noise(cells):
        coarse = Image.fromarray(random.random((cells, 2 * cells), dtype=np.float32))
        return np.asarray(coarse.resize((2 * SIZE[0], SIZE[1]), Image.Resampling.BICUBIC))

    red = 50 + 150 * noise(4) + 50 * noise(90)
    return np.stack([red, 0.3 * red, 0.3 * red], axis=-1).clip(0, 255).astype(np.uint8)


def tissue(step=0, scene=0):
    """Each step pans a little further, to and fro. Odd scenes have fat at the left."""
    left = 3 * abs((step + 100) % 200 - 100)
    pixels = _landscape(scene)[:, left : left + SIZE[0]].copy()
    if scene % 2:
        pixels[:, :130] = 0.4 * pixels[:, :130] + (150, 150, 60)
    return Image.fromarray(pixels)


def reading_the_scene():
    """It says ANSWER in even scenes, and OTHER in odd ones."""
    return ScriptedBackbone(
        lambda frame, _, sampling: [OTHER if frame.getpixel((9, 9))[1] > 150 else ANSWER] * 21
    )


def write_video(path, frames, times=None, rotation=(), codec="libx264", **options):
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, rate=25, options={"preset": "ultrafast", "g": "10"} | options)
        stream.width, stream.height = frames[0].size
        stream.codec_context.time_base = Fraction(1, 1000) if times else Fraction(1, 25)
        if rotation:
            stream.set_display_rotation(*rotation)
        for number, image in enumerate(frames):
            frame = av.VideoFrame.from_image(image)
            frame.pts, frame.time_base = (
                round(1000 * times[number]) if times else number,
                stream.codec_context.time_base,
            )
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def decoded(path):
    with open_video(Source.of(str(path))) as video:
        return [(frame.time, frame.image()) for frame in video.frames()]


def motion_jpeg(path, frames):
    """What Chromium takes for a camera."""
    path.write_bytes(b"".join(encoded(frame, "JPEG", quality=90) for frame in frames))
    return path


class LiveClient:
    def __init__(self, socket):
        self.socket, self.step = socket, 0

    def send(self, **message):
        self.socket.send(json.dumps(message))

    def receive(self, timeout=10):
        return json.loads(self.socket.recv(timeout))

    def until(self, wanted):
        while not wanted(message := self.receive()):
            pass
        return message

    def show(self, frame=None, scene=0):
        """Sends a frame, and gives the first decision on it."""
        self.step += 1
        image = base64.b64encode(encoded(frame or tissue(self.step, scene), "JPEG", quality=90)).decode()
        self.send(type="frame", image=image, time=(time := self.step / 2))
        return self.until(lambda message: message["type"] == "error" or message["time"] == time)


@contextmanager
def live(client, *questions, **options):
    # With a decision unread, the library would wait for the gate's goodbye and never read it.
    address = f"ws://127.0.0.1:{client.base_url.port}/v1/live"
    with connect(address, proxy=None, close_timeout=0.1, **options) as socket:
        session = LiveClient(socket)
        for number, question in enumerate(questions):
            session.send(type="watch", watch=f"q{number}", question=question)
        yield session
