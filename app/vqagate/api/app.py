"""Assembles the application."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from typing import NoReturn

from fastapi import FastAPI, Request
from fastapi.responses import RedirectResponse
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException

from vqagate import NOTICE
from vqagate.api import decisions, status
from vqagate.api.middleware import Admission, RequestContext
from vqagate.api.service import Service
from vqagate.serving.worker import ModelWorker


def create_app(worker: ModelWorker, max_pending: int) -> FastAPI:
    service = Service(worker)
    service.metrics.ready.set_function(lambda: worker.ready)

    def drift() -> float:
        calibration = worker.loaded.calibration if worker.loaded else None
        return service.metrics.recent_risks.distance(calibration.score_quantiles if calibration else ())

    service.metrics.drift.set_function(drift)

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        worker.start()
        yield
        service.frame_reader.shutdown(cancel_futures=True)
        worker.stop(timeout=1)

    app: FastAPI = FastAPIOffline(
        title="vqagate",
        version=version("vqagate"),
        description=f"Returns a vision-language model's answer, or abstains. **{NOTICE}**",
        lifespan=lifespan,
        redoc_url=None,
        # Swagger UI would send the API's address to an outside validator.
        swagger_ui_parameters={"validatorUrl": None},
        # FastAPI's own telemetry records exception messages, and a variable can make it call out.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        exception_handlers={HTTPException: _leave_to_middleware},
    )
    app.state.service = service
    app.include_router(decisions.router)
    app.include_router(status.router)
    app.add_api_route("/", lambda: RedirectResponse("docs"), include_in_schema=False)
    app.add_middleware(Admission, service=service, max_pending=max_pending)
    app.add_middleware(RequestContext, service=service)
    return app


async def _leave_to_middleware(request: Request, error: Exception) -> NoReturn:
    raise error
