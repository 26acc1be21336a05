"""What a question takes for granted, and whether an answer grants it."""

import re

from vqagate.core.language.options import Listing
from vqagate.core.language.parsed_text import ParsedText
from vqagate.core.language.vocabulary import Vocabulary
from vqagate.scoring.tokens import words

MAX_SUBJECTS = 3
_NAME = r"(?:the )?(?P<name>(?:\w+ ){0,3}?\w+)"
# For things that the vocabulary lacks. Each asks for a place, an action or a target.
_ASKS_ABOUT = [
    re.compile(pattern)
    for pattern in (
        rf"where (?:is|are|s) {_NAME}(?: (?:located|positioned|situated|now|in|on|at)\b.*)?",
        rf".*\b(?:location|position|state|target|action) of {_NAME}(?: (?:in|on|at|now)\b.*)?",
        rf"what (?:\w+ )?(?:is|are|s) {_NAME} (?:doing|holding|touching|(?:acting|working|being used) \w+).*",
    )
]
_NO_NAME = frozenset({"it", "they", "this", "that", "these", "those", "we", "i", "you", "he", "she", "there"})
_THERE = r"(?:visible|present|seen|shown|there|in (?:view|sight|(?:the|this) (?:frame|image|picture|view)))"
_WAYS_TO_SAY_ABSENT = (
    rf"(?:\w+ ){{0,5}}?(?:(?:not|isn t|aren t|cannot be|can t be) {_THERE}|absent|out of (?:view|sight))",
    rf"no (?:\w+ ){{1,5}}?(?:(?:is|are|can be) )?{_THERE}",
    rf"there (?:is|are|s) no(?: \w+){{1,3}}?(?: {_THERE})?",
)
_ABSENT = re.compile(rf"(?:no )?(?:{'|'.join(_WAYS_TO_SAY_ABSENT)})(?: (?:here|now|in (?:the|this) \w+))?")


def says_absent(answer: str) -> bool:
    """It says that something is not in view, and nothing else: "no clipper is visible"."""
    return len(said := words(answer)) <= 16 and bool(_ABSENT.fullmatch(" ".join(said)))


def subjects_of(question: Listing, vocabulary: Vocabulary) -> list[str]:
    """The instruments that it names, or else the thing whose place, action or target it asks for."""
    parsed = ParsedText(question.stem, vocabulary)
    if parsed.alternatives() or parsed.denied:
        return []
    plain = " ".join(words(question.stem))
    if mentions := parsed.mentions({"instrument"}):
        named = (_as_spelled(parsed.tokens[each.start : each.end], plain) for each in mentions)
        return list(dict.fromkeys(named))[:MAX_SUBJECTS]
    match = next(filter(None, (pattern.fullmatch(plain) for pattern in _ASKS_ABOUT)), None)
    return [match["name"]] if match and _NO_NAME.isdisjoint(match["name"].split()) else []


def _as_spelled(tokens: list[str], text: str) -> str:
    """Tokens are singular, and "scissor" is no word to ask with."""
    match = re.search(r"\w* ".join(map(re.escape, tokens)) + r"\w*", text)
    return match[0] if match else " ".join(tokens)
