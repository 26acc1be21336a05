"""The records and Protocols that the layers share."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Literal, Protocol, runtime_checkable

from vqagate.deadline import Deadline
from vqagate.limits import THINKING_TOKENS

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray
    from PIL.Image import Image

    Floats = NDArray[np.float64]

TextPair = tuple[str, str]
Unfamiliar = Literal["frame", "question"]
FastPathName = Literal["fused-layers", "shared-prefix", "batching", "cuda-graphs"]


@dataclass(frozen=True)
class FastPath:
    """How one of a model's faster ways to compute compared with the plain way. Unless it is on, that runs."""

    name: FastPathName
    state: Literal["on", "failed", "off"]
    detail: str


@dataclass(frozen=True)
class Sampling:
    """One completion is drawn for each temperature. Temperature 0 is greedy."""

    temperatures: tuple[float, ...]
    top_k: int
    top_p: float
    max_new_tokens: int
    seed: int | None = None
    deadline: Deadline = field(default_factory=Deadline, compare=False)  # checked between tokens
    thinking_tokens: int | None = None  # room beside the answer's; None gives it only where it is needed

    def with_room_to_think(self, is_known_to_think: bool) -> Sampling:
        usual = THINKING_TOKENS if is_known_to_think else 0
        room = usual if self.thinking_tokens is None else self.thinking_tokens
        return replace(self, max_new_tokens=self.max_new_tokens + room, thinking_tokens=0)


@dataclass(frozen=True)
class Completion:
    text: str
    cut_off: bool = False


@dataclass(frozen=True)
class PerturbedAnswer:
    """One of VL-Uncertainty's answers: to a blurred frame and a reworded question."""

    blur_radius: float
    question: str
    answer: str


@dataclass(frozen=True)
class Draw:
    """Everything a backbone said to one question: the gate decides from this alone."""

    question: str
    answer: Completion
    samples: tuple[str, ...]
    samples_requested: int | None = None
    perturbed: tuple[PerturbedAnswer, ...] = ()
    unfamiliar: tuple[Unfamiliar, ...] = ()


class Backbone(Protocol):
    @property
    def sampler_path(self) -> str:
        """How completions are drawn, for `/v1/info`."""

    @property
    def precision(self) -> str: ...

    @property
    def fast_paths(self) -> Sequence[FastPath]: ...

    @property
    def fingerprint(self) -> str:
        """Changes whenever the model's files do."""

    @property
    def seen_cases(self) -> frozenset[str]:
        """The cases that shaped its fine-tuning, on which it will look better than it is."""

    def unfamiliar(self, frame: Image, question: str) -> tuple[Unfamiliar, ...]:
        """Which of the two is unlike what it was fine-tuned on."""

    def answer(self, frame: Image, question: str, sampling: Sampling) -> list[Completion]: ...


@dataclass(frozen=True)
class Asked:
    frame: Image
    question: str
    sampling: Sampling


@runtime_checkable
class Batching(Protocol):
    def answer_together(self, asked: Sequence[Asked]) -> list[list[Completion] | None]:
        """None for each that must be asked again, alone."""


@runtime_checkable
class Probed(Protocol):
    """A backbone in another process. Any thread may call it."""

    required_dialect: object  # if it is set, any other dialect is a fault

    @property
    def fault(self) -> str | None:
        """Why it cannot be trusted now."""

    @property
    def dialect(self) -> str:
        """Which sampling fields the server takes, and where the prompt goes. Both shape the samples."""

    def speaks(self, recorded: object) -> bool:
        """Whether that is its dialect, in this release's words or an earlier one's."""

    def require_probe(self) -> None:
        """Waits for the first probe, and raises if it failed."""

    def close(self) -> None: ...


class Paraphraser(Protocol):
    @property
    def fast_paths(self) -> Sequence[FastPath]: ...

    def reword(self, question: str, sampling: Sampling) -> list[Completion]: ...


class RelevanceModel(Protocol):
    def relevance(self, question: str, texts: Sequence[str]) -> Floats:
        """[texts]; higher is closer to the question."""


class SentenceEncoder(Hashable, Protocol):
    def embed(self, texts: Sequence[str]) -> Floats:
        """[texts, width], each of length 1."""


class InferenceModel(Protocol):
    def logits(self, pairs: Sequence[TextPair]) -> Floats:
        """[pairs, 3] for (premise, hypothesis) pairs: entailment, contradiction, best other label."""

    def knows(self, word: str) -> bool:
        """Whether it is one token, as the words are that the model has met often."""


@dataclass(frozen=True)
class Aligners:
    """An aligner is None when nothing that was asked for needs it."""

    embedding: RelevanceModel | None = None
    entailment: InferenceModel | None = None
    cross_encoder: RelevanceModel | None = None
    multilingual: SentenceEncoder | None = None
    # From one of the names above to a digest of that model's weights and their precision. It reads the files.
    identify: Callable[[str], str] = str
    fast_paths: Mapping[str, Sequence[FastPath]] = field(default_factory=dict)  # by the same names
