"""The peer: transformers' own `generate`, with the gate's model, precision, prompt and sampling."""

import torch
from PIL.Image import Image
from transformers import GenerationConfig

from vqagate.config.settings import Settings
from vqagate.models.completer import stop_tokens
from vqagate.models.local import LocalBackbone
from vqagate.models.runtime.files import ModelFiles
from vqagate.models.runtime.gpu import device_for
from vqagate.models.runtime.loading import Loader
from vqagate.models.sampler.tokens import on_device


class Generate:
    def __init__(self, settings: Settings, packs: bool) -> None:
        """With `packs`, it also has the gate's faster linear layers."""
        loader = Loader(ModelFiles(settings.models_dir), device_for(settings.profile), settings.dtype, packs)
        self.backbone = LocalBackbone.load(settings.backbone, loader, settings.system_prompt)
        self._settings, self._model, self._tokenizer = (
            settings,
            self.backbone.model,
            self.backbone.processor.tokenizer,
        )
        stops = sorted(stop_tokens(self._model, self._tokenizer))
        self._model.generation_config = GenerationConfig(eos_token_id=stops, pad_token_id=stops[0])

    @torch.inference_mode()
    def __call__(self, frame: Image, question: str, temperature: float, count: int = 1) -> list[str]:
        inputs = on_device(
            self.backbone.prompt.inputs(frame, question), self._model.device, self._model.dtype
        )
        tokens = self._model.generate(
            **inputs,
            **self._settings.model_dump(include={"top_k", "top_p", "max_new_tokens"}),
            do_sample=True,
            temperature=temperature,
            num_return_sequences=count,
        )
        return self._tokenizer.batch_decode(
            tokens[:, inputs["input_ids"].shape[1] :], skip_special_tokens=True
        )
