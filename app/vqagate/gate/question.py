"""What counts as a question."""

import unicodedata

from vqagate.errors import InputError
from vqagate.limits import MAX_QUESTION_CHARS
from vqagate.scoring.tokens import has_words


def checked_question(text: str) -> str:
    question = text.strip()
    if len(question) > MAX_QUESTION_CHARS:
        raise InputError("question_too_long", f"The question is longer than {MAX_QUESTION_CHARS} characters.")
    if any(unicodedata.category(char) in {"Cc", "Cs"} and not char.isspace() for char in question):
        raise InputError("question_not_text", "The question holds control characters or is not valid UTF-8.")
    if not has_words(question):
        raise InputError("question_empty", "The question is empty: it holds no words.")
    return question
