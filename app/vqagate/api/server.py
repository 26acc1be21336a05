"""Runs the application. The port opens at once, and `/readyz` says when the models are warm."""

import gc
import socket
from collections.abc import Callable
from functools import partial

import structlog
import uvicorn

from vqagate import NOTICE
from vqagate.api.access import is_loopback, require_keys_beyond_loopback
from vqagate.api.app import create_app
from vqagate.api.service import Service
from vqagate.errors import SetupError
from vqagate.serving.housekeeping import open_trail
from vqagate.serving.loaded import Loaded
from vqagate.serving.logs import configure_logging
from vqagate.serving.worker import ModelWorker
from vqagate.settings import Settings

log = structlog.get_logger("vqagate")


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, worker: ModelWorker) -> None:
        super().__init__(config)
        self._worker = worker

    async def on_tick(self, counter: int) -> bool:
        return self._worker.start_failure is not None or await super().on_tick(counter)


def load_and_freeze(load: Callable[[], Loaded]) -> Loaded:
    """The libraries and models are half a million objects. Collecting them stalls every thread for 300 ms."""
    loaded = load()
    gc.collect()
    gc.freeze()
    return loaded


def run_server(settings: Settings, host: str, port: int, load: Callable[[], Loaded]) -> None:
    configure_logging(settings.log_level)
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        raise SetupError(f"Cannot listen on {host}:{port}: {error.strerror}. Try --port or --host.") from None
    address = settings.published_on or listener.getsockname()[0]
    require_keys_beyond_loopback(settings, address)
    # Accepted sockets inherit it. Without it, a reply's body can wait 40 ms for its head to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    worker = ModelWorker(partial(load_and_freeze, load), settings.stuck_seconds)
    config = uvicorn.Config(
        create_app(Service(settings, worker, open_trail(settings)), is_loopback(address)),
        log_config=None,
        access_log=False,  # it would log paths and queries, which are the caller's text
        server_header=False,
        ws="none",
        timeout_graceful_shutdown=settings.drain_seconds,
    )
    log.info("listening", host=host, port=listener.getsockname()[1], notice=NOTICE)
    _Server(config, worker).run([listener])
    if worker.start_failure is not None:
        raise worker.start_failure
