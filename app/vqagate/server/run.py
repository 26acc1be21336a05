"""Runs the application. The port opens at once, and `/readyz` says when the models are warm."""

import socket
from functools import partial

import uvicorn

from vqagate import NOTICE
from vqagate.config.settings import Settings
from vqagate.core.errors import SetupError
from vqagate.core.limits import MAX_LIVE_MESSAGE_BYTES
from vqagate.core.log import log
from vqagate.server.access import is_loopback, require_keys_beyond_loopback
from vqagate.server.app import create_app
from vqagate.server.housekeeping import open_trail
from vqagate.server.logs import configure_logging
from vqagate.server.service import Service
from vqagate.server.startup import Startup, warm_gate

_PING_SECONDS = 20


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, startup: Startup) -> None:
        super().__init__(config)
        self._startup = startup

    async def on_tick(self, counter: int) -> bool:
        return self._startup.failure is not None or await super().on_tick(counter)


def server_config(service: Service, on_loopback: bool) -> uvicorn.Config:
    return uvicorn.Config(
        create_app(service, on_loopback),
        log_config=None,
        access_log=False,  # it would log paths and queries, which are the caller's text
        server_header=False,
        ws="websockets-sansio",
        ws_max_size=MAX_LIVE_MESSAGE_BYTES,
        ws_per_message_deflate=False,  # frames are compressed already
        ws_ping_interval=_PING_SECONDS,
        ws_ping_timeout=_PING_SECONDS,
        timeout_graceful_shutdown=service.settings.drain_seconds,
    )


def run_server(settings: Settings, host: str, port: int) -> None:
    configure_logging(settings.log_level)
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise SetupError(f"Cannot listen on {host}:{port}: {error.strerror}. Try --port or --host.") from None
    address = settings.published_on or listener.getsockname()[0]
    require_keys_beyond_loopback(settings, address)
    # Accepted sockets inherit it. Without it, a reply's body can wait 40 ms for its head to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    startup = Startup(partial(warm_gate, settings))
    config = server_config(Service(settings, startup, open_trail(settings)), is_loopback(address))
    log.info("listening", host=host, port=listener.getsockname()[1], notice=NOTICE)
    _Server(config, startup).run([listener])
    if startup.failure is not None:
        raise startup.failure
