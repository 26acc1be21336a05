"""Finds the things that a backbone knows by name in a text, under any wording that the vocabulary has."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from vqagate.language.tokens import tokenize
from vqagate.language.vocabulary import shipped_vocabulary, table
from vqagate.scoring.tokens import words

PLACEHOLDER = "object"
# Words leave these out, and "<5 mm" is another question than ">5 mm".
_SIGNS = {
    "#": "number",
    "[<≤]": "less than",
    "[>≥]": "more than",
    r"(?<=\w)\+": "positive",
    r"(?<=\w)[-−](?=\s*(?:[?.,]|$))|(?<=[A-Z\d])[-−](?=\s)": "negative",
    r"(?<![\w-])[-−](?=\d)": "minus",
}
# Beside a thing's name, these only say what sort of thing it is.
_OF_ANY_TOOL = frozenset(
    {
        "laparoscopic",
        "surgical",
        "diathermy",
        "electrocautery",
        "device",
        "instrument",
        "tool",
        "forceps",
        "cannula",
    }
)
_DETERMINERS = frozenset({"the", "a", "an", "any", "this", "that", "our", "my"})
_Names = Iterable[tuple[str, Iterable[str]]]


class Masked(NamedTuple):
    """A text in lower case and without marks, with "the object" for each known thing."""

    text: str
    things: tuple[str, ...]  # in the order of their mention


class Things:
    def __init__(self, names: Sequence[str]) -> None:
        self.names, self._vocabulary = list(names), shipped_vocabulary()
        self._by_phrase = {tuple(tokenize(name)): name for name in names if tokenize(name)}
        self._by_concept = {
            concept: name
            for phrase, name in self._by_phrase.items()
            for mention in self._vocabulary.mentions(phrase, self._vocabulary.thing_kinds)
            if mention.end - mention.start == len(phrase)
            for concept in mention.concepts
        }

    def named(self, text: str) -> str | None:
        """The thing that the whole text names."""
        masked = self.mask(text)
        return masked.things[0] if masked.text == f"the {PLACEHOLDER}" and masked.things else None

    @property
    def instruments(self) -> set[str]:
        return {name for concept, name in self._by_concept.items() if concept.kind == "instrument"}

    @cached_property
    def spoken_names(self) -> list[tuple[str, list[str]]]:
        """A theatre's names for some of them, and "the duct" if only one is known."""
        endings = [name.split()[-1] for name in self.names]
        short = [(it, [end]) for it, end in zip(self.names, endings, strict=True) if endings.count(end) == 1]
        listed = table("spoken")["names"].items()
        return [*((thing, others) for name, others in listed for thing in self.mask(name).things), *short]

    def mentions(self, tokens: list[str], names: Mapping[str, list[str]]) -> list[tuple[int, int, str]]:
        """Where each starts and ends, under its spoken names and those given too."""
        return self._mentions(tokens, [*self.spoken_names, *names.items()])

    def mask(self, text: str, other_names: _Names = ()) -> Masked:
        """`other_names` gives further names for some of the things."""
        for sign, spelled in _SIGNS.items():
            text = re.sub(sign, f" {spelled} ", text)
        said = words(text)
        tokens = [(at, token) for at, word in enumerate(said) for token in tokenize(word) if word != "s"]
        found = self._mentions([token for _, token in tokens], other_names)
        for start, end, _ in reversed(found):
            first, last = tokens[start][0], tokens[end - 1][0]
            first -= first > 0 and said[first - 1] in _OF_ANY_TOOL
            last += last + 1 < len(said) and said[last + 1] in _OF_ANY_TOOL
            first -= first > 0 and said[first - 1] in _DETERMINERS
            said[first : last + 1] = ["the", PLACEHOLDER]
        return Masked(" ".join(said), tuple(name for _, _, name in found))

    def _mentions(self, tokens: list[str], other_names: _Names) -> list[tuple[int, int, str]]:
        """The longest name wins, known or not: a "prograsp grasper" is not the grasper."""
        spans: dict[tuple[int, int], str | None] = {
            (each.start, each.end): next(filter(None, map(self._by_concept.get, each.concepts)), None)
            for each in self._vocabulary.mentions(tokens, self._vocabulary.thing_kinds)
        }
        others = {tuple(tokenize(name)): thing for thing, names in other_names for name in names}
        for phrase, name in (others | self._by_phrase).items():
            starts = (at for at in range(len(tokens)) if tuple(tokens[at : at + len(phrase)]) == phrase)
            spans |= {(at, at + len(phrase)): name for at in starts}
        found, reached = [], 0
        for start, end in sorted(spans, key=lambda span: (span[0], -span[1])):
            if start >= reached:
                reached = end
                if known := spans[start, end]:
                    found.append((start, end, known))
        return found
