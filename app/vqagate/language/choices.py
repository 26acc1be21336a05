"""Which of a question's options an answer picks: by its letter, its number or its words."""

import re
from typing import NamedTuple

from vqagate.language.options import LETTERS, NUMBERS, Listing
from vqagate.language.reading import Reading
from vqagate.language.reply_cues import alternatives, cue
from vqagate.language.vocabulary import Vocabulary
from vqagate.scoring.tokens import stem, words

_ORDINALS = ("first", "second", "third", "fourth", "fifth", "sixth")
_NAME = r"[a-z]|[ivx]{2,4}|\d{1,2}"
_LEADING_LABEL = re.compile(
    rf"""\s*(?P<lead>{alternatives("choice_leads")})(?:"""
    rf"""[(\[](?P<enclosed>{_NAME})[)\]]|(?P<ordinal>{"|".join(_ORDINALS)}) (?:option|choice|one)\b"""
    rf"""|(?P<bare>{_NAME})(?:\)|(?=\s*\Z|[.:,;!\n/&](?!\d)|\s[-–—(&/]|\s(?:or|and|is|because|since|as)\b)"""
    r"""|(?<![ai\d])(?=\s)))[.:]?""",
    re.IGNORECASE,
)
_JOINT = re.compile(r"\s*(?:,?\s*(?:and|or)\b|[,/&\n])", re.IGNORECASE)
_LATER_LABEL = re.compile(
    rf"[(\[]({_NAME})[)\]]|\b(?i:option|choice) ({_NAME})\b|(?<![\w'’-])([B-HJ-Z]|A(?! \w))(?![\w'’-])",
    re.ASCII,
)
_SENTENCE_END = re.compile(r"(?<!\b[A-Z])[.!?](?:\s|\Z)|\n(?!\s*[-•*] )")
_REASON = re.compile(r"[,;:]\s|\s[-–—(]|\s(?:because|since|as|which|given|due to|used|with)\s", re.IGNORECASE)
_OBJECTION = re.compile(r"\b(?:but|however|although|though|unless|if)\b|[,;(] ?or\b|\?", re.IGNORECASE)
# What the tokens drop, although it tells two options apart.
_SPELLED = (
    (r"(?<=\w )A\b", "lettera"),
    (r"[<≤]=?", " less than "),
    (r"[>≥]=?", " more than "),
    (r"\+", " plus "),
    (r"(?<![\w-])[-−](?=\d)|(?<=\w)[-−](?![\w-])", " minus "),
)
_MOST_MODIFIERS = 2
_LONGEST_NAME = 4


class Choice(NamedTuple):
    picks: frozenset[int] = frozenset()  # positions in the list
    # The words that make the choice, if they say nothing else. Whatever follows them gives reasons.
    stated: str | None = None


def choice_in(answer: str, listing: Listing, vocabulary: Vocabulary) -> Choice:
    reader = _Reader(listing, vocabulary)
    labelled, end = reader.leading_labels(answer)
    if answer.endswith("?"):
        return Choice()
    if exact := reader.spelled_exactly(answer):
        # Among "1. 2" and "2. 3", a bare "2" may be either.
        return Choice(exact | (frozenset() if words(answer[end:]) else labelled), answer)
    if labelled and (exact := reader.spelled_exactly(answer[end:])):
        return Choice(labelled | exact, answer)
    start = len(answer) - len(answer[end:].lstrip(" \t,:;-–—"))
    ends_at_once = (
        answer[start : start + 1] == "\n"
        and not reader.names_only(answer[start:].strip().partition("\n")[0])[0]
    )
    stop = (
        start
        if ends_at_once
        else found.start()
        if (found := _SENTENCE_END.search(answer, start + 1))
        else len(answer)
    )
    sentence, later = answer[start:stop], answer[stop:]
    picks = labelled | reader.mentioned(sentence)
    for each in re.split(r"(?<=[.!?])\s|\n", later):
        if (
            cue("second_thoughts").search(each)
            or reader.leading_labels(each)[0]
            or reader.names_only(each)[0]
            or not picks
        ):
            picks |= reader.mentioned(each) | reader.leading_labels(each)[0]
    for head in _heads(sentence):
        named, is_plain = reader.names_only(head)
        if is_plain and named and not _OBJECTION.search(sentence):
            return (
                Choice(picks, answer[: start + len(head)].strip())
                if labelled | named == picks
                else Choice(picks)
            )
    if not labelled:
        return Choice(picks)
    if reader.names_something_else(_heads(sentence)[-1]):
        return Choice()  # "B. Stapler", where B is the hook
    is_denied = re.match(
        r"\s*(?:is )?(?:not|wrong|incorrect)\b(?!\s+\w)|\s*is (?:not|wrong|incorrect|un)",
        sentence,
        re.IGNORECASE,
    )
    if is_denied:
        return Choice()
    return Choice(
        picks, answer[:end].strip() if picks == labelled and not _OBJECTION.search(sentence) else None
    )


def _heads(sentence: str) -> list[str]:
    """The sentence, and then each shorter part of it that ends where a reason begins."""
    return [
        sentence,
        *(sentence[: reason.start()] for reason in reversed(list(_REASON.finditer(sentence))[:8])),
    ]


def _spelled(text: str) -> str:
    for pattern, spelled in _SPELLED:
        text = re.sub(pattern, spelled, text)
    return text


def _exact(text: str) -> list[str]:
    return words(_spelled(re.sub(r"(?i)\A\s*(?:an?|the)\s+(?=\w)", "", text)))


