"""ASGI middleware: it runs before any of a request's body is read."""

import time
import uuid

import structlog
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from vqagate.api.problems import UnavailableError, not_ready, problem_for, problem_response
from vqagate.api.service import Service

log = structlog.get_logger("vqagate")

_POLLED_ROUTES = {"/healthz", "/readyz", "/metrics"}


class RequestContext:
    """Gives each request an id and one log line, and turns every exception into a problem reply."""

    def __init__(self, app: ASGIApp, service: Service) -> None:
        self._app, self._service = app, service

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        request_id = scope.setdefault("state", {})["request_id"] = uuid.uuid4().hex
        started = time.perf_counter()
        outcome: dict[str, int | str] = {}

        async def send_with_id(message: Message) -> None:
            if message["type"] == "http.response.start":
                outcome["status"] = message["status"]
                MutableHeaders(scope=message).update(
                    {
                        "X-Request-ID": request_id,
                        "Cache-Control": "no-store",
                        "X-Content-Type-Options": "nosniff",
                    }
                )
            await send(message)

        with structlog.contextvars.bound_contextvars(request_id=request_id):
            try:
                await self._app(scope, receive, send_with_id)
            except Exception as error:
                problem = problem_for(error, request_id)
                if problem.status == 500:
                    log.error("request_failed", detail=problem.detail, exc_info=error)
                if scope["path"] not in _POLLED_ROUTES:
                    self._service.metrics.count_error(problem.status, problem.code)
                if "status" not in outcome:
                    await problem_response(problem, error)(scope, receive, send_with_id)
                outcome["code"] = problem.code
            # The route's own path: the requested one, and its query, are the caller's text.
            route = getattr(scope.get("route"), "path", None)
            write = log.debug if route in _POLLED_ROUTES else log.info
            write("request", route=route, ms=round(1000 * (time.perf_counter() - started), 1), **outcome)


class Admission:
    """Bounds the requests that wait for the models, and with them the memory that uploads take."""

    def __init__(self, app: ASGIApp, service: Service, max_pending: int) -> None:
        self._app, self._service, self._max_pending = app, service, max_pending
        self._pending = 0
        service.metrics.pending.set_function(lambda: self._pending)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["method"] != "POST":
            await self._app(scope, receive, send)
            return
        if not self._service.worker.ready:
            raise not_ready()
        if self._pending >= self._max_pending:
            raise UnavailableError("overloaded", f"{self._pending} requests are already waiting.")
        self._pending += 1
        try:
            await self._app(scope, receive, send)
        finally:
            self._pending -= 1
