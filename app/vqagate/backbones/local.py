"""A vision-language model in this process."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from PIL.Image import Image
from transformers import AutoModelForImageTextToText, AutoProcessor

from vqagate.backbones.completer import Completer, stop_tokens
from vqagate.backbones.prompt import ChatPrompt
from vqagate.records import Asked, Completion, Sampling, Unfamiliar
from vqagate.runtime.files import fingerprint
from vqagate.runtime.loading import Adapt, Loader

# About 1,280 image tokens. Left to itself, Qwen turns a 4K frame into more than 10,000.
_QWEN_PIXELS = {"shortest_edge": 56 * 56, "longest_edge": 1280 * 28 * 28}


class LocalBackbone:
    seen_cases: frozenset[str] = frozenset()

    def __init__(
        self,
        model: Any,
        processor: Any,
        folder: Path,
        system_prompt: str,
        cache_bytes: int,
        cuda_graphs: bool = False,
    ) -> None:
        self.folder = folder
        self.model = model
        self.processor = processor
        self.prompt = ChatPrompt(processor, system_prompt)
        self._completer = Completer(model, processor.tokenizer, cache_bytes, cuda_graphs)

    @classmethod
    def load(
        cls, name: str, loader: Loader, system_prompt: str, cache_bytes: int = 0, adapt: Adapt | None = None
    ) -> "LocalBackbone":
        with loader.opening(name, AutoModelForImageTextToText, adapt) as (model, folder):
            processor = AutoProcessor.from_pretrained(folder, local_files_only=True)
            _limit_image_cost(model, processor.image_processor)
            return cls(model, processor, folder, system_prompt, cache_bytes, loader.cuda_graphs)

    @property
    def sampler_path(self) -> str:
        return self._completer.sampler.name

    @property
    def precision(self) -> str:
        return str(self.model.dtype).removeprefix("torch.")

    @cached_property
    def fingerprint(self) -> str:
        return fingerprint(self.folder)

    def unfamiliar(self, frame: Image, question: str) -> tuple[Unfamiliar, ...]:
        """A general model's training data is not known, so nothing can be called unlike it."""
        return ()

    def answer_tokens(self, answer: str) -> list[int]:
        """What the model must write after its prompt to give this answer and stop."""
        tokenizer = self.processor.tokenizer
        lead, rest = self.prompt.around_answer
        stops = stop_tokens(self.model, tokenizer)
        ends = [token for token in tokenizer.encode(rest, add_special_tokens=False) if token in stops]
        return [*self.prompt.text_tokens(lead + answer), ends[0] if ends else min(stops)]

    def answer(self, frame: Image, question: str, sampling: Sampling) -> list[Completion]:
        return self._completer.complete(self.prompt.inputs(frame, question), sampling)

    def answer_together(self, asked: Sequence[Asked]) -> list[list[Completion] | None]:
        inputs = (self.prompt.inputs(each.frame, each.question) for each in asked)
        return self._completer.complete_together(inputs, [each.sampling for each in asked])


def _limit_image_cost(model: Any, image_processor: Any) -> None:
    if model.config.model_type in {"idefics3", "smolvlm"} and model.device.type == "cpu":
        # One tile instead of up to 17. The tile has a resize of its own, so the first is wasted work.
        image_processor.do_image_splitting = False
        image_processor.do_resize = False
    if model.config.model_type in {"qwen2_vl", "qwen2_5_vl"}:
        for edge, pixels in _QWEN_PIXELS.items():
            image_processor.size[edge] = min(image_processor.size[edge], pixels)
