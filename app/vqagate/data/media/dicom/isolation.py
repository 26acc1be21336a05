"""Decodes in a process of its own, which is kept for the next file.

A damaged file can make pydicom or a codec loop for ever, take all memory or abort. That must cost only
the file's own request.
"""

import atexit
import os
import pickle
import subprocess
import sys
import time
from collections import deque
from contextlib import suppress
from typing import Any

from PIL import Image

from vqagate.core.errors import InputError, UnavailableError
from vqagate.data.media.dicom.refusals import damaged

MAX_SECONDS = 20
_ENDED = (EOFError, OSError, pickle.UnpicklingError)


class _Decoder:
    def __init__(self) -> None:
        # Not multiprocessing, which would run a caller's script again, or fork a process that holds models.
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", __package__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,  # warnings quote tags, and tags name the patient
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"},
            start_new_session=True,  # Ctrl-C lets the service finish its requests
        )

    def send(self, request: object) -> None:
        assert self.process.stdin
        pickle.dump(request, self.process.stdin)
        self.process.stdin.flush()

    def receive(self) -> Any:
        assert self.process.stdout
        return pickle.load(self.process.stdout)

    def stop(self) -> None:
        with suppress(OSError), self.process:
            self.process.kill()


_idle: deque[_Decoder] = deque()


def read_dicom(data: bytes, index: int | None) -> Image.Image:
    decoder, started = _ready_decoder(), time.monotonic()
    try:
        decoder.send((data, index, MAX_SECONDS))
        reply = decoder.receive()
    except BaseException as error:
        decoder.stop()
        if not isinstance(error, _ENDED):
            raise
        if time.monotonic() - started < MAX_SECONDS:
            raise damaged("it made its decoder crash") from None
        cause = f"The DICOM file takes over {MAX_SECONDS} seconds to decode. Send the one frame."
        raise InputError("image_too_large", cause) from None
    _idle.append(decoder)
    if isinstance(reply, tuple):
        raise InputError(*reply)
    return Image.fromarray(reply)


def _ready_decoder() -> _Decoder:
    with suppress(IndexError):
        while (decoder := _idle.pop()).process.poll() is not None:
            decoder.stop()
        return decoder
    try:
        decoder = _Decoder()
        decoder.receive()  # so that a failure to start is not blamed on the file
    except _ENDED:
        cause = f"The DICOM decoder did not start. `python -m {__package__}` shows why."
        raise UnavailableError("not_ready", cause) from None
    return decoder


@atexit.register
def stop_decoders() -> None:
    with suppress(IndexError):
        while True:
            _idle.pop().stop()


if sys.platform != "win32":
    # Two processes on one pipe would get each other's frames.
    os.register_at_fork(after_in_child=_idle.clear)
