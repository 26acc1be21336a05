"""How old a live answer really is when its client gets it, and how soon the console sees a frozen gate.

python benchmarks/delays.py DATA_FOLDER
"""

import argparse
import base64
import io
import itertools
import json
import shutil
import socket
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from common import machine, verdict
from live import CLEAR, QUESTIONS, frames
from playwright.sync_api import sync_playwright
from running import Running, running
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

RATE, SECONDS, CLEAR_SECONDS = 8, 12, 2
CARRIED = 0.4


@contextmanager
def throttled(port: int, bytes_a_second: float) -> Iterator[int]:
    """A link to the gate that soon becomes slow, and queues all that it cannot carry."""

    def carry(source: socket.socket, target: socket.socket, slows_at: float) -> None:
        with suppress(OSError):
            while data := source.recv(4096):
                target.sendall(data)
                time.sleep(len(data) / bytes_a_second if time.monotonic() > slows_at else 0)

    def link() -> None:
        with listener.accept()[0] as client:
            threading.Thread(target=carry, args=(gate, client, float("inf")), daemon=True).start()
            carry(client, gate, time.monotonic() + CLEAR_SECONDS)

    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        socket.create_connection(("127.0.0.1", port)) as gate,
    ):
        threading.Thread(target=link, daemon=True).start()
        yield listener.getsockname()[1]
        gate.shutdown(socket.SHUT_RDWR)


def follow(name: str, port: int, images: Sequence[str], pause: float = 0) -> None:
    """Each frame has the time at which the camera took it, however long it then waits to be sent."""
    hidden, ages = [], []

    def send() -> None:
        with suppress(ConnectionClosed):
            for number, image in enumerate(images):
                time.sleep(max(0, began + number / RATE - time.monotonic()))
                session.send(json.dumps({"type": "frame", "image": image, "time": number / RATE}))

    with connect(f"ws://127.0.0.1:{port}/v1/live", proxy=None, close_timeout=0) as session:
        for question in QUESTIONS:
            session.send(json.dumps({"type": "watch", "watch": question, "question": question}))
        began = time.monotonic()
        threading.Thread(target=send, daemon=True).start()
        while (left := began + SECONDS - time.monotonic()) > 0:
            with suppress(TimeoutError):
                if (message := json.loads(session.recv(left))).get("answer"):
                    ages.append(time.monotonic() - began - message["time"])
                    hidden.append(ages[-1] - message["age_ms"] / 1000)
            time.sleep(pause if time.monotonic() - began > CLEAR_SECONDS else 0)
    print(
        f"{name:48} {len(ages):3} answers, up to {max(ages):.2f} s old, {max(hidden):.2f} s beyond age_ms:",
        verdict(max(hidden) <= 0.5),
        flush=True,
    )


def freeze(server: Running) -> None:
    waits = []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(server.url)
        for _ in range(3):
            page.locator("#service").get_by_text("Ready").wait_for()
            server.process.suspend()
            began = time.monotonic()
            try:
                page.wait_for_function("() => !document.getElementById('silence').hidden")
                waits.append(time.monotonic() - began)
            finally:
                server.process.resume()
    print(f"The console tells of a frozen gate within {max(waits):.1f} s:", verdict(max(waits) <= 3))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="holds clips")
    parser.add_argument("--backbone", default="models/fold-4")
    arguments = parser.parse_args()
    print(machine())
    images = []
    for _, frame in itertools.islice(frames(arguments.data, CLEAR[3], 3), RATE * SECONDS):
        frame.save(buffer := io.BytesIO(), "JPEG", quality=90)
        images.append(base64.b64encode(buffer.getvalue()).decode())
    with running(profile="cpu", backbone=arguments.backbone) as server:
        port = server.client.base_url.port
        follow("A clear link", port, images)
        with throttled(port, CARRIED * sum(map(len, images)) / SECONDS) as slow:
            follow(f"A link that carries {CARRIED:.0%} of the frames", slow, images)
        follow("A reader that takes 0.4 s a message", port, images, 0.4)
        freeze(server)


if __name__ == "__main__":
    main()
