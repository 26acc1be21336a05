"""What every fine-tuned folder is as a backbone: its encoders, its range and its selector."""

import hashlib
import math
import weakref
from dataclasses import replace
from functools import cached_property, lru_cache
from pathlib import Path

from cachetools import LRUCache, cachedmethod
from PIL.Image import Image
from torch import Tensor

from vqagate.core.backbone import BaseBackbone, FastPath, Unfamiliar
from vqagate.core.errors import SetupError
from vqagate.core.evidence import UNFAMILIAR
from vqagate.core.generation import SELECTOR, TOKENS, Generation
from vqagate.core.repertoire import Repertoire
from vqagate.core.selector import Selector
from vqagate.models.runtime.files import fingerprint, weights_digest
from vqagate.models.runtime.loading import Loader
from vqagate.models.tuned.assembly import read_tensors, reading
from vqagate.models.tuned.encoders import FrameEncoder, QuestionEncoder, Questions
from vqagate.models.tuned.familiarity import TrainedRange
from vqagate.models.tuned.manifest import (
    RANGE_FILE,
    REPERTOIRE_FILE,
    SELECTOR_FILE,
    TOKENIZER_FILE,
    WEIGHTS_FILE,
    Base,
    Manifest,
)

_QUESTIONS_KEPT = 256


class TunedBackbone(BaseBackbone):
    takes_probes = False  # it was taught the absent things, or else would not understand the question

    def __init__(self, folder: Path, manifest: Manifest, loader: Loader, cache_bytes: int) -> None:
        self._folder, self._design = folder, manifest.design
        seen = [*manifest.cases.trained, *manifest.cases.validation, *manifest.seen_aliases]
        self.seen_cases = frozenset(map(str.casefold, seen))
        design = manifest.design
        for base in filter(None, [design.image_encoder, design.language_model]):
            _check_base(base, loader)
        with reading(folder / RANGE_FILE):
            self._range = TrainedRange(**read_tensors(folder / RANGE_FILE))
        self._frames = FrameEncoder.load(design.image_encoder.name, loader)
        self._questions: QuestionEncoder | None = None
        reads_embeddings = manifest.format_version == 1 or design.architecture in {"surgicalgpt", "pitvqa"}
        if reads_embeddings and design.question_encoder:
            _check_base(design.question_encoder, loader)
            self._questions = QuestionEncoder.load(design.question_encoder.name, loader.in_float32())
        self._encode_question = lru_cache(_QUESTIONS_KEPT if cache_bytes else 0)(self._encoded)
        # A request reads its frame's patches several times, so one frame is kept whatever the setting.
        outputs = max(2, len(design.layers))
        one_frame = 4 * math.prod(design.grid) * self._frames.width * outputs
        self._recent = LRUCache[bytes, Tensor](max(cache_bytes, one_frame), lambda patches: patches.nbytes)
        self._last_frame: tuple[weakref.ref[Image], Tensor] | None = None

        self.supplies = frozenset({UNFAMILIAR, TOKENS})
        self.selector: Selector | None = None
        if manifest.format_version > 1:
            with reading(folder / SELECTOR_FILE):
                self.selector = Selector.model_validate_json((folder / SELECTOR_FILE).read_bytes())
            with reading(folder / REPERTOIRE_FILE):
                self.repertoire = Repertoire.model_validate_json((folder / REPERTOIRE_FILE).read_bytes())
            self.supplies |= {SELECTOR}

    @property
    def fast_paths(self) -> list[FastPath]:
        proofs = self._questions.layer_proofs if self._questions else ()
        return [replace(each, detail=f"In the question encoder. {each.detail}") for each in proofs]

    @property
    def precision(self) -> str:
        return str(self._frames.model.dtype).removeprefix("torch.")

    @cached_property
    def fingerprint(self) -> str:
        """Neither the card nor the record of the training counts: editing them changes no answer."""
        names = [WEIGHTS_FILE, RANGE_FILE, TOKENIZER_FILE, REPERTOIRE_FILE, SELECTOR_FILE]
        files = fingerprint(self._folder, names)
        return hashlib.sha256(f"{files}{self._design.model_dump_json()}".encode()).hexdigest()[:16]

    def unfamiliar(self, frame: Image, question: str) -> tuple[Unfamiliar, ...]:
        known: dict[Unfamiliar, bool] = {
            "frame": self._range.knows_frame(self._patches(frame)[0]),
            "question": self._knows_question(question),
        }
        return tuple(part for part, is_known in known.items() if not is_known)

    def _knows_question(self, question: str) -> bool:
        if self.repertoire:
            return self.repertoire.number_of(question) is not None
        is_read = self._questions is not None and self._questions.reads_whole(question)
        return is_read and self._range.knows_question(self._encode_question(question).meanings[0])

    def sight(self, frame: Image, question: str, answer: str) -> Generation:
        return Generation(premises=[], selector=self.selector)

    def _encoded(self, question: str) -> Questions:
        assert self._questions is not None
        return self._questions.encode([question])

    def _patches(self, frame: Image) -> Tensor:
        """Each question asks for them three times, and a session puts several to the very same frame."""
        if self._last_frame is None or self._last_frame[0]() is not frame:
            fitted = self._frames.fit(frame, self._design.grid)
            self._last_frame = weakref.ref(frame), self._remembered(fitted)
        return self._last_frame[1]

    @cachedmethod(lambda self: self._recent, key=lambda _, fitted: hashlib.sha256(fitted.tobytes()).digest())
    def _remembered(self, fitted: Image) -> Tensor:
        """Under every pixel that the encoder sees."""
        return self._encode_frame(fitted)

    def _encode_frame(self, fitted: Image) -> Tensor:
        """[1, patches, width]"""
        return self._frames.patches([fitted], self._design.layers)


def _check_base(base: Base, loader: Loader) -> None:
    folder = loader.files.fetched(base.name)
    if weights_digest(folder) != base.weights:
        raise SetupError(
            f"This backbone was fine-tuned on other weights of {base.name} than those in {folder}. "
            "Put the original ones in the models folder, or train it again."
        )
