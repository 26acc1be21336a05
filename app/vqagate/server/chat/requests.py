"""A chat request, and the one frame and question in it."""

import re
from typing import Annotated

from pydantic import BaseModel, BeforeValidator, Field

from vqagate.core.errors import InputError
from vqagate.core.limits import MAX_CHAT_MESSAGES, MAX_CHAT_PARTS, MAX_QUESTION_CHARS
from vqagate.server.schemas import FrameIndex

# Clients add these for the model's sake. They are not the question, and would mislead its checks.
_IMAGE_MARK = re.compile(r"\[img-\d+\]|\A\s*<image>")
_IMAGE_REMINDER = re.compile(
    r"\((please )?(look at|refer to|see) (the )?"
    r"(attached (\w+ )?image|(\w+ )?image attached( to this message)?)\.?\)\s*\Z",
    re.IGNORECASE,
)


def _without_attachments(text: str) -> str:
    """Open WebUI lists the uploads before the question. Their names may hold a patient's."""
    before, opened, rest = text.partition("<attached_files>")
    _, closed, after = rest.rpartition("</attached_files>")
    return before + after if opened and closed else text


class ImageUrl(BaseModel):
    url: str = Field(description="A base64 data URL. Any other is refused, never fetched.")


class Part(BaseModel):
    type: str = Field(examples=["text"])
    text: str | None = None
    image_url: Annotated[
        ImageUrl | None, BeforeValidator(lambda given: {"url": given} if isinstance(given, str) else given)
    ] = None


class Message(BaseModel):
    role: str = Field(examples=["user"])
    content: Annotated[list[Part], Field(max_length=MAX_CHAT_PARTS, fail_fast=True)] | str | None = None


class StreamOptions(BaseModel):
    include_usage: bool | None = None


class ChatBody(BaseModel):
    """Every other field is ignored: the model, the sampling and the policy are the operator's."""

    messages: list[Message] = Field(min_length=1, max_length=MAX_CHAT_MESSAGES, fail_fast=True)
    stream: bool | None = None
    stream_options: StreamOptions | None = None
    frame_index: FrameIndex = None

    def image_and_text(self) -> tuple[str | None, str]:
        """Of the last user message alone. An earlier turn's image shows an earlier moment."""
        last = next((each for each in reversed(self.messages) if each.role == "user"), None)
        if last is None:
            raise InputError("field_invalid", "messages: None of them has the role user.")
        parts = last.content if isinstance(last.content, list) else [Part(type="text", text=last.content)]
        texts = [part.text or "" for part in parts if part.type == "text"]
        images = [part.image_url.url for part in parts if part.type == "image_url" and part.image_url]
        if len(texts) + len(images) < len(parts):
            raise InputError("field_invalid", "messages: A question holds only text and image_url parts.")
        if not all(url[:20].lstrip().lower().startswith("data:") for url in images):
            raise InputError("image_url_refused", "Image URLs are never fetched. Send a data URL.")
        if len(images) > 1:
            raise InputError("image_has_several_frames", "The message holds several images. Send one.")
        text = _without_attachments("\n".join(texts))
        if len(text) <= 2 * MAX_QUESTION_CHARS:
            text = _IMAGE_REMINDER.sub("", _IMAGE_MARK.sub("", text))
        return next(iter(images), None), text.strip()
