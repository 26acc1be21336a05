"""The answer inside a JSON object, or a Python dictionary."""

import ast
import json
import re
from typing import Any

from vqagate.language.reply_cues import cue
from vqagate.language.wrappers import Unwrapped

_OPENING = re.compile(
    r"""(?:^|```(?:json)?|:)[ \t]{0,8}(\[?\s{0,20}\{\s{0,20}(?:["'][\w -]{1,60}["'] ?:|\}))""", re.MULTILINE
)
_DEEPEST = 4


def inside_envelope(text: str) -> Unwrapped:
    """One that is broken holds no answer: where its reasons end cannot be told."""
    if not (opening := _OPENING.search(text)):
        return Unwrapped(text)
    start = opening.start(1)
    end = text.rfind("]" if text[start] == "[" else "}") + 1
    answer, aside = _opened(_parsed(text[start:end]), _DEEPEST)
    return Unwrapped(answer, f"{text[:start]} {aside} {text[end:]}")


def _parsed(text: str) -> Any:
    for parse in (json.loads, ast.literal_eval):
        try:
            return parse(text)
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            continue
    return None


def _opened(value: Any, depth: int) -> Unwrapped:
    if value is None or not depth:
        return Unwrapped("")
    if isinstance(value, bool):
        return Unwrapped("yes" if value else "no")
    if isinstance(value, list):
        items = [_opened(item, depth - 1) for item in value]
        return Unwrapped(", ".join(item.answer for item in items), " ".join(item.aside for item in items))
    if not isinstance(value, dict):
        # JSON can spell half of a surrogate pair, which no reply could carry.
        return Unwrapped(str(value).encode(errors="replace").decode())
    fields = {str(key): _opened(item, depth - 1) for key, item in value.items()}
    asides = [part for field in fields.values() for part in field]
    ratings = [key for key in fields if cue("confidence_keys").fullmatch(key)]
    if any(cue("low_confidence").fullmatch(fields[key].answer) for key in ratings):
        asides.append("low confidence")
    named = [key for key in fields if cue("answer_keys").fullmatch(key)]
    if named:
        key = max(named, key=lambda key: ("final" in key.lower(), "answer" in key.lower()))
        return Unwrapped(fields[key].answer, " ".join(part for part in asides if part != fields[key].answer))
    # Here the key is part of the meaning: {"bleeding": false} is not "no" to every question.
    stated = [key for key in fields if key not in ratings and not cue("reason_keys").fullmatch(key)]
    answer = ", ".join(
        f"{key.replace('_', ' ')}: {fields[key].answer}" for key in stated if fields[key].answer
    )
    return Unwrapped(answer, " ".join(asides))
