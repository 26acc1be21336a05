"""The service for tests: in this process on weightless models, or as a real process."""

import json
import os
import socket
import subprocess
import threading
import time
from contextlib import contextmanager, suppress

import httpx2
import structlog
import uvicorn

from tests.support.images import encoded, scene
from tests.support.paths import MODELS, VQAGATE
from tests.support.weightless import QUESTION, weightless_gate, weightless_settings
from vqagate.api.app import create_app
from vqagate.serving.worker import Loaded, ModelWorker

FRAME = encoded(scene())

# Left unconfigured, structlog takes seconds to draw each traceback.
structlog.configure(processors=[structlog.processors.KeyValueRenderer()])


def eventually(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(httpx2.TransportError):
            if result := condition():
                return result
        time.sleep(0.02)
    raise AssertionError(f"Still not true after {seconds} seconds.")


def ask(client, image=FRAME, question=QUESTION):
    return client.post("/v1/ask", files={"image": ("frame", image)}, data={"question": question})


def client_for(port):
    return httpx2.Client(base_url=f"http://127.0.0.1:{port}", timeout=120, trust_env=False)


@contextmanager
def serving(backbone=None, aligners=None, before_load=None, gate=None, **settings):
    """A client of the real application on a real socket. With `before_load`, it is not yet ready."""
    chosen = weightless_settings(**settings).with_profile("cpu")

    def load():
        if before_load:
            before_load()
        return Loaded(gate or weightless_gate(backbone, aligners, **settings), chosen)

    app = create_app(ModelWorker(load), chosen.max_pending)
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, access_log=False))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            with client_for(listener.getsockname()[1]) as client:
                eventually(lambda: client.get("/healthz" if before_load else "/readyz").is_success)
                yield client
        finally:
            server.should_exit = True
            thread.join(10)


def environment(**settings):
    given = {"profile": "cpu", "models_dir": MODELS, **settings}
    return os.environ | {f"VQAGATE_{name.upper()}": str(value) for name, value in given.items()}


@contextmanager
def serve_command(log, env):
    """`vqagate serve` on a free port, once it is ready: the process and a client."""
    with log.open("w") as file:
        process = subprocess.Popen([*VQAGATE, "serve", "--port", "0"], env=env, stdout=file, stderr=file)
    try:
        eventually(lambda: "\n" in log.read_text(), 60)
        with client_for(json.loads(log.read_text().splitlines()[0])["port"]) as client:
            eventually(lambda: process.poll() is not None or client.get("/readyz").is_success, 900)
            assert process.poll() is None, log.read_text()
            yield process, client
    finally:
        process.terminate()
        process.wait(60)
