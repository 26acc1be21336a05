"""Assembles the application."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import NoReturn

from fastapi import Depends, FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException

from vqagate.core.notice import NOTICE
from vqagate.server import audit, decisions, erasures, marks, paths, promise, queue, status
from vqagate.server.access import Access, CallersCors
from vqagate.server.admission import DEADLINE_HEADER, Admission
from vqagate.server.bodies import refuse_unread_body
from vqagate.server.chat import routes as chat
from vqagate.server.fields import refusal, refuse_unknown_query
from vqagate.server.housekeeping import Housekeeping
from vqagate.server.live import routes as live
from vqagate.server.middleware import RequestContext
from vqagate.server.renewal import Renewal
from vqagate.server.service import Service

_CONSOLE = Path(__file__).with_name("console")
# Should a text ever reach the page as markup, it could neither run nor call out.
_CONSOLE_POLICY = (
    "default-src 'self'; img-src 'self' blob:; media-src blob:; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'; require-trusted-types-for 'script'"
)


def create_app(service: Service, on_loopback: bool, renewal: Renewal) -> FastAPI:
    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        renew = partial(renewal.check, service)
        housekeeping = Housekeeping(service.trail, service.check_certificate, renew, service.try_models)
        service.startup.start()
        housekeeping.start()
        yield
        housekeeping.stop(timeout=1)
        service.close()

    app: FastAPI = FastAPIOffline(
        title="vqagate",
        version=version("vqagate"),
        # The header is no parameter of the routes, because generated requests would ask for a 504 with it.
        description=(
            f"Returns a vision-language model's answer, or abstains. **{NOTICE}**\n\n"
            f"The header `{DEADLINE_HEADER}` shortens the deadline of any request for a decision."
        ),
        lifespan=lifespan,
        redoc_url=None,
        static_url=paths.DOCS_FILES,
        # Swagger UI would send the API's address to an outside validator.
        swagger_ui_parameters={"validatorUrl": None},
        # FastAPI's own telemetry records exception messages, and a variable can make it call out.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        exception_handlers={
            HTTPException: _leave_to_middleware,
            RequestValidationError: _leave_to_middleware,
        },
    )
    app.state.service = service
    # This only puts the key into the reference. `Access` checks it, before the body is read.
    keyed = [Depends(HTTPBearer(auto_error=False))]
    for_callers = keyed if service.settings.api_keys else []
    for_reviewers = keyed if service.settings.reviewer_keys else []
    strict = [Depends(refuse_unknown_query), Depends(refuse_unread_body)]
    app.include_router(decisions.router, dependencies=[*for_callers, *strict])
    # OpenAI's clients send many fields that mean nothing to a gate.
    app.include_router(chat.router, dependencies=for_callers)
    for reviewing in (audit, erasures, marks, queue, promise):
        app.include_router(reviewing.router, dependencies=[*for_reviewers, *strict])
    app.include_router(status.info_router, dependencies=[*for_callers, *strict])
    app.include_router(status.router, dependencies=strict)
    app.include_router(live.router, dependencies=[Depends(refuse_unknown_query)])
    app.add_api_route("/", _console, include_in_schema=False)
    app.mount(paths.CONSOLE_FILES, StaticFiles(directory=_CONSOLE / "files"))
    # The last one added runs first.
    app.add_middleware(Admission, service=service)
    app.add_middleware(Access, service=service, on_loopback=on_loopback)
    app.add_middleware(RequestContext, service=service)
    if origins := service.settings.cors_origins:
        app.add_middleware(CallersCors, origins=origins)
    return app


async def _console() -> FileResponse:
    return FileResponse(_CONSOLE / "index.html", headers={"Content-Security-Policy": _CONSOLE_POLICY})


async def _leave_to_middleware(request: Request, error: Exception) -> NoReturn:
    if isinstance(error, RequestValidationError):
        raise refusal(error.errors()) from None
    raise error
