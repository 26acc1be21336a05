"""What a question asks for, and what it is about."""

import re
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

from vqagate.language.languages import ENGLISH, Language, language_of
from vqagate.language.options import Listing, read_options
from vqagate.language.text import Term, Text, takes_up, unmatched
from vqagate.language.tokens import spell
from vqagate.language.vocabulary import Vocabulary, shipped_vocabulary

_AUXILIARY = r"(?:is|are|was|were|am|do|does|did|has|have|had|can|could|should|will|would|must|shall)"
_ASKS = r"(?:what|which|where\w*|how|why|when|who|whom|whose)"
_REQUESTS = (
    "(?:name|list|identify|describe|tell|give|state|say|locate|find|point|count|explain|assess|select|choose"
    "|detect|mark)"
)
# Up to the noun that says what is wanted: "which", "what kind of", "name the".
_WHICH = rf"(?:\b(?:what|which)|\b{_REQUESTS})(?: (?:me|the|kind|type|sort|of|surgical|main|all))*"


def _attribute(nouns: str) -> str:
    """As in "What is the size of it?", or with no word that asks, in "Size of the cyst?" and "Cyst size?"."""
    asked = rf"{_WHICH}(?: (?:is|are|the|this|current|next|surgical|exact|approximate))* (?:{nouns})s?\b"
    return rf"{asked}|^(?:{nouns})(?= of\b)|^(?!.*\b{_ASKS}\b).*\b(?:{nouns})(?=\W*$)"


# In this order. Each match ends with the word that says what is wanted.
_KINDS = {
    "phase": "where are we|how far along|" + _attribute("phase|step|stage"),
    "count": "how many|^count|" + _attribute("count|number"),
    "quantity": r"how (?:large|big|long|wide|thick|tall|deep|far|small)\b|"
    + _attribute("size|diameter|length|width|thickness|volume|angle|distance"),
    "colour": _attribute("colou?r|hue|shade"),
    "state": _attribute("state|status|condition"),
    "instrument": rf"{_WHICH} (?:tool|instrument|device)s?\b",
    "anatomy": rf"{_WHICH} (?:organ|structure|anatomy|tissue|body part)s?\b",
    "part": rf"{_WHICH} (?:vessel|arter\w+|vein|nerve|bone|muscle|ligament|tendon|duct|gland|valve|lobe)s?\b",
    "place": r"\b(?:where\w*|locate|find|box|^detect|^mark|point(?= me| to| at| out))\b|"
    + _attribute("location|position|side|quadrant|corner|site"),
    "action": r"\b(?:doing|used for|being done|busy with)\b|" + _attribute("action|activity|task"),
    "open": _attribute("diagnosis|dx|finding|impression|type|cause|source|level|grade|organ|tool|instrument"),
    "target": r"\bwhat (?:is|are)(?= (?:(?!being)\w+ ){1,5}\w+(?<!be)ing(?: on| with| through)?\W*$)",
}
_PREDICATES = "(?:ok|okay|normal|adequate|intact|patent|safe|correct|satisfactory|complete)"
_IS_CLOSED = re.compile(
    rf"^(?:{_AUXILIARY}\b(?! you (?:{_REQUESTS}|.*\b{_ASKS})\b)|any\b)"
    rf"|^(?!.*\b{_ASKS}\b)(?:.*[,.:;] {_AUXILIARY}\b|.*\b(?:if|whether)\b|.* {_PREDICATES}\W*$)"
)
_WANTS_A_LIST = re.compile(rf"{_WHICH} (?:\w+ )?\w+(?<![siu])s\b|\b(?:are|list|all)\b")
# These describe something that the question names. The others ask for a name.
DESCRIBING = frozenset(
    {"yes_no", "choice", "count", "quantity", "colour", "place", "action", "state", "target"}
)


