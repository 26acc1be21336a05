"""A vision-language model in this process."""

from functools import cached_property
from pathlib import Path
from typing import Any

from PIL.Image import Image
from transformers import AutoModelForImageTextToText, AutoProcessor

from vqagate.backbones.completer import Completer
from vqagate.backbones.prompt import ChatPrompt
from vqagate.records import Completion, Sampling
from vqagate.runtime.files import fingerprint
from vqagate.runtime.loading import Loader

# About 1,280 image tokens. Left to itself, Qwen turns a 4K frame into more than 10,000.
_QWEN_PIXELS = {"shortest_edge": 56 * 56, "longest_edge": 1280 * 28 * 28}


class LocalBackbone:
    def __init__(
        self, model: Any, processor: Any, folder: Path, system_prompt: str, cache_bytes: int
    ) -> None:
        self._folder = folder
        self.model = model
        self.processor = processor
        self.prompt = ChatPrompt(processor, system_prompt)
        self._completer = Completer(model, processor.tokenizer, cache_bytes)

    @classmethod
    def load(cls, name: str, loader: Loader, system_prompt: str, cache_bytes: int = 0) -> "LocalBackbone":
        with loader.opening(name, AutoModelForImageTextToText) as (model, folder):
            processor = AutoProcessor.from_pretrained(folder, local_files_only=True)
            _limit_image_cost(model, processor.image_processor)
            return cls(model, processor, folder, system_prompt, cache_bytes)

    @property
    def sampler_path(self) -> str:
        return self._completer.sampler.name

    @property
    def precision(self) -> str:
        return str(self.model.dtype).removeprefix("torch.")

    @cached_property
    def fingerprint(self) -> str:
        return fingerprint(self._folder)

    def answer(self, frame: Image, question: str, sampling: Sampling) -> list[Completion]:
        return self._completer.complete(self.prompt.inputs(frame, question), sampling)


def _limit_image_cost(model: Any, image_processor: Any) -> None:
    if model.config.model_type in {"idefics3", "smolvlm"} and model.device.type == "cpu":
        # One tile instead of up to 17. The tile has a resize of its own, so the first is wasted work.
        image_processor.do_image_splitting = False
        image_processor.do_resize = False
    if model.config.model_type in {"qwen2_vl", "qwen2_5_vl"}:
        for edge, pixels in _QWEN_PIXELS.items():
            image_processor.size[edge] = min(image_processor.size[edge], pixels)
