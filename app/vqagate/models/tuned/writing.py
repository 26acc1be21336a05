"""The fine-tuned backbones that write their answers token by token."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from PIL.Image import Image

from vqagate.core.backbone import Completion, FastPath, FrameQuestion
from vqagate.core.sampling import Sampling
from vqagate.data.media.drawn import drawn_frame
from vqagate.models.completer import TRIAL_QUESTIONS, Completer
from vqagate.models.local import LocalBackbone
from vqagate.models.runtime.loading import Loader
from vqagate.models.sampler import ModelInputs
from vqagate.models.tuned.assembly import add_lora, build_network, merge_lora, read_tensors, restore
from vqagate.models.tuned.backbone import TunedBackbone
from vqagate.models.tuned.manifest import WEIGHTS_FILE, Manifest
from vqagate.models.tuned.network import PrefixNetwork


class WritingBackbone(TunedBackbone):
    def __init__(
        self, folder: Path, manifest: Manifest, loader: Loader, system_prompt: str, cache_bytes: int
    ) -> None:
        super().__init__(folder, manifest, loader, cache_bytes)
        design = manifest.design
        self.model: LocalBackbone | PrefixNetwork
        if design.architecture == "lora" and design.language_model:
            self.model = LocalBackbone.load(
                design.language_model.name, loader, system_prompt, cache_bytes, self._adapt
            )
        else:
            assert self._questions is not None
            self.model = build_network(design, self._frames, self._questions, folder, loader).eval()
            restore(self.model, read_tensors(folder / WEIGHTS_FILE))
            merge_lora(self.model)
            self._completer = Completer(self.model.decoder, self.model.tokenizer)
            trial = self._prompt(self.model, drawn_frame(), TRIAL_QUESTIONS[0])
            self._completer.take_fast_paths(trial, loader)

    @property
    def fast_paths(self) -> list[FastPath]:
        own = self.model.fast_paths if isinstance(self.model, LocalBackbone) else self._completer.fast_paths
        return [*super().fast_paths, *own]

    @property
    def sampler_path(self) -> str:
        model = self.model
        return model.sampler_path if isinstance(model, LocalBackbone) else self._completer.sampler.name

    @property
    def precision(self) -> str:
        return self.model.precision if isinstance(self.model, LocalBackbone) else super().precision

    @cached_property
    def fingerprint(self) -> str:
        return super().fingerprint + (self.model.image_note if isinstance(self.model, LocalBackbone) else "")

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

    def _adapt(self, model: Any) -> None:
        add_lora(model)
        restore(model, read_tensors(self._folder / WEIGHTS_FILE))
        merge_lora(model)
