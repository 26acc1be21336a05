"""A question and its answer as they read for the mirror image of the frame."""

import re

# A side as a place on the screen: "left top", "upper-right corner", "on the left".
_HEIGHT = r"(?:top|bottom|upper|lower)"
_PLACE_ENDS = r"(?=[\s_-]*(?:$|[.,;:?!]|corner|and\b|(?:side )?of the (?:image|frame|screen|picture|view)))"
_ON_SCREEN = re.compile(rf"(?<![a-z])(?:left|right)(?=(?:[\s_-]+{_HEIGHT})?{_PLACE_ENDS})", re.IGNORECASE)
_BEFORE_A_PLACE = re.compile(rf"(?:^|(?:\b(?:at|on|to|in|the|and)|{_HEIGHT})[\s_-]+)$", re.IGNORECASE)
# Any other word whose truth a mirror could change.
_HANDED = re.compile(
    r"left|right|clock|dextr|sinistr|situs|lateral|(?<![a-z])(?:[lr]t?|[lr][ulm][lq]|east|west)(?![a-z])",
    re.I,
)
_ENGLISH = re.compile(r"\b(?:what|where|which|how|the|are|does|there|this)\b", re.IGNORECASE)
# Without one of these, a side may be the patient's: "Which ureter is cut?", "The left."
_ABOUT_THE_SCREEN = re.compile(
    rf"where|locat|position|quadrant|corner|{_HEIGHT}|side of the (?:image|frame|screen|picture|view)", re.I
)
_OTHER_SIDE = {"left": "right", "right": "left"}


def mirrored(question: str, answer: str) -> tuple[str, str] | None:
    """None when the true text cannot be told: for "left ureter", "3 o'clock", or another language."""
    if not _ENGLISH.search(question) or not (question + answer).isascii():
        return None
    if _ON_SCREEN.search(answer) and not _ABOUT_THE_SCREEN.search(f"{question} {answer}"):
        return None
    swapped = [_swap(question), _swap(answer)]
    return None if swapped[0] is None or swapped[1] is None else (swapped[0], swapped[1])


def _swap(text: str) -> str | None:
    places = {
        match.start() for match in _ON_SCREEN.finditer(text) if _BEFORE_A_PLACE.search(text[: match.start()])
    }
    if any(match.start() not in places for match in _HANDED.finditer(text)):
        return None
    return _ON_SCREEN.sub(lambda match: _in_case_of(match[0], _OTHER_SIDE[match[0].lower()]), text)


def _in_case_of(model: str, word: str) -> str:
    return word.upper() if model.isupper() else word.capitalize() if model[0].isupper() else word
