"""Errors as application/problem+json (RFC 9457). None echoes its input."""

from http import HTTPStatus
from typing import Any

from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from vqagate.errors import InputError, ModelError

MEDIA_TYPE = "application/problem+json"
_RETRY_SECONDS = "2"

# Any other refused input is a 422.
_STATUS_OF_CODE = {
    "body_malformed": 400,
    "upload_too_slow": 408,
    "body_too_large": 413,
    "image_too_large": 413,
    "image_too_many_pixels": 413,
    "content_type_unsupported": 415,
    "image_format_unknown": 415,
}


class Problem(BaseModel):
    type: str = "about:blank"
    title: str
    status: int
    code: str = Field(description="The stable name of the cause.")
    detail: str
    id: str = Field(description="The request id, as in the logs.")


class UnavailableError(Exception):
    """The gate cannot take the request now, and the caller may try again."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


def not_ready() -> UnavailableError:
    return UnavailableError("not_ready", "The models are not loaded yet.")


def problem_for(error: Exception, request_id: str) -> Problem:
    match error:
        case InputError():
            status, code, detail = _STATUS_OF_CODE.get(error.code, 422), error.code, str(error)
        case UnavailableError():
            status, code, detail = 503, error.code, str(error)
        case HTTPException():
            known = HTTPStatus(error.status_code)
            status, code, detail = known.value, known.name.lower(), f"{known.phrase}. /docs lists the routes."
        case ClientDisconnect():
            status, code, detail = 400, "client_left", "The client left before it had sent the request."
        case ModelError():
            status, code, detail = 500, "model_error", str(error)
        case _:
            status, code, detail = 500, "internal_error", "The gate failed, so no answer is given."
    return Problem(title=HTTPStatus(status).phrase, status=status, code=code, detail=detail, id=request_id)


def problem_response(problem: Problem, error: Exception) -> JSONResponse:
    headers = {"Retry-After": _RETRY_SECONDS} if problem.status == 503 else getattr(error, "headers", None)
    return JSONResponse(problem.model_dump(), problem.status, headers, MEDIA_TYPE)


def documented(*statuses: int) -> dict[int | str, dict[str, Any]]:
    content = {MEDIA_TYPE: {"schema": Problem.model_json_schema()}}
    return {status: {"description": HTTPStatus(status).phrase, "content": content} for status in statuses}
