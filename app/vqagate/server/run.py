"""Runs the application. The port opens at once, and `/readyz` says when the models are warm."""

import faulthandler
import signal
import socket
import sys
from functools import partial
from pathlib import Path

import uvicorn

from vqagate.config.loading import load_settings
from vqagate.core.errors import SetupError
from vqagate.core.log import log
from vqagate.core.notice import NOTICE
from vqagate.limits import MAX_LIVE_MESSAGE_BYTES
from vqagate.server.access import require_keys_beyond_loopback
from vqagate.server.app import create_app
from vqagate.server.connections import impatient_protocol, most_idle_connections
from vqagate.server.housekeeping import open_trail
from vqagate.server.live.pings import PingingProtocol
from vqagate.server.local import is_loopback
from vqagate.server.logs import configure_logging
from vqagate.server.renewal import Renewal
from vqagate.server.service import Service
from vqagate.server.startup import Startup, warm_gate

_PING_SECONDS = 20
_BACKLOG = 2048
_LEAST_FROZEN_SECONDS = 60


class _Server(uvicorn.Server):
    """It ends the process when the models are lost, for a supervisor to restart. No thread can be killed."""

    def __init__(self, config: uvicorn.Config, service: Service) -> None:
        super().__init__(config)
        self._service = service
        self.failure: Exception | None = None

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        # asyncio takes one number both for the system's queue and for how many it accepts in one go.
        for listener in sockets or ():
            listener.listen(_BACKLOG)

    async def on_tick(self, counter: int) -> bool:
        startup, settings = self._service.startup, self._service.settings
        self.failure = startup.failure or (startup.gate.failure if startup.gate else None)
        is_ending = self.failure is not None or await super().on_tick(counter)
        if startup.gate and (counter % 10 == 0 or is_ending):
            # Native code that hangs while it holds the interpreter stops these ticks, but not this timer.
            seconds = max(_LEAST_FROZEN_SECONDS, settings.stuck_seconds) + settings.drain_seconds
            faulthandler.dump_traceback_later(seconds, exit=True, file=sys.__stderr__ or sys.stderr)
        if self.failure and startup.gate:
            log.error("worker_lost", cause=str(self.failure))
            self.config.timeout_graceful_shutdown = 1  # nothing that waits can be answered
        return is_ending


def server_config(service: Service, on_loopback: bool, renewal: Renewal) -> uvicorn.Config:
    most_idle = most_idle_connections()
    return uvicorn.Config(
        create_app(service, on_loopback, renewal),
        http=impatient_protocol(most_idle),
        backlog=max(1, most_idle // 8),
        log_config=None,
        access_log=False,  # it would log paths and queries, which are the caller's text
        server_header=False,
        ws=PingingProtocol,
        ws_max_size=MAX_LIVE_MESSAGE_BYTES,
        ws_per_message_deflate=False,  # frames are compressed already
        ws_ping_interval=_PING_SECONDS,
        ws_ping_timeout=_PING_SECONDS,
        timeout_graceful_shutdown=service.settings.drain_seconds,
    )


def run_server(config_file: Path | None, host: str, port: int) -> None:
    renewal = Renewal(read := partial(load_settings, config_file), config_file)
    settings = read()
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
    service = Service(settings, Startup(partial(warm_gate, settings)), open_trail(settings))
    server = _Server(server_config(service, is_loopback(address), renewal), service)
    # Without a terminal, as under a supervisor, a hang-up is the usual request to read the settings again.
    if hasattr(signal, "SIGHUP") and not sys.stderr.isatty():
        signal.signal(signal.SIGHUP, lambda *_: setattr(renewal, "is_asked_for", True))
    log.info("listening", host=host, port=listener.getsockname()[1], notice=NOTICE)
    server.run([listener])
    if server.failure is not None:
        raise server.failure
