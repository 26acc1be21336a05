"""Which language a text is in, told by its small words."""

from dataclasses import dataclass
from functools import cache

import regex

from vqagate.guard.lexicon import table, vocabulary
from vqagate.language.tokens import tokenize
from vqagate.scoring.tokens import words

ENGLISH = "english"
_NOT_LATIN = regex.compile(r"[\p{L}--[\p{Latin}\p{Greek}µ]]|\p{Greek}{3}", regex.VERSION1)

Phrase = tuple[str, ...]


@dataclass(frozen=True)
class Language:
    name: str
    lists: dict[str, frozenset[Phrase]]

    def covered(self, tokens: list[str], *names: str) -> set[int]:
        """The positions at which the phrases of those lists stand. Without names, of any list."""
        phrases = [phrase for name in names or self.lists for phrase in self.lists.get(name, ())]
        present = set(tokens)
        return {
            index
            for phrase in phrases
            if phrase[0] in present
            for start in range(len(tokens))
            if tuple(tokens[start : start + len(phrase)]) == phrase
            for index in range(start, start + len(phrase))
        }


@cache
def _known() -> list[Language]:
    return [
        Language(
            name,
            {key: frozenset(tuple(words(p)) for p in listed.split(",")) for key, listed in lists.items()},
        )
        for name, lists in table("languages").items()
    ]


def language_of(question: str) -> Language | None:
    """None for a language that has no lists. A terse question, like "Grasper location?", is English."""
    tokens = words(question)
    english, *others = _known()
    best = max(others, key=lambda language: len(language.covered(tokens)))
    votes = len(best.covered(tokens))
    if not _NOT_LATIN.search(question):
        named = vocabulary().mentions(tokenize(question)) if question.isascii() else []
        own = len(english.covered(tokens)) + len(named) / 2
        if own >= max(votes, 0.5) or (len(tokens) <= 2 and not votes and question.isascii()):
            return english
    return best if votes else None


def is_english(answer: str) -> bool:
    """For an answer to an English question, which may be a bare name with no small word at all."""
    tokens = words(answer)
    english, *others = _known()
    votes = max(len(language.covered(tokens)) for language in others)
    return not _NOT_LATIN.search(answer) and votes < max(2, 1 + len(english.covered(tokens)))