@dataclass(frozen=True)
class Question:
    listing: Listing
    vocabulary: Vocabulary
    is_taught: bool = False  # a fine-tuned backbone knows it, and answers with one of a few values

    @cached_property
    def language(self) -> Language | None:
        return language_of(self.listing.stem)

    @property
    def is_english(self) -> bool:
        return self.language is None or self.language.name == ENGLISH

    @cached_property
    def text(self) -> Text:
        return Text(self.listing.stem, self.vocabulary)

    @cached_property
    def kind(self) -> str:
        """One of `_KINDS`, or yes_no, choice or open. "Bleeding?" is terse: its answer shows what it asks."""
        if self.listing.asks_for_a_verdict:
            return "yes_no"
        if self.alternatives:
            return "choice"
        if _IS_CLOSED.search(self._spelled):
            return "yes_no"
        if self._wanted:
            return self._wanted[0]
        return "open" if re.search(rf"\b{_ASKS}\b|^{_REQUESTS}\b", self._spelled) else "terse"

    @cached_property
    def alternatives(self) -> list[list[Term]]:
        """Those of "Is it direct, indirect or femoral?". "Is there any X or Y?" offers no choice."""
        text, is_closed = self.text, _IS_CLOSED.search(self._spelled)
        offers = (
            not {"any", "there"} & {*text.tokens}
            if is_closed
            else {",", ":", "vs", "versus"} & {*text.tokens}
        )
        if not text.alternatives or not (offers or len(text.terms) <= 3):
            return []
        runs: list[list[Term]] = []
        for term in text.terms:
            if runs and runs[-1][-1].end == term.start:
                runs[-1].append(term)
            else:
                runs.append([term])
        last = next(at for at, run in enumerate(runs) if run[0].start > text.alternatives[-1])
        first = last - 1
        while first and {",", "or"} & {*text.tokens[runs[first - 1][-1].end : runs[first][0].start]}:
            first -= 1
        # The first may follow its subject at once, as in "Is the hernia direct or femoral?".
        return [runs[first][-len(runs[first + 1]) :], *runs[first + 1 : last + 1]]

    @cached_property
    def given(self) -> list[Term]:
        """The terms that tell nothing when an answer repeats them."""
        offered = [term for alternative in self.alternatives for term in alternative]
        # The "suction" that a question is about is the tool, and not the action.
        things = self.vocabulary.thing_kinds
        return [
            replace(
                term, concepts=frozenset(it for it in term.concepts if it.kind in things) or term.concepts
            )
            for term in self.text.terms
            if term not in offered
        ]

    @cached_property
    def topic(self) -> list[Term]:
        """What it is about, without the words that say what is wanted."""
        wanted = self._wanted[1].split()[-1:] if self._wanted else []
        cues = re.compile("|".join([_REQUESTS, *map(re.escape, wanted)]))
        return [term for term in self.given if not term.is_general and not cues.fullmatch(term.spelled)]

    @cached_property
    def subject(self) -> str:
        """For a claim: "hook", "clips on the duct", or "phase" where nothing is named."""
        if not self.is_english:
            return self.listing.stem.strip("¿?？ ")
        if not self.topic:
            if counted := re.search(r"\bhow many (\w+)", self._spelled):
                return counted[1]
            return self._wanted[1].split()[-1] if self._wanted else "frame"
        spans = [*(range(term.start, term.end) for term in self.topic), *self.text.negations]
        said = self.text.spelled(min(it.start for it in spans), max(it.stop for it in spans))
        return re.sub(rf" (?:{_AUXILIARY}|been)\b", "", said)

    def is_about(self, key: Text) -> bool:
        """Whether a reply's key stands for it. "No bleeding" and "duct visible" ask something else."""
        if bool(key.negations) != bool(self.text.negations):
            return False
        if self.kind == "yes_no":
            return not unmatched(self.topic[-1:], key.terms) or (
                not self.topic[-1].is_verb and takes_up(key.terms, self.topic) and "there" in self.text.tokens
            )
        return not self.topic or takes_up(key.terms, self.topic) or not unmatched(key.terms, self.given)

    @cached_property
    def wants_a_list(self) -> bool:
        return self.kind not in DESCRIBING and bool(_WANTS_A_LIST.search(self._spelled))

    @property
    def wants_an_order(self) -> bool:
        return not {"order", "sequence", "rank", "step"}.isdisjoint(self.text.tokens)

    @cached_property
    def cues(self) -> dict[str, str]:
        """Each kind that it has words for, the foremost first, with those words."""
        matches = ((kind, re.search(pattern, self._spelled)) for kind, pattern in _KINDS.items())
        return {kind: match[0] for kind, match in matches if match}

    @cached_property
    def _spelled(self) -> str:
        return " ".join(spell(self.listing.stem))

    @cached_property
    def _wanted(self) -> tuple[str, str] | None:
        """The kind of answer, and the words that ask for it."""
        if _IS_CLOSED.search(self._spelled):
            return None
        return next(iter(self.cues.items()), None)


@lru_cache(maxsize=256)
def read_question(text: str, vocabulary: Vocabulary | None = None, is_taught: bool = False) -> Question:
    return Question(read_options(text), vocabulary or shipped_vocabulary(), is_taught)
