"""Words in any script. On ASCII they are exactly rouge-score's."""

import unicodedata
from functools import lru_cache

import regex
from nltk.stem.porter import PorterStemmer

# These scripts put no space between words, so each character counts as one.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
_WORD = regex.compile(
    rf"[[\p{{L}}\p{{N}}]&&[{_UNSPACED}]]\p{{M}}*|(?:[[\p{{L}}\p{{N}}]--[{_UNSPACED}]]\p{{M}}*)+",
    regex.VERSION1,
)
# Fillers and joiners take no room on a screen, so they neither make a word nor split one.
_INVISIBLE = regex.compile(r"\p{Default_Ignorable_Code_Point}")
_STEMMER = PorterStemmer()


def words(text: str) -> list[str]:
    if not text.isascii():
        text = _INVISIBLE.sub("", unicodedata.normalize("NFKC", text))
    found: list[str] = _WORD.findall(text.casefold())
    return found


def has_words(text: str) -> bool:
    return bool(words(text))


@lru_cache(maxsize=50_000)
def stem(word: str) -> str:
    # rouge-score leaves words of up to three letters alone.
    return str(_STEMMER.stem(word)) if len(word) > 3 and word.isascii() else word


def stems(text: str) -> list[str]:
    return [stem(word) for word in words(text)]
