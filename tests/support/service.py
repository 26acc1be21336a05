"""The service for tests: in this process on weightless models, or as a real process."""

import atexit
import json
import os
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager, suppress

import httpx2
import structlog
import uvicorn
from prometheus_client.parser import text_string_to_metric_families

from tests.support.images import encoded, scene
from tests.support.paths import MODELS, ROOT, VQAGATE
from tests.support.weightless import QUESTION, weightless_gate, weightless_settings
from vqagate.server.housekeeping import open_trail
from vqagate.server.renewal import Renewal
from vqagate.server.run import server_config
from vqagate.server.service import Service
from vqagate.server.startup import Startup

FRAME = encoded(scene())
WEIGHTLESS = [sys.executable, "-m", "tests.support.weightless"]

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


def ask(client, image=FRAME, question=QUESTION, headers=None, **fields):
    form = {"question": question, **fields}
    return client.post("/v1/ask", files={"image": ("frame", image)}, data=form, headers=headers)


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


def reserved_port():
    """It refuses connections until a server is told to listen on it.

    A port that was only found free can be given to any other test's server before it is used.
    """
    holder = socket.socket()
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    port = holder.getsockname()[1]
    if sys.platform == "linux":
        atexit.register(holder.close)
    else:
        holder.close()  # only Linux lets a server share the address with its holder
    return port


def metric(client, name, **labels):
    families = text_string_to_metric_families(client.get("/metrics").text)
    samples = [sample for family in families for sample in family.samples]
    return sum(s.value for s in samples if s.name == name and labels.items() <= s.labels.items())


@contextmanager
def unfinished_request(client, path="/v1/ask", body=b"", length=10**6, **headers):
    """A socket that has sent a request's head, and no more of its body than `body`."""
    headers = {"Host": "127.0.0.1", "Content-Type": "application/json", "Content-Length": length} | headers
    head = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    with socket.create_connection(("127.0.0.1", client.base_url.port), timeout=20) as connection:
        connection.sendall(f"POST {path} HTTP/1.1\r\n{head}\r\n".encode() + body)
        yield connection


def client_for(port):
    return httpx2.Client(base_url=f"http://127.0.0.1:{port}", timeout=300, trust_env=False)


@contextmanager
def serving(
    backbone=None, aligners=None, before_load=None, gate=None, on_loopback=True, renewal=None, **settings
):
    """A client of the real application on a real socket. With `before_load`, it is not yet ready."""
    folder = tempfile.TemporaryDirectory()
    chosen = weightless_settings(**{"data_dir": folder.name} | settings).with_profile("cpu")
    engines = []

    def load():
        if before_load:
            before_load()
        # A Gate's worker stops with its first engine, which a renewal would otherwise let go.
        engines.append((gate or weightless_gate(backbone, aligners, **settings)).engine)
        return engines[-1]

    service = Service(chosen, Startup(load), open_trail(chosen))
    server = uvicorn.Server(server_config(service, on_loopback, renewal or Renewal(lambda: chosen)))
    with folder, socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            with client_for(listener.getsockname()[1]) as client:
                eventually(lambda: client.get("/healthz" if before_load else "/readyz").is_success)
                client.service = service
                yield client
        finally:
            server.should_exit = True
            thread.join(10)


def environment(**settings):
    given = {"profile": "cpu", "models_dir": MODELS, **settings}
    return os.environ | {f"VQAGATE_{name.upper()}": str(value) for name, value in given.items()}


@contextmanager
def serve_command(log, env, command=VQAGATE):
    """`vqagate serve` on a free port, once it is ready: the process and a client."""
    env = {"VQAGATE_DATA_DIR": str(log.parent / "data")} | env
    with log.open("w") as file:
        process = subprocess.Popen(
            [*command, "serve", "--port", "0"], cwd=ROOT, env=env, stdout=file, stderr=file
        )
    try:
        eventually(lambda: "\n" in log.read_text(), 60)
        with client_for(json.loads(log.read_text().splitlines()[0])["port"]) as client:
            eventually(lambda: process.poll() is not None or client.get("/readyz").is_success, 900)
            assert process.poll() is None, log.read_text()
            yield process, client
    finally:
        process.terminate()
        process.wait(60)
