"""A backbone is the model that answers a question about a frame."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Literal, Protocol

from PIL.Image import Image

from vqagate.core.generation import TOKENS, Detection, Generation, Token
from vqagate.core.repertoire import Repertoire
from vqagate.core.sampling import Sampling
from vqagate.language.thoughts import CLOSING, OPENING, after_a_thought, without_thoughts
from vqagate.limits import MAX_ANSWER_CHARS, MAX_REPLY_CHARS

Unfamiliar = Literal["frame", "question"]
FastPathName = Literal["fused-layers", "shared-prefix", "batching", "cuda-graphs"]


class Backbone(Protocol):
    """All that a model of your own needs. docs/guides/python.md lists what it may add."""

    name: str

    def generate(self, image: Image, question: str, temperatures: Sequence[float]) -> Sequence[str]:
        """One text for each temperature."""


@dataclass(frozen=True)
class FastPath:
    """How one of a model's faster ways to compute compared with the plain way. Unless it is on, that runs."""

    name: FastPathName
    state: Literal["on", "failed", "off"]
    detail: str


@dataclass(frozen=True)
class Completion:
    text: str
    cut_off: bool = False
    # Of the first completion of a set, where the backbone has them. Two paths differ in their last digits.
    tokens: tuple[Token, ...] = field(default=(), compare=False)


def bounded(reply: str, cut_off: bool = False) -> Completion:
    """Too long an answer is cut off. Too long a thought loses its end, and the answer stays whole."""
    if (excess := len(without_thoughts(reply)) - MAX_ANSWER_CHARS) > 0:
        reply, cut_off = reply[:-excess], True
    if len(reply) > MAX_REPLY_CHARS:
        said = without_thoughts(reply)
        reply = after_a_thought(reply[: MAX_REPLY_CHARS - len(said) - len(OPENING + CLOSING)], said)
    return Completion(reply, cut_off)


@dataclass(frozen=True)
class FrameQuestion:
    frame: Image
    question: str
    sampling: Sampling


class BaseBackbone(ABC):
    """A backbone as the gate uses it. The defaults are those of a general model in this process."""

    seen_cases: frozenset[str] = frozenset()  # of its fine-tuning, casefolded; it looks too good on them
    supplies: frozenset[str] = frozenset()  # the evidence that it always gives beside text
    may_supply: frozenset[str] = frozenset()  # and what it gives or not, as it likes
    trial_question: str | None = None  # one that it can answer, if it cannot answer any
    takes_probes = True  # it understands the gate's own question whether a thing is visible
    repertoire: Repertoire | None = None  # the questions that it was taught, if it takes no others
    detects: Sequence[str] = ()  # the things whose presence it can tell
    is_remote = False  # if so, any thread may call it
    required_dialect: object = None  # if it is set, any other dialect is a fault

    @abstractmethod
    def answer(self, frame: Image, question: str, sampling: Sampling) -> list[Completion]: ...

    @property
    @abstractmethod
    def fingerprint(self) -> str:
        """Changes whenever the model does."""

    @property
    def sampler_path(self) -> str:
        return "custom"

    @property
    def precision(self) -> str:
        return "its own"

    @property
    def fast_paths(self) -> Sequence[FastPath]:
        return ()

    @property
    def gives_odds(self) -> bool:
        """Whether each reply should come with them."""
        return TOKENS in self.supplies

    @property
    def fault(self) -> str | None:
        """Why it cannot be trusted now."""
        return None

    @property
    def dialect(self) -> str | None:
        """What a model server takes in a request, which shapes the samples."""
        return None

    def speaks(self, recorded: object) -> bool:
        """Whether that is its dialect, in this release's words or an earlier one's."""
        return recorded == self.dialect

    def answer_together(self, asked: Sequence[FrameQuestion]) -> list[list[Completion] | None]:
        """None for each that must be asked again, alone."""
        return [None] * len(asked)

    def unfamiliar(self, frame: Image, question: str) -> tuple[Unfamiliar, ...] | None:
        """Which of the two is unlike what it was fine-tuned on. None where that is not known."""
        return None

    def sight(self, frame: Image, question: str, answer: str) -> Generation:
        """What it knows without being asked another question."""
        return Generation()

    def detect(self, frame: Image) -> list[Detection]:
        """One for each of `detects`."""
        return []

    def supply(self, need: str, frame: Image, question: str, answer: str) -> object:
        raise LookupError(need)

    def require_probe(self) -> None:  # noqa: B027
        """Waits for a model server's first probe, and raises if it failed."""

    def close(self) -> None: ...  # noqa: B027

    @contextmanager
    def closed_on_failure(self) -> Iterator[None]:
        """For the rest of a start-up, so that a refused one leaves no thread that probes a model server."""
        try:
            yield
        except BaseException:
            self.close()
            raise


class Paraphraser(Protocol):
    @property
    def fast_paths(self) -> Sequence[FastPath]: ...

    def reword(self, question: str, sampling: Sampling) -> list[Completion]: ...
