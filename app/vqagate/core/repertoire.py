"""`repertoire.json`: the questions that a backbone was taught."""

from functools import cached_property

from pydantic import BaseModel, field_serializer

from vqagate.language.taught import TaughtQuestions


class Taught(BaseModel):
    """One question of the training data."""

    text: str
    kind: int
    types: frozenset[str] = frozenset()  # of its rows, in lower case; from format 3
    subject: str | None = None  # the thing that it takes for granted
    answers: dict[int, str] = {}  # for `compact`: by their place among the network's outputs
    if_absent: str | None = None  # the answer when the subject is not there
    floors: dict[str, float] = {}  # by answer, the least chance at which it may be served; from format 3

    @field_serializer("types")
    def _in_order(self, types: frozenset[str]) -> list[str]:
        return sorted(types)


class Kind(BaseModel):
    """The questions that differ only in the things that they name."""

    wordings: list[str]  # masked, and the data set's own first
    questions: dict[str, int]  # by `key_of` the things that a wording names
    # For `compact`.
    lists: dict[int, list[str]] = {}  # if each answer lists all that is in view: the things, by output
    # From format 3. By output, what may be said alone: a height and a side, or the things of a list.
    pieces: dict[int, list[str]] = {}
    is_place: bool = False  # its answers name sides of the frame
    from_detections: bool = False  # nothing else of the frame is read
    novelty: float = 0.0  # the chance that the true answer is none that was taught


class Usual(BaseModel):
    """When a thing counts as found, if training hardly showed what a frame without it looks like."""

    distance_weight: float
    least_strength: float = 0.0

    def strength(self, contrast: float, distance: float) -> float:
        """From how far its heat stands out, and how far the frame lies from the training frames."""
        return contrast - self.distance_weight * distance


class Repertoire(BaseModel):
    things: list[str]
    kinds: list[Kind]
    questions: list[Taught]
    located: list[str] = []  # the things whose boxes were learnt
    told_apart: list[str] = []  # those that were seen both present and absent
    usual: dict[str, Usual] = {}  # those that nearly every training frame shows; from format 3

    @property
    def detectable(self) -> list[str]:
        """Of the others, training showed neither what their absence looks like nor where they are."""
        return [name for name in self.things if name in self.told_apart or name in self.usual]

    def number_of(self, question: str) -> int | None:
        """That of the one taught question that it asks."""
        if question not in self._numbers and len(meant := self.reader.understand(question).questions) == 1:
            question = meant[0]
        return self._numbers.get(question)

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {each.text: number for number, each in enumerate(self.questions)}

    @cached_property
    def reader(self) -> TaughtQuestions:
        """A data set's own wordings come first, and so outrank the paraphrases of another."""
        by_things = [
            {
                tuple(filter(None, key.split("|"))): self.questions[it].text
                for key, it in kind.questions.items()
            }
            for kind in self.kinds
        ]
        own = [(kind.wordings[0], it) for kind, it in zip(self.kinds, by_things, strict=True)]
        others = [
            (text, it) for kind, it in zip(self.kinds, by_things, strict=True) for text in kind.wordings[1:]
        ]
        return TaughtQuestions(self.things, own + others)


def key_of(things: tuple[str, ...]) -> str:
    return "|".join(things)
