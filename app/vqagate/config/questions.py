"""What may be asked of a fine-tuned backbone: what it was taught, less what the operator withholds."""

import re
import tomllib
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

from pydantic import BaseModel, Field, RootModel

from vqagate.core.backbone import BaseBackbone
from vqagate.core.errors import SetupError
from vqagate.data.fields import read_lines, validated
from vqagate.language.answers import read_answer
from vqagate.language.claims import Kind, Value
from vqagate.language.questions import read_question
from vqagate.language.taught import MAX_SUGGESTIONS, Understanding
from vqagate.language.things import Things
from vqagate.language.types import TYPES
from vqagate.scoring.tokens import words
from vqagate.signals.withheld import Withheld


class Askable(BaseModel):
    question: str
    kind: Kind | None = Field(description="Of its answers' claims. Null if they are free text.")
    subject: str
    values: list[Value] = Field(description="Those that its claim can have. For a set, its members.")


class Questions:
    def __init__(self, backbone: BaseBackbone, withheld: tuple[str, ...], names_file: Path | None) -> None:
        """It raises for a type or a thing that the backbone does not know."""
        self._repertoire = backbone.repertoire
        taught = self._repertoire.questions if self._repertoire else []
        types = TYPES.union(*(each.types for each in taught))
        if unknown := set(withheld) - types:
            raise SetupError(
                f"VQAGATE_WITHHOLD: {min(unknown)} is none of the types that the gate can tell in all "
                f"its questions: {', '.join(sorted(types))}."
            )
        self.withheld = Withheld(
            frozenset(withheld), {it.text for it in taught if it.types.intersection(withheld)}
        )
        if names_file and not self._repertoire:
            raise SetupError("VQAGATE_NAMES needs a fine-tuned backbone that lists its questions.")
        self.names = (
            _read_names(names_file, self._repertoire.things) if names_file and self._repertoire else {}
        )

    def understand(self, question: str) -> Understanding | None:
        """None for a backbone that takes any question."""
        if self._repertoire is None:
            return None
        found = self._repertoire.reader.understand(question, self.names)
        allowed = (each for each in found.suggestions if each in self._allowed)
        return found._replace(suggestions=tuple(allowed)[:MAX_SUGGESTIONS])

    def suggestions_for(self, question: str) -> list[str]:
        found = self.understand(question)
        return (
            []
            if found is None
            else [each for each in found.questions or found.suggestions if each in self._allowed]
        )

    @cached_property
    def askable(self) -> list[Askable]:
        taught = self._repertoire.questions if self._repertoire else []
        return [
            _askable(it.text, [*it.answers.values(), it.if_absent or ""])
            for it in taught
            if it.text in self._allowed
        ]

    @cached_property
    def _allowed(self) -> set[str]:
        taught = self._repertoire.questions if self._repertoire else []
        return {each.text for each in taught if not self.withheld.covers(each.text)}


def _askable(text: str, answers: list[str]) -> Askable:
    question = read_question(text, is_taught=True)
    claims = [claim for each in answers for claim in read_answer(each, question).claims]
    kind = max((claim.kind for claim in claims), key=[claim.kind for claim in claims].count, default=None)
    own = (claim.value for claim in claims if claim.kind == kind)
    values = {each for value in own for each in (value if isinstance(value, tuple) else [value])}
    return Askable(question=text, kind=kind, subject=question.subject, values=sorted(values))


def _read_names(path: Path, things: list[str]) -> Mapping[str, list[str]]:
    try:
        listed = validated(
            RootModel[dict[str, list[str] | str]], tomllib.loads("".join(read_lines(path))), path
        ).root
    except (ValueError, RecursionError) as error:
        raise SetupError(
            f'{path} is not valid TOML: {error}. Write a line such as "cystic duct" = ["CD"] for each thing.'
        ) from None
    known, names, thing_of = Things(things), dict[str, list[str]](), dict[str, str]()
    for given, others in listed.items():
        if not (thing := known.named(given)):
            raise SetupError(f"{path}: the backbone knows no {given}. It knows {', '.join(things)}.")
        for name in re.split(r"\s*[,;]\s*", others) if isinstance(others, str) else others:
            meant = thing_of.setdefault(" ".join(words(name)), known.named(name) or thing)
            if meant != thing or not words(name):
                raise SetupError(
                    f"{path}: {name!r} cannot name the {thing}, for it is empty or names the {meant}."
                )
            names.setdefault(thing, []).append(name)
    return names
