"""The checks for languages that the inference model cannot read. What cannot be confirmed does not pass."""

from collections.abc import Iterable
from functools import cached_property
from itertools import takewhile

import regex

from vqagate.scoring.tokens import words
from vqagate.signals.guard.findings import CONFLICT, DIFFERENT, SAME, UNREADABLE, Fault, Relation
from vqagate.signals.guard.kinds import DOUBT_HEARD, fits, is_idle_talk
from vqagate.signals.guard.languages import Language
from vqagate.signals.guard.models import Models
from vqagate.signals.guard.question import DESCRIBING

_CLAUSE_END = regex.compile(r"[\p{P}--['’\-]]", regex.VERSION1)
_LIKELY = 0.5
# Below this, it is not known what the question asks for.
_KIND_HEARD = 0.3


class _Text:
    def __init__(self, text: str, language: Language) -> None:
        self.text, self.language, self.tokens = text, language, words(text)

    def has(self, name: str) -> bool:
        return bool(self.language.covered(self.tokens, name))

    @cached_property
    def content(self) -> list[str]:
        """Negations stay, even where their characters are part of a small word."""
        small = self.language.covered(self.tokens, "small", "asks", "where") - self.language.covered(
            self.tokens, "negation"
        )
        return [token for at, token in enumerate(self.tokens) if at not in small]

    @cached_property
    def denials(self) -> set[str]:
        return {self.tokens[at] for at in self.language.covered(self.tokens, "negation")}

    @cached_property
    def verdict(self) -> str | None:
        opening = tuple(next(filter(None, map(words, _CLAUSE_END.split(self.text))), ()))
        return next((name for name in ("yes", "no") if opening in self.language.lists[name]), None)


class ForeignGuard:
    def __init__(self, question: str, answer: str, language: Language, models: Models) -> None:
        self._question, self._answer = _Text(question, language), _Text(answer, language)
        self._language, self._models = language, models

    def fault(self) -> Fault | None:
        question, answer = self._question, self._answer
        news = [token for token in answer.content if token not in question.content]
        joiner = " " if " " in question.text.strip() else ""
        whole, rest = self._models.kinds("answers", [answer.text, joiner.join(news) or answer.text])
        doubts = (
            len(answer.tokens) > 2 and whole["refusal"] + whole["hedge"] >= DOUBT_HEARD and not answer.verdict
        )
        if answer.has("refusal") or (doubts and whole["refusal"] > whole["hedge"]):
            return "refusal"
        if answer.tokens == question.tokens or answer.text.rstrip().endswith(("?", "？")):
            return "echo"
        if answer.has("hedge") or doubts:
            return "hedged"
        missing = [token for token in question.content if token not in [*answer.content, *question.denials]]
        if not question.has("asks") and not question.has("where"):
            # Only a yes, a no, or the question's own words, can be told to answer it.
            strange = self._additions(answer)
            answered = (answer.verdict or not missing) and not (strange and missing)
            return None if answered else "language_unsupported"
        if not news:
            return "echo"
        [asked] = self._models.kinds("questions", [question.text])
        kind = max(asked, key=asked.__getitem__)
        if asked[kind] < _KIND_HEARD:
            return "language_unsupported"
        if answer.verdict or (len(answer.tokens) > 2 and is_idle_talk(whole)) or not fits(kind, rest):
            return "off_question"
        if not fits(kind, rest, plainly=True) or (
            kind in DESCRIBING and missing and self._may_name_a_subject(news)
        ):
            return "language_unsupported"
        return None

    def doubt_in(self, text: str) -> Fault | None:
        said = _Text(text, self._language)
        return "refusal" if said.has("refusal") else "hedged" if said.has("hedge") else None

    def relations(self, samples: Iterable[str]) -> dict[str, Relation]:
        return {text: self._relation(_Text(text, self._language)) for text in samples}

    def _relation(self, sample: _Text) -> Relation:
        answer = self._answer
        if sample.tokens == answer.tokens:
            return SAME
        if not sample.tokens or sample.has("refusal") or sample.has("hedge"):
            return DIFFERENT
        if answer.verdict and sample.verdict:
            if answer.verdict != sample.verdict:
                return CONFLICT
            return SAME if self._additions(answer) in ([], self._additions(sample)) else UNREADABLE
        if bool(answer.denials) != bool(sample.denials):
            return CONFLICT
        # The longer may repeat words of the question, and nothing else.
        shorter, longer = sorted((answer.content, sample.content), key=len)
        remaining = iter(longer)
        within = bool(shorter) and all(token in remaining for token in shorter)
        added = set(longer) - set(shorter)
        return SAME if within and added <= set(self._question.content) else UNREADABLE

    def _additions(self, text: _Text) -> list[str]:
        cues = {text.tokens[at] for at in self._language.covered(text.tokens, "yes", "no", "negation")}
        return [token for token in text.content if token not in cues and token not in self._question.content]

    def _may_name_a_subject(self, news: list[str]) -> bool:
        """It begins with a thing and says more of it, as in "el gancho está arriba"."""
        tokens = self._answer.tokens
        opening = list(takewhile(self._question.content.__contains__, self._question.tokens))
        if opening and tokens[: len(opening)] == opening:
            return False  # both begin with the subject, as in Chinese and Japanese
        first = tokens.index(news[0])
        end = next(
            (at for at in range(first, len(tokens)) if tokens[at] not in self._answer.content), len(tokens)
        )
        if end == len(tokens) and " " not in self._answer.text.strip():
            end = first + max(1, (end - first) // 2)  # there may be no small word between them
        if not any(token in news for token in tokens[end:]):
            return False
        joiner = " " if " " in self._answer.text.strip() else ""
        [start] = self._models.kinds("answers", [joiner.join(tokens[first:end])])
        return sum(start[kind] for kind in ("location", "number", "measure", "colour", "action")) < _LIKELY