class _Reader:
    def __init__(self, listing: Listing, vocabulary: Vocabulary) -> None:
        self._listing, self._vocabulary = listing, vocabulary
        self._options = [self._read(option) for option in listing.options]
        self._asked = set(self._read(listing.stem).content().values())
        self._position_of = self._labels()

    def _read(self, text: str) -> Reading:
        return Reading(_spelled(text), self._vocabulary)

    def _labels(self) -> dict[str, int]:
        """Its own labels, and those of the other kind too unless they could be an option's own words."""
        listing, tokens = self._listing, {token for option in self._options for token in option.tokens}
        counts = "many" in self._asked or any(each.mentions({"number"}) for each in self._options)
        others = [] if counts or listing.labels[:1] == ("0",) else [NUMBERS]
        others += [] if tokens & {*LETTERS, "lettera"} else [LETTERS]
        orders = [_ORDINALS, *(others if listing.binding else ()), listing.labels]
        return {label: at for order in orders for at, label in enumerate(order[: len(self._options)])}

    def spelled_exactly(self, text: str) -> frozenset[int]:
        return frozenset(
            at for at, option in enumerate(self._listing.options) if _exact(option) == _exact(text)
        )

    def leading_labels(self, text: str) -> tuple[frozenset[int], int]:
        """Those of "B" or "B and C", and where they end."""
        picks, end, start = set(), 0, 0
        while (found := _LEADING_LABEL.match(text, start)) and (
            position := self._position_of.get(
                (found["enclosed"] or found["ordinal"] or found["bare"]).lower()
            )
        ) is not None:
            picks.add(position)
            end = found.end()
            if not (joint := _JOINT.match(text, end)):
                break
            start = joint.end()
        return frozenset(picks), end

    def mentioned(self, text: str) -> frozenset[int]:
        """The options that it asserts, by their words or their labels."""
        places = self._places(self._read(text))
        own_words = {word for at in places for word in words(self._listing.options[at])}
        labels = {
            self._position_of[label]
            for found in _LATER_LABEL.finditer(text)
            if (label := next(filter(None, found.groups())).lower()) in self._listing.labels
            and label not in own_words
            and not re.search(r"\b(?:not|nor|than)\s+\Z", text[: found.start()][-12:])
        }
        return frozenset(places.keys() | labels)

    def names_only(self, text: str) -> tuple[frozenset[int], bool]:
        """The options that it names, if it says little else; and whether it says nothing else."""
        if exact := self.spelled_exactly(text):
            return exact, True
        reading = self._read(re.sub(rf"[(\[](?:{_NAME})[)\]]", "", text, flags=re.IGNORECASE))
        places = self._places(reading)
        used = set().union(*places.values())
        rest = [at for at in self._news(reading) if at not in used]
        concepts = {at for mention in reading.mentions() for at in range(mention.start, mention.end)}
        # "A metal hook" is still the hook. A side or a number before it is a claim of its own.
        modifiers = (
            range(min(used) - _MOST_MODIFIERS, min(used)) if used and self._listing.binding else range(0)
        )
        is_plain = all(at in modifiers and at not in concepts for at in rest) and not reading.alternatives()
        return (frozenset(places), True) if is_plain and places else (frozenset(), False)

    def names_something_else(self, text: str) -> bool:
        """A short name with no verb, that is none of the options."""
        reading = self._read(text)
        has_a_verb = {"is", "are", "it", "has", "because", "since", "as", "not", "with"} & set(reading.tokens)
        return (
            not has_a_verb
            and 0 < len(self._news(reading)) <= len(reading.tokens) <= _LONGEST_NAME
            and not self._places(reading)
        )

    def _news(self, reading: Reading) -> list[int]:
        return [
            at
            for at, word in reading.content().items()
            if word not in self._asked and not cue("choice_filler").fullmatch(reading.tokens[at])
        ]

    def _places(self, reading: Reading) -> dict[int, set[int]]:
        """Where each option stands. "Cystic duct" does not count inside "cystic duct and artery"."""
        found = {at: _find(option, reading) for at, option in enumerate(self._options)}
        return {
            at: places
            for at, places in found.items()
            if places and not any(places < other for other in found.values())
        }


def _find(option: Reading, answer: Reading) -> set[int]:
    """The positions of all of the option's terms, each asserted or denied as it is there. Else none."""
    mentions, content = option.mentions(), option.content()
    named = {at for mention in mentions for at in range(mention.start, mention.end)}
    terms = [(each.concepts, range(each.start, each.end)) for each in mentions]
    terms += [(frozenset(), range(at, at + 1)) for at in content if at not in named]
    stems, said, found = [stem(token) for token in answer.tokens], answer.mentions(), list[range]()
    for concepts, span in sorted(terms, key=lambda term: term[1].start):
        spelled = [stem(option.tokens[at]) for at in span]
        spans = [
            range(each.start, each.end)
            for each in said
            if each.concepts & concepts and not answer.is_landmark(each)
        ]
        landmarks = {each.start for each in said if answer.is_landmark(each)}
        spans += [
            range(at, at + len(span))
            for at in range(len(stems))
            if stems[at : at + len(span)] == spelled
            and (at not in landmarks or any(map(option.is_landmark, mentions)))
        ]
        spans = [each for each in spans if (each.start in answer.denied) == (span.start in option.denied)]
        if not spans:
            return set()
        found.append(next((each for each in spans if not found or each.start > found[-1].start), spans[0]))
    starts = [each.start for each in found]
    if len(found) > 2 and starts != sorted(starts) and "and" not in option.tokens:
        return set()  # "the duct above the artery" is not "the artery above the duct"
    covered = {at for each in found for at in each}
    before = answer.tokens[min(covered) - 1] if covered and min(covered) else ""
    return set() if cue("negating_prefixes").fullmatch(before) else covered
