"""An English text as the terms that it asserts or denies."""

import re
from bisect import bisect_left
from collections.abc import Collection, Iterable, Sequence, Set
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import pairwise, takewhile

from vqagate.language.tokens import ARTICLES, MARKS, singular, spell
from vqagate.language.vocabulary import Concept, Vocabulary, WordList
from vqagate.scoring.tokens import stem

COPULAS = frozenset({"is", "are", "was", "were"})
# Their names are made of other concepts: "dissecting the gallbladder" is a phase only where one is asked for.
PHASES = frozenset({"phase", "step"})
_CLAUSE_ENDS = (MARKS - {"/"}) | {"but", "however", "although", "while", "whereas", "because", "which"}
# After "is not", these deny the subject: "the hook is not visible".
BEING_THERE = frozenset({"visible", "present", "seen", "shown", "there", "used", "operating", "involved"})
_BRITISH = ((r"[ao]e(?=[a-z]{2})", "e"), (r"(?<=\w{3})our", "or"), (r"(?<=\w{2}[bt])re$", "er"))
# "Cirrhosis" and "cirrhotic" have one root. Tokens have lost a final s, hence the "u" of "pylorus".
_ENDING = re.compile(
    r"(?<=\w{5})(?:sis|tic|ic|eal|al|ar|ou|um|u|a|e|y|ion)$|(?<=\w{3})(?:i[sz](?:ation|ing|ed?)|ifi(?:cation|ed))$"
)
_SHORTEST_ROOT, _MOST_ABBREVIATIONS = 5, 8


@dataclass(frozen=True, eq=False)
class Term:
    """A concept in any of its wordings, or else one word."""

    tokens: tuple[str, ...]
    start: int
    concepts: frozenset[Concept]
    denied: bool
    is_landmark: bool  # as the liver is in "near the liver"
    is_general: bool  # as "structure" is
    is_capitals: bool
    article: str  # such as "the" or "of the"
    spelled: str

    @property
    def end(self) -> int:
        return self.start + len(self.tokens)

    @cached_property
    def name(self) -> str:
        return min(self.concepts).name if self.concepts else stem(self.tokens[0])

    @cached_property
    def kinds(self) -> frozenset[str]:
        return frozenset(concept.kind for concept in self.concepts)

    @property
    def is_verb(self) -> bool:
        return len(self.tokens[-1]) > 3 and self.tokens[-1].endswith(("ing", "ed"))

    @cached_property
    def roots(self) -> frozenset[str]:
        spelled = list(map(american, self.tokens))
        if spelled[-1].endswith("itis"):  # the stemmer would make an organ of its inflammation
            return frozenset(spelled)
        return frozenset([*map(stem, spelled), _ENDING.sub("", spelled[-1])])

    def is_like(self, other: "Term") -> bool:
        """ "Forceps" is like "bipolar forceps", and "phaco", a clipped word, like "phacoemulsification"."""
        if self.concepts and other.concepts:
            return bool(self.concepts & other.concepts)
        short, long = sorted((self.tokens[-1], other.tokens[-1]), key=len)
        is_clipped = short.endswith("o") and len(short) >= _SHORTEST_ROOT and long.startswith(short)
        return is_clipped or not self.roots.isdisjoint(other.roots)


