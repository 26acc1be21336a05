"""Completes a question that leans on the one before it: "And where is it?", "What about the grasper?"."""

import re
from dataclasses import dataclass

from vqagate.core.language.answers import shipped_vocabulary
from vqagate.core.language.options import read_question
from vqagate.core.language.premises import subjects_of
from vqagate.core.language.tokens import tokenize
from vqagate.core.limits import MAX_QUESTION_CHARS

ASK_AGAIN = (
    "No answer is given, because it is not clear what the question refers to. Which thing do you mean?"
)

_LEAD_IN = re.compile(
    r"(?:(?:and|but|so|then|also|okay|ok|thanks|thank you|good|great|well)\b[\s,.!]*)+", re.I
)
_WHAT_ABOUT = re.compile(r"(?:what|how) about\b\s*|(?:the )?same (?:question )?for\s+", re.I)
_AGAIN = re.compile(r"(?:right )?now|here|again|(?:in )?this (?:one|frame|image|picture)", re.I)
_MOMENT = re.compile(r"\b(?:now|still|again|currently|any ?more|yet|moment)\b", re.I)
_BARE_WHERE = re.compile(r"where(?:abouts)?(?: exactly| now)?", re.I)
# "This" and "that" stand for a thing only where no noun can follow them.
_PRONOUN = re.compile(
    r"\b(?:its|their|it|they|them|(?:that|this|the same) (?:one|thing)|(?:that|the same) (?:tool|instrument)"
    r"|(?<=where is )(?:that|this)(?=\W*$| located| now)"
    r"|(?<=is )(?:that|this)(?= (?:doing|acting|touching)))\b",
    re.I,
)
# Here "it" is the frame or the situation: "is it safe to cut", "is it a CT scan", "what phase is it".
_NO_THING = re.compile(
    r"\b(?:is|was|be|isn.t) it (?:an?|the|(?:\w+ ){1,2}(?:to(?! the)|that|if)|time)\b"
    r"|\bit(?: is|.s) (?:an?|\w+ (?:to|that))\b|\bit (?:look|seem|appear)s? (?:like|as|that)\b"
    r"|\b(?:what|which) (?:(?!state|side|quadrant|corner)\w+ ){0,3}is it\W*(?:now\W*)?$",
    re.I,
)
_ANOTHER = re.compile(
    r"\b(?:the other|another)(?: ones?\b|s?\W*$| (?=is|doing|located))|\bthe (?:former|latter)\b", re.I
)
_NEEDS_A_THING = re.compile(r"\bwhere|\b(?:doing|acting|touching|holding|located|its|their)\b", re.I)
_ARTICLE = r"(?:(?:the|an?|any) )?"


@dataclass(frozen=True)
class Turn:
    question: str  # as it was understood
    answer: str = ""  # the one that was served


@dataclass(frozen=True)
class Understood:
    question: str
    is_follow_up: bool = False
    is_clear: bool = True
    is_about_now: bool = False  # it asks about a later moment than the turn before


def understand(question: str, before: Turn | None) -> Understood:
    """A question that stands alone, or that is not in English, is left exactly as it is."""
    text = " ".join(question.split())
    lead_in = _LEAD_IN.match(text)
    rest = text[lead_in.end() if lead_in else 0 :].rstrip(" ?.!")
    what_about = _WHAT_ABOUT.match(rest)
    rest = rest[what_about.end() if what_about else 0 :]
    leans, unclear = bool(lead_in or what_about), Understood(question, True, False)
    if _AGAIN.fullmatch(rest):
        return Understood(before.question, True, is_about_now=True) if before else unclear
    if _ANOTHER.search(rest) and not _things(rest):
        return unclear
    if _BARE_WHERE.fullmatch(rest):
        rest = "Where is it" + " now" * rest.lower().endswith("now")
    pronoun = _PRONOUN.search(rest)
    if pronoun and not _things(rest[: pronoun.start()]) and not _NO_THING.search(rest):
        if before is None and not leans and not _NEEDS_A_THING.search(rest):
            return Understood(question)  # "Is it bleeding?" is about the frame
        completed = before and _with_subject(rest, before)
    elif (leans or before) and (name := _only_a_name(rest, is_announced=bool(what_about), leans=leans)):
        completed = before and _with_another_subject(before.question, name)
    else:
        return Understood(question)
    if not completed or len(completed) > MAX_QUESTION_CHARS:
        return unclear
    return Understood(completed, True, is_about_now=bool(_MOMENT.search(rest)))


def _things(text: str) -> list[str]:
    """The instruments and structures that it names, as it spells them."""
    vocabulary, spans = shipped_vocabulary(), []
    tokens = [(word, token) for word in re.finditer(r"\w+", text) for token in tokenize(word[0])]
    for each in vocabulary.mentions([token for _, token in tokens], vocabulary.thing_kinds):
        spans.append(text[tokens[each.start][0].start() : tokens[each.end - 1][0].end()].lower())
    return list(dict.fromkeys(spans))


def _subject(question: str) -> list[str]:
    """An instrument outranks the tissue that it acts on."""
    named, subjects = _things(question), subjects_of(read_question(question), shipped_vocabulary())
    return named if not subjects or (len(named) > 1 and " or " in question) else subjects


def _with_subject(question: str, before: Turn) -> str | None:
    subjects = _subject(before.question) or _things(before.answer)
    if len(subjects) != 1:
        return None
    name = f"the {subjects[0]}"
    text = re.sub(r"(?i)\b(where|what)['’]s\b", r"\1 is", question)
    if noun := re.fullmatch(r"(?i)(?:its|their) (\w+)", text):
        text = f"What is its {noun[1]}"
    text = re.sub(r"(?i)\b(?:its|their) (\w+)", lambda match: f"the {match[1]} of {name}", text)
    text = _PRONOUN.sub(lambda _: name, text)
    return None if text == name else f"{text[0].upper()}{text[1:]}?"


def _only_a_name(text: str, is_announced: bool, leans: bool) -> str | None:
    """Of "the grasper". Words that the vocabulary lacks count as a name only after "and" or "what about"."""
    match = re.fullmatch(
        r"(?i)(?:(?:for|of) )?(the |an? |any )?((?:[\w'-]+ ){0,3}?[\w'-]+)(?: now| too| then)?", text
    )
    if match and (_things(match[2]) == [match[2].lower()] or is_announced or (leans and match[1])):
        return match[2]
    return None


def _with_another_subject(question: str, name: str) -> str | None:
    subjects = _subject(question)
    if len(subjects) != 1 or not _things(name):
        return None
    pattern = rf"(?i)\b{_ARTICLE}" + r"\W+".join(map(re.escape, subjects[0].split())) + r"\b"

    def swapped(match: re.Match[str]) -> str:
        if not re.match(r"(?i)(?:the|an?|any) ", match[0]):
            return name + "s" * (match[0].endswith("s") and not name.endswith("s") and "many" in question)
        article = match[0].split()[0]
        return f"{('an' if name[0] in 'aeiou' else 'a') if article in {'a', 'an'} else article} {name}"

    completed, count = re.subn(pattern, swapped, question)
    return completed if count else None
