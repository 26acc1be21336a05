"""A vision-language model in this process."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from PIL.Image import Image
from PIL.Image import new as new_image
from torch import Tensor
from transformers import AutoModelForImageTextToText, AutoProcessor

from vqagate.core.backbone import BaseBackbone, Completion, FastPath, FrameQuestion
from vqagate.core.generation import TOKENS
from vqagate.core.log import log
from vqagate.core.sampling import Sampling
from vqagate.data.media.drawn import drawn_frame
from vqagate.language.thoughts import marked_as_a_thought
from vqagate.limits import IMAGE_TOKENS
from vqagate.models.completer import TRIAL_QUESTIONS, Completer, stop_tokens
from vqagate.models.prompt import ChatPrompt
from vqagate.models.runtime.files import fingerprint
from vqagate.models.runtime.installed_code import FROM_DISK
from vqagate.models.runtime.loading import Adapt, Loader
from vqagate.models.sampler import text_dtype

# It shows whether the limit shrinks frames, where the processor has no budget that tells.
_LARGE_FRAME = (2160, 2160)
# Runs and calibrations name these models' weights alone at the default limit.
_NAMED_WITHOUT_LIMIT = {"qwen2_vl", "qwen2_5_vl"}


class LocalBackbone(BaseBackbone):
    supplies = frozenset({TOKENS})

    def __init__(self, model: Any, folder: Path, system_prompt: str, max_image_tokens: int) -> None:
        self.folder, self.model = folder, model
        self.processor = AutoProcessor.from_pretrained(folder, **FROM_DISK)
        _one_tile_on_a_cpu(model, self.processor.image_processor)
        self.prompt = ChatPrompt(self.processor, system_prompt, max_image_tokens)
        self.image_note = self._image_note()
        self.layer_proofs: list[FastPath] = []
        self._completer = Completer(model, self.processor.tokenizer)

    @classmethod
    def load(
        cls, name: str, loader: Loader, system_prompt: str, cache_bytes: int = 0, adapt: Adapt | None = None
    ) -> "LocalBackbone":
        build = partial(cls, system_prompt=system_prompt, max_image_tokens=loader.max_image_tokens)
        backbone = loader.load(name, AutoModelForImageTextToText, build, adapt)
        with loader.explaining(name):
            prompts = (backbone.prompt.inputs(drawn_frame(), question) for question in TRIAL_QUESTIONS)
            backbone._completer.take_fast_paths(next(prompts), loader, next(prompts), cache_bytes)
        return backbone

    def trial(self) -> Tensor:
        return self._completer.trial(self.prompt.inputs(drawn_frame(), TRIAL_QUESTIONS[0]))

    @property
    def fast_paths(self) -> list[FastPath]:
        return [*self.layer_proofs, *self._completer.fast_paths]

    @property
    def sampler_path(self) -> str:
        return self._completer.sampler.name

    @property
    def precision(self) -> str:
        return str(text_dtype(self.model)).removeprefix("torch.")

    @cached_property
    def fingerprint(self) -> str:
        return fingerprint(self.folder) + self.image_note

    def answer_tokens(self, answer: str) -> list[int]:
        """What the model must write after its prompt to give this answer and stop."""
        tokenizer = self.processor.tokenizer
        lead, rest = self.prompt.around_answer
        stops = stop_tokens(self.model, tokenizer)
        ends = [token for token in tokenizer.encode(rest, add_special_tokens=False) if token in stops]
        return [*self.prompt.text_tokens(lead + answer), ends[0] if ends else min(stops)]

    def answer(self, frame: Image, question: str, sampling: Sampling) -> list[Completion]:
        inputs = self.prompt.inputs(frame, question)
        return self._marked(self._completer.complete(inputs, self._with_room(sampling)))

    def answer_together(self, asked: Sequence[FrameQuestion]) -> list[list[Completion] | None]:
        inputs = (self.prompt.inputs(each.frame, each.question) for each in asked)
        drawn = self._completer.complete_together(inputs, [self._with_room(each.sampling) for each in asked])
        return [completions and self._marked(completions) for completions in drawn]

    def _image_note(self) -> str:
        """A limit that shrinks frames changes the answers, as other weights would."""
        limit = self.prompt.image_limit
        frame = drawn_frame() if limit.has_cut else new_image("RGB", _LARGE_FRAME)
        if (count := limit.count(self.prompt.inputs(frame, "?"))) > limit.most:
            log.warning("image_tokens_over_limit", limit=limit.most, least=count)
        is_usual = self.model.config.model_type in _NAMED_WITHOUT_LIMIT and limit.most == IMAGE_TOKENS
        return f", within {limit.most} image tokens" if limit.has_cut and not is_usual else ""

    def _with_room(self, sampling: Sampling) -> Sampling:
        return sampling.with_room_to_think(self.prompt.opens_a_thought)

    def _marked(self, completions: list[Completion]) -> list[Completion]:
        if not self.prompt.opens_a_thought:
            return completions
        return [replace(it, text=marked_as_a_thought(it.text)) if it.cut_off else it for it in completions]


def _one_tile_on_a_cpu(model: Any, image_processor: Any) -> None:
    if model.config.model_type in {"idefics3", "smolvlm"} and model.device.type == "cpu":
        # One tile instead of up to 17. The tile has a resize of its own, so the first is wasted work.
        image_processor.do_image_splitting = False
        image_processor.do_resize = False