class Text:
    def __init__(self, text: str, vocabulary: Vocabulary, with_phases: bool = False) -> None:
        self.text, self.vocabulary = text, vocabulary
        self._spelled, self.tokens = _with_synonyms(text, vocabulary)
        self._spans = vocabulary.spans(self.tokens)
        for idiom in self._spans["idiom"]:
            self.tokens[idiom.start : idiom.stop] = [""] * len(idiom)
        if self._spans["idiom"]:
            self._spans = vocabulary.spans(self.tokens)
        self._mentions = vocabulary.mentions(self.tokens, None if with_phases else vocabulary.kinds - PHASES)
        self._positions = {name: {at for span in spans for at in span} for name, spans in self._spans.items()}
        self._clause_ends = [
            -1,
            *(at for at, it in enumerate(self.tokens) if it in _CLAUSE_ENDS),
            len(self.tokens),
        ]

    def positions(self, name: WordList) -> Set[int]:
        return self._positions.get(name, set())

    @cached_property
    def terms(self) -> list[Term]:
        """Everything but its small words and negations."""
        named = {at for each in self._mentions for at in range(each.start, each.end)}
        idle = named | self.positions("filler") | self.positions("negation")
        words = [
            at for at, token in enumerate(self.tokens) if token and token not in MARKS and at not in idle
        ]
        capitals = (
            set() if self.text.isupper() and len(self.tokens) > 2 else {*re.findall("[A-Z]+\\b", self.text)}
        )
        landmarks = {span.stop for span in self._spans["landmark"]}
        return [
            Term(
                tuple(self.tokens[start:end]),
                start,
                concepts,
                denied=start in self._denied,
                is_landmark=start in landmarks,
                is_general=not concepts and self.vocabulary.is_in("general", self.tokens[start]),
                is_capitals=self.tokens[start].upper() in capitals,
                article=self.article_at(start),
                spelled=self.spelled(start, end),
            )
            for start, end, concepts in sorted(
                [*self._mentions, *((at, at + 1, frozenset()) for at in words)]
            )
        ]

    @property
    def things(self) -> list[Term]:
        return [term for term in self.terms if term.kinds & self.vocabulary.thing_kinds]

    @cached_property
    def negations(self) -> list[range]:
        """The "not" of "not in use" belongs to its concept."""
        inside = {at for each in self._mentions for at in range(each.start, each.end)}
        return [span for span in self._spans["negation"] if span.start not in inside]

    @property
    def refuses(self) -> bool:
        return bool(self.positions("doubt") or self.positions("knowing") & self._denied)

    @property
    def says_absent(self) -> bool:
        """It says that something is not in view, and nothing else: "no clipper is visible"."""
        is_of_being_there = not BEING_THERE.union({"absent", "view", "frame", "image", "see"}).isdisjoint(
            self.tokens
        )
        is_of_a_place = any(term.start - 1 in self.positions("preposition") for term in self.terms)
        is_denied = bool(self.negations) and all(term.denied for term in self.terms)
        return is_denied and is_of_being_there and not is_of_a_place and not self.refuses

    @property
    def hedges(self) -> bool:
        slashed = any(
            self.tokens[first.end : second.start] == ["/"]
            and (first.kinds & second.kinds) - {"number", "unit"}
            and first.name != second.name
            for first, second in pairwise(self.terms)
        )
        return slashed or bool(self.positions("hedge") or self.alternatives)

    @cached_property
    def alternatives(self) -> list[int]:
        """The position of each "or" between two terms that no negation reaches."""
        span = range(self.terms[0].end, self.terms[-1].start) if self.terms else ()
        return [at for at in span if self.tokens[at] in {"or", "versus", "vs"} and at not in self._denied]

    def spelled(self, start: int, end: int) -> str:
        """As it was written, with the articles that stand inside."""
        written = " ".join(filter(None, self._spelled[start:end]))
        return re.sub(rf"\A(?:(?:{'|'.join(ARTICLES)}) )+", "", written)

    def article_at(self, at: int) -> str:
        return " ".join(takewhile(ARTICLES.__contains__, self._spelled[at].split()))

    def clause_at(self, at: int) -> range:
        after = bisect_left(self._clause_ends, at)
        return range(self._clause_ends[after - 1] + 1, self._clause_ends[after])

    @cached_property
    def _denied(self) -> set[int]:
        denied: set[int] = set()
        for cue in self.negations:
            clause = self.clause_at(cue.start)
            denied.update(range(cue.stop, clause.stop))
            after_copula = cue.start > clause.start and self.tokens[cue.start - 1] in {*COPULAS, "can"}
            rest = self.tokens[cue.stop : clause.stop]
            is_bare = all(self.vocabulary.is_in("filler", token) for token in rest)
            if after_copula and (is_bare or BEING_THERE & set(rest[:2])):
                denied.update(range(clause.start, cue.start))
        return denied


@lru_cache(maxsize=10_000)
def american(word: str) -> str:
    for british, spelled in _BRITISH:
        word = re.sub(british, spelled, word)
    return word


def _with_synonyms(text: str, vocabulary: Vocabulary) -> tuple[list[str], list[str]]:
    """For each token, how it was written, with any article before it; and the tokens."""
    spelled, tokens, articles = [], [], ""
    for word in spell(text):
        if word in ARTICLES:
            articles += f"{word} "
        else:
            spelled.append(articles + word)
            tokens.append(singular(word))
            articles = ""
    for at in reversed(range(len(tokens))):
        if other := next((it for it in vocabulary.phrases_at(tokens, at) if it in vocabulary.synonyms), None):
            span, usual = slice(at, at + len(other)), vocabulary.synonyms[other]
            spelled[span], tokens[span] = [" ".join(spelled[span]), *[""] * (len(usual) - 1)], usual
    return spelled, tokens


def unmatched(terms: Iterable[Term], others: Iterable[Term]) -> list[Term]:
    """Those of `terms` that `others` hold neither as such nor as initials, like ACL."""
    terms, others = list(terms), list(others)
    spelled = abbreviations(terms, others)
    return [term for term in terms if term not in spelled and not any(map(term.is_like, others))]


def takes_up(terms: Collection[Term], asked: Collection[Term]) -> bool:
    return len(unmatched(asked, terms)) < len(asked)


def abbreviations(terms: Sequence[Term], others: Sequence[Term]) -> list[Term]:
    """Those of either that stand for terms of the other, and the terms that they stand for."""
    return _spelled_out(terms, others) + _spelled_out(others, terms)


def _spelled_out(short: Sequence[Term], long: Sequence[Term]) -> list[Term]:
    found = []
    for term in [term for term in short if term.is_capitals and len(term.tokens[0]) > 1][
        :_MOST_ABBREVIATIONS
    ]:
        starts = [at for at, each in enumerate(long) if each.tokens[0][0] == term.tokens[0][0]]
        runs = (long[at : at + count] for count in (4, 3, 2, 1) for at in starts)
        run = next((run for run in runs if _abbreviates(term.tokens[0], run)), None)
        found += [term, *run] if run else []
    return found


def _abbreviates(letters: str, run: Sequence[Term]) -> bool:
    """By its initials, and at most one letter more: IOL is an intraocular lens."""
    phrase = [token for term in run for token in term.tokens]
    if not 2 <= len(phrase) <= len(letters) <= len(phrase) + 1:
        return False
    pattern = "".join(f"{re.escape(word[0])}[{re.escape(word[1:])} ]?" for word in phrase)
    return bool(re.fullmatch(pattern, letters))
