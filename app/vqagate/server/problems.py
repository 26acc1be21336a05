"""Errors as application/problem+json (RFC 9457), or in OpenAI's shape on its routes. None echoes input."""

from http import HTTPStatus
from typing import Any

from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from vqagate.core.errors import (
    BackboneError,
    DeadlineError,
    InputError,
    ModelError,
    StoreError,
    UnavailableError,
)

MEDIA_TYPE = "application/problem+json"
DECIDING_STATUSES = (400, 401, 403, 408, 413, 415, 500, 502, 503, 504)
_HEADERS = {
    401: {"WWW-Authenticate": "Bearer"},
    503: {"Retry-After": "2"},
    # OpenAI's clients would send the same frame again, later still.
    504: {"X-Should-Retry": "false"},
}

# Any other refused input is a 422.
_CODES_OF_STATUS = {
    400: ("body_malformed", "header_invalid"),
    401: ("key_invalid",),
    403: ("origin_forbidden", "caller_key_needed", "reviewer_key_needed"),
    404: ("case_unknown", "decision_unknown", "frame_not_kept", "nothing_to_export", "nothing_to_sample"),
    408: ("upload_too_slow", "session_idle"),
    409: ("nothing_to_review", "nothing_to_settle", "mark_changed", "mark_first", "not_in_queue"),
    410: ("session_erased",),
    429: ("rate_too_high",),
    413: ("body_too_large", "image_too_large", "image_too_many_pixels"),
    415: ("content_type_unsupported", "image_format_unknown"),
}
_STATUS_OF_CODE = {code: status for status, codes in _CODES_OF_STATUS.items() for code in codes}


class Problem(BaseModel):
    type: str = "about:blank"
    title: str
    status: int
    code: str = Field(description="The stable name of the cause.")
    detail: str
    id: str = Field(description="The request id, as in the logs.")


class OpenAIErrorDetail(BaseModel):
    message: str
    type: str
    param: None = None
    code: str


class OpenAIError(BaseModel):
    error: OpenAIErrorDetail


def problem_for(error: Exception, request_id: str) -> Problem:
    match error:
        case InputError():
            status, code, detail = _STATUS_OF_CODE.get(error.code, 422), error.code, str(error)
        case UnavailableError():
            status, code, detail = 503, error.code, str(error)
        case StoreError():
            status, code, detail = 503, "audit_failed", str(error)
        case DeadlineError():
            status, code, detail = 504, "deadline_passed", str(error)
        case HTTPException():
            known = HTTPStatus(error.status_code)
            status, code, detail = known.value, known.name.lower(), f"{known.phrase}. /docs lists the routes."
        case ClientDisconnect():
            status, code, detail = 400, "client_left", "The client left before its reply."
        case BackboneError():
            status, code, detail = 502, "backbone_failed", str(error)
        case ModelError():
            status, code, detail = 500, "model_error", str(error)
        case _:
            status, code, detail = 500, "internal_error", "The gate failed, so no answer is given."
    return Problem(title=HTTPStatus(status).phrase, status=status, code=code, detail=detail, id=request_id)


def problem_response(problem: Problem, error: Exception, as_openai: bool) -> JSONResponse:
    headers = _HEADERS.get(problem.status) or getattr(error, "headers", None)
    if not as_openai:
        return JSONResponse(problem.model_dump(), problem.status, headers, MEDIA_TYPE)
    kind = "server_error" if problem.status >= 500 else "invalid_request_error"
    body = OpenAIError(error=OpenAIErrorDetail(message=problem.detail, type=kind, code=problem.code))
    return JSONResponse(body.model_dump(), 400 if problem.status == 422 else problem.status, headers)


def documented(*statuses: int) -> dict[int | str, dict[str, Any]]:
    content = {MEDIA_TYPE: {"schema": Problem.model_json_schema()}}
    return {status: {"description": HTTPStatus(status).phrase, "content": content} for status in statuses}


def documented_as_openai(*statuses: int) -> dict[int | str, dict[str, Any]]:
    return {status: {"description": HTTPStatus(status).phrase, "model": OpenAIError} for status in statuses}
