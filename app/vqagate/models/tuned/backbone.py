"""A fine-tuned folder as a backbone."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import torch
from cachetools import LRUCache, cachedmethod
from PIL.Image import Image
from torch import Tensor

from vqagate.core.backbone import BaseBackbone, Completion, FastPath, FrameQuestion, Sampling, Unfamiliar
from vqagate.core.errors import SetupError
from vqagate.core.evidence import UNFAMILIAR
from vqagate.data.media.drawn import drawn_frame
from vqagate.models.completer import TRIAL_QUESTIONS, Completer
from vqagate.models.local import LocalBackbone
from vqagate.models.runtime.files import fingerprint, weights_digest
from vqagate.models.runtime.loading import Loader
from vqagate.models.sampler import ModelInputs
from vqagate.models.tuned.assembly import (
    add_lora,
    build_network,
    merge_lora,
    read_tensors,
    reading,
    restore,
)
from vqagate.models.tuned.encoders import FrameEncoder, QuestionEncoder, Questions
from vqagate.models.tuned.familiarity import TrainedRange
from vqagate.models.tuned.manifest import RANGE_FILE, TOKENIZER_FILE, WEIGHTS_FILE, Base, Manifest
from vqagate.models.tuned.network import PrefixNetwork

_QUESTIONS_KEPT = 256


class TunedBackbone(BaseBackbone):
    supplies = frozenset({UNFAMILIAR})

    def __init__(
        self, folder: Path, manifest: Manifest, loader: Loader, system_prompt: str, cache_bytes: int
    ) -> None:
        self._folder, self._design = folder, manifest.design
        self.seen_cases = frozenset([*manifest.cases.trained, *manifest.cases.validation])
        design = manifest.design
        for base in filter(None, [design.image_encoder, design.question_encoder, design.language_model]):
            _check_base(base, loader)
        with reading(folder / RANGE_FILE):
            self._range = TrainedRange(**read_tensors(folder / RANGE_FILE))
        self._frames = FrameEncoder.load(design.image_encoder.name, loader)
        self._questions = QuestionEncoder.load(design.question_encoder.name, loader.in_float32())
        self._encode_question: Callable[[str], Questions] = lru_cache(_QUESTIONS_KEPT if cache_bytes else 0)(
            lambda text: self._questions.encode([text])
        )
        self._recent = LRUCache[bytes, Tensor](cache_bytes, lambda patches: patches.nbytes)

        self.model: LocalBackbone | PrefixNetwork
        if design.architecture == "lora" and design.language_model:
            self.model = LocalBackbone.load(
                design.language_model.name, loader, system_prompt, cache_bytes, self._adapt
            )
        else:
            self.model = build_network(design, self._frames, self._questions, folder, loader).eval()
            restore(self.model, read_tensors(folder / WEIGHTS_FILE))
            merge_lora(self.model)
            self._completer = Completer(self.model.decoder, self.model.tokenizer)
            trial = self._prompt(self.model, drawn_frame(), TRIAL_QUESTIONS[0])
            self._completer.take_fast_paths(trial, loader)

    @property
    def fast_paths(self) -> list[FastPath]:
        own = self.model.fast_paths if isinstance(self.model, LocalBackbone) else self._completer.fast_paths
        proofs = self._questions.layer_proofs
        of_questions = (replace(each, detail=f"In the question encoder. {each.detail}") for each in proofs)
        return [*of_questions, *own]

    @property
    def sampler_path(self) -> str:
        model = self.model
        return model.sampler_path if isinstance(model, LocalBackbone) else self._completer.sampler.name

    @property
    def precision(self) -> str:
        if isinstance(self.model, LocalBackbone):
            return self.model.precision
        return str(self._frames.model.dtype).removeprefix("torch.")

    @cached_property
    def fingerprint(self) -> str:
        """Neither the card nor the record of the training counts: editing them changes no answer."""
        files = fingerprint(self._folder, [WEIGHTS_FILE, RANGE_FILE, TOKENIZER_FILE])
        return hashlib.sha256(f"{files}{self._design.model_dump_json()}".encode()).hexdigest()[:16]

    def unfamiliar(self, frame: Image, question: str) -> tuple[Unfamiliar, ...]:
        known: dict[Unfamiliar, bool] = {
            "frame": self._range.knows_frame(self._patches(frame)[0]),
            "question": self._questions.reads_whole(question)
            and self._range.knows_question(self._encode_question(question).meanings[0]),
        }
        return tuple(part for part, is_known in known.items() if not is_known)

    def answer(self, frame: Image, question: str, sampling: Sampling) -> list[Completion]:
        if isinstance(self.model, LocalBackbone):
            return self.model.answer(frame, question, sampling)
        return self._completer.complete(self._prompt(self.model, frame, question), sampling)

    def answer_together(self, asked: Sequence[FrameQuestion]) -> list[list[Completion] | None]:
        """The other architectures spend their time in the image encoder, where a batch gains nothing."""
        model = self.model
        return model.answer_together(asked) if isinstance(model, LocalBackbone) else [None] * len(asked)

    @torch.inference_mode()
    def _prompt(self, network: PrefixNetwork, frame: Image, question: str) -> ModelInputs:
        """The bridge's prefix, and then the token that opens an answer."""
        patches = self._patches(frame)
        prefix = network(patches, patches.new_zeros(1, dtype=torch.long), self._encode_question(question))
        edge = torch.tensor([[network.edge_token]], device=patches.device)
        embeddings = torch.cat([prefix.embeddings, network.decoder.get_input_embeddings()(edge)], dim=1)
        mask = edge.new_ones(embeddings.shape[:2])
        return {"inputs_embeds": embeddings, "attention_mask": mask, "input_ids": edge}

    def _patches(self, frame: Image) -> Tensor:
        return self._encode_frame(self._frames.fit(frame, self._design.grid))

    @cachedmethod(lambda self: self._recent, key=lambda _, fitted: hashlib.sha256(fitted.tobytes()).digest())
    def _encode_frame(self, fitted: Image) -> Tensor:
        """[1, patches, width], remembered under every pixel that the encoder sees."""
        return self._frames.patches([fitted])

    def _adapt(self, model: Any) -> None:
        add_lora(model)
        restore(model, read_tensors(self._folder / WEIGHTS_FILE))
        merge_lora(model)


def _check_base(base: Base, loader: Loader) -> None:
    folder = loader.files.fetched(base.name)
    if weights_digest(folder) != base.weights:
        raise SetupError(
            f"This backbone was fine-tuned on other weights of {base.name} than those in {folder}. "
            "Put the original ones in the models folder, or train it again."
        )
