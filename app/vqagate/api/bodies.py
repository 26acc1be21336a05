"""Reads request bodies within their limits, in memory only."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import asynccontextmanager
from typing import TypeVar

from fastapi import Request
from pydantic import BaseModel, ValidationError
from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser

from vqagate.api.schemas import AskBody, ScoreBody
from vqagate.errors import InputError
from vqagate.limits import MAX_ASK_BODY_BYTES, MAX_IMAGE_BYTES, MAX_SCORE_BODY_BYTES, MAX_UPLOAD_SECONDS, MIB

JSON, MULTIPART = "application/json", "multipart/form-data"

_Body = TypeVar("_Body", bound=BaseModel)


class _MemoryParser(MultiPartParser):
    # Starlette writes an upload past this size to the temporary folder, and frames are patient data.
    spool_max_size = MAX_ASK_BODY_BYTES + 1


async def read_ask(request: Request) -> tuple[bytes | str, str]:
    """The image, as bytes or as base64, and the question."""
    too_large = f"The request is too large: the image may have at most {MAX_IMAGE_BYTES // MIB} MB."
    media_type = _media_type(request, MULTIPART, JSON)
    async with _chunks(request, MAX_ASK_BODY_BYTES, too_large) as chunks:
        if media_type == MULTIPART:
            return await _read_form(request, chunks)
        body = _parse(AskBody, b"".join([chunk async for chunk in chunks]))
        return body.image, body.question


async def read_score(request: Request) -> ScoreBody:
    _media_type(request, JSON)
    too_large = f"The request is larger than {MAX_SCORE_BODY_BYTES // MIB} MB."
    async with _chunks(request, MAX_SCORE_BODY_BYTES, too_large) as chunks:
        return _parse(ScoreBody, b"".join([chunk async for chunk in chunks]))


def _media_type(request: Request, *accepted: str) -> str:
    media_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    if media_type not in accepted:
        raise InputError("content_type_unsupported", f"Send Content-Type {' or '.join(accepted)}.")
    return media_type


@asynccontextmanager
async def _chunks(request: Request, limit: int, too_large: str) -> AsyncIterator[AsyncGenerator[bytes, None]]:
    async def counted() -> AsyncGenerator[bytes, None]:
        received = 0
        async for chunk in request.stream():
            if (received := received + len(chunk)) > limit:
                raise InputError("body_too_large", too_large)
            yield chunk

    if int(request.headers.get("content-length", 0)) > limit:
        raise InputError("body_too_large", too_large)
    try:
        async with asyncio.timeout(MAX_UPLOAD_SECONDS):
            yield counted()
    except TimeoutError:
        raise InputError("upload_too_slow", f"The upload took over {MAX_UPLOAD_SECONDS} seconds.") from None


async def _read_form(request: Request, chunks: AsyncGenerator[bytes, None]) -> tuple[bytes | str, str]:
    parser = _MemoryParser(
        request.headers, chunks, max_files=8, max_fields=8, max_part_size=MAX_ASK_BODY_BYTES
    )
    try:
        form = await parser.parse()
    except MultiPartException as error:
        raise InputError("body_malformed", f"The multipart body cannot be read. {error.message}") from None
    try:
        for name in AskBody.model_fields:
            if name not in form:
                raise InputError("field_invalid", f"{name}: Field required.")
        if len(form.multi_items()) > len(AskBody.model_fields):
            raise _unknown_field(AskBody)
        image, question = form["image"], form["question"]
        if isinstance(question, UploadFile):
            raise InputError("field_invalid", "question: Send it as a text field, not as a file.")
        return await image.read() if isinstance(image, UploadFile) else image, question
    finally:
        await form.close()


def _parse(model: type[_Body], data: bytes) -> _Body:
    try:
        return model.model_validate_json(data.removeprefix(b"\xef\xbb\xbf"))
    except ValidationError as error:
        faults = error.errors(include_input=False, include_url=False)
    if faults[0]["type"] == "json_invalid":
        raise InputError("body_malformed", f"{faults[0]['msg']}.")
    # An unknown field's name is the caller's text, so it is not repeated.
    if known := [fault for fault in faults if fault["type"] != "extra_forbidden"]:
        details = (f"{'.'.join(map(str, fault['loc'])) or 'body'}: {fault['msg']}." for fault in known)
        raise InputError("field_invalid", " ".join(details))
    raise _unknown_field(model)


def _unknown_field(model: type[BaseModel]) -> InputError:
    return InputError("field_unknown", f"Send only the fields {' and '.join(model.model_fields)}, once each.")
