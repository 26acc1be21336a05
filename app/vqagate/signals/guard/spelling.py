"""Rewrites English so that what means the same is spelled the same."""

import re
from functools import cache

from vqagate.scoring.tokens import stem
from vqagate.signals.guard.lexicon import table

_PLAINER = (
    (r"(?i)\b(what|where|which|how|it|that|there)['’]s\b", r"\1 is"),
    (r"(?i)\b(\w+)-free\b", r"without \1"),
    (r"(?i)\bfree (?:of|from)\b", "without"),
    # "Superotemporal" is "superior temporal".
    (r"(?i)\b(super|infer|anter|poster)o(?=(?:medial|lateral|temporal|nasal|superior|inferior))", r"\1ior "),
)
_ROMAN = ["I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX", "X", "XI", "XII"]
_ROMAN_GRADE = re.compile(rf"\b((?i:type|grade|stage|class|segment|zone|level|nerve)) ({'|'.join(_ROMAN)})\b")
_BRITISH = (
    (r"[ao]e(?=[a-z]{2})", "e"),
    (r"(?<=\w{3})our", "or"),
    (r"(?<=\w{3})is(?=ation|ing|ed?$)", "iz"),
    (r"(?<=\w{2}[bt])re$", "er"),
)
# Tokens have lost a final s by now, hence the "u" and the "ou".
_LATIN_ENDING = re.compile(r"(?<=\w{5})(?:sis|tic|ic|eal|al|ar|ou|um|u|a|e|y)$")


def plainly(text: str) -> str:
    for pattern, plainer in _PLAINER:
        text = re.sub(pattern, plainer, text)
    wordings, name_of = _synonyms()
    text = wordings.sub(lambda match: name_of.get(match[1].lower(), match[1]), text)
    return _ROMAN_GRADE.sub(lambda match: f"{match[1]} {_ROMAN.index(match[2]) + 1}", text)


def american_stem(word: str) -> str:
    return stem(_american(word))


def latin_root(word: str) -> str:
    """ "Cirrhosis" and "cirrhotic" have one, and so have "pylorus" and "pyloric"."""
    return _LATIN_ENDING.sub("", _american(word))


def _american(word: str) -> str:
    for british, american in _BRITISH:
        word = re.sub(british, american, word)
    return word


@cache
def _synonyms() -> tuple[re.Pattern[str], dict[str, str]]:
    name_of = {other.lower(): name for name, others in table("synonyms").items() for other in others}
    longest_first = "|".join(map(re.escape, sorted(name_of, key=len, reverse=True)))
    return re.compile(rf"\b({longest_first})(?=s?\b)", re.IGNORECASE), name_of
