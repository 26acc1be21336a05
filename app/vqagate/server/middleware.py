"""The outermost layer of a request: its id, its log line, and a reply for whatever went wrong."""

import time
import uuid

import structlog
from starlette.datastructures import MutableHeaders
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from vqagate.core.log import log
from vqagate.server import paths
from vqagate.server.chat.faults import FaultReply
from vqagate.server.problems import problem_for, problem_response
from vqagate.server.service import Service

_HEADERS = {
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
    "Referrer-Policy": "same-origin",
    # Another page may otherwise embed a kept frame as an image.
    "Cross-Origin-Resource-Policy": "same-origin",
}


class RequestContext:
    def __init__(self, app: ASGIApp, service: Service) -> None:
        self._app, self._service = app, service

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
            return
        request_id = scope.setdefault("state", {})["request_id"] = uuid.uuid4().hex
        started = time.perf_counter()
        outcome: dict[str, int | str] = {}
        fault_reply = None
        is_chat = (scope.get("method"), scope["path"]) == ("POST", paths.CHAT)
        if is_chat and self._service.settings.chat_errors_as_replies:
            fault_reply = FaultReply(receive)
            receive = fault_reply.receive

        async def send_with_id(message: Message) -> None:
            if message["type"] in {"websocket.accept", "websocket.close"}:
                outcome.setdefault("status", 101 if message["type"] == "websocket.accept" else 403)
            elif message["type"].endswith("http.response.start"):
                outcome["status"] = message["status"]
                MutableHeaders(scope=message).update({"X-Request-ID": request_id, **_HEADERS})
            await send(message)

        with structlog.contextvars.bound_contextvars(request_id=request_id):
            try:
                await self._app(scope, receive, send_with_id)
            except Exception as error:
                problem = problem_for(error, request_id)
                if scope["path"] not in paths.POLLED:
                    self._service.report(problem, error)
                if "status" not in outcome:
                    response: Response = problem_response(problem, error, paths.is_openai(scope["path"]))
                    # Someone without a key is not the surgeon's client.
                    if fault_reply and problem.status not in {401, 403}:
                        response = await fault_reply.response(problem)
                    await response(scope, receive, send_with_id)
                outcome["code"] = problem.code
            # The route's own path: the requested one, and its query, are the caller's text.
            route = getattr(scope.get("route"), "path", None)
            write = log.debug if route in paths.POLLED else log.info
            ms = round(1000 * (time.perf_counter() - started), 1)
            write("request", route=route, ms=ms, key=scope["state"].get("key_id"), **outcome)
