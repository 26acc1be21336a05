"""A frame and a question as a chat model's inputs."""

import json
import re
from datetime import datetime
from functools import cached_property, partial
from typing import Any

from jinja2 import TemplateError
from PIL.Image import Image

from vqagate.language.thoughts import ends_inside_a_thought
from vqagate.limits import IMAGE_TOKENS
from vqagate.models.control_tokens import ControlTokenGuard
from vqagate.models.image_tokens import ImageTokenLimit
from vqagate.models.sampler import ModelInputs

_TODAY = re.compile(r"""strftime_now\(\s*(["'])(.*?)\1\s*\)""")
_FIXED_DATE = datetime(2024, 7, 26)  # the one that Llama's template falls back on


def steady_template(template: str | dict[str, str] | None) -> str | None:
    """Without today's date, because a calibration holds for one prompt, and with thinking turned off.

    The text is changed, since transformers lets no function into a template as a variable.
    """
    if (text := template.get("default") if isinstance(template, dict) else template) is None:
        return None
    dated = _TODAY.sub(lambda call: json.dumps(_FIXED_DATE.strftime(call[2]), ensure_ascii=False), text)
    return "{% set enable_thinking = false %}" + dated if "enable_thinking" in dated else dated


AS_A_PROMPT = {"add_generation_prompt": True, "tokenize": True, "return_dict": True, "return_tensors": "pt"}


class ChatPrompt:
    def __init__(self, processor: Any, system_prompt: str, max_image_tokens: int = IMAGE_TOKENS) -> None:
        self._processor, self.image_limit = processor, ImageTokenLimit(processor, max_image_tokens)
        processor.chat_template = steady_template(processor.chat_template)
        self._guard = ControlTokenGuard(processor.tokenizer)
        self._system_prompt = system_prompt
        self._has_system_turn = bool(system_prompt) and self._template_takes_system_turn()

    def inputs(self, frame: Image, question: str) -> ModelInputs:
        return self.image_limit.inputs(
            frame, lambda fitted: self._guard.encode(question, partial(self._process, fitted))
        )

    def text_tokens(self, text: str) -> list[int]:
        return self._guard.spelled(text)

    @cached_property
    def around_answer(self) -> tuple[str, str]:
        """What the chat template writes between the prompt and an answer, and after the answer."""
        asked = self._messages({"type": "image"}, "?", self._has_system_turn)
        prompt = self._processor.apply_chat_template(asked, add_generation_prompt=True)
        whole = self._processor.apply_chat_template([*asked, {"role": "assistant", "content": [_text("\0")]}])
        before, _, after = whole.partition("\0")
        return before.removeprefix(prompt) if before.startswith(prompt) else "", after

    @cached_property
    def opens_a_thought(self) -> bool:
        asked = self._messages({"type": "image"}, "?", self._has_system_turn)
        return ends_inside_a_thought(self._processor.apply_chat_template(asked, add_generation_prompt=True))

    def _process(self, frame: Image, question: str) -> ModelInputs:
        # The frame is always a decoded image: transformers would open a string as a path or a URL.
        messages = self._messages({"type": "image", "image": frame}, question, self._has_system_turn)
        return dict(self._processor.apply_chat_template(messages, **AS_A_PROMPT))

    def _messages(self, image: dict[str, Any], question: str, system_turn: bool) -> list[dict[str, Any]]:
        """The image comes before the question, so that questions on one frame share a prefix."""
        if system_turn:
            return [
                {"role": "system", "content": [_text(self._system_prompt)]},
                {"role": "user", "content": [image, _text(question)]},
            ]
        text = f"{self._system_prompt}\n\n{question}" if self._system_prompt else question
        return [{"role": "user", "content": [image, _text(text)]}]

    def _template_takes_system_turn(self) -> bool:
        """Llama-3.2-Vision's template refuses one beside an image, and some templates drop it."""
        messages = self._messages({"type": "image"}, "?", system_turn=True)
        try:
            rendered = self._processor.apply_chat_template(messages, add_generation_prompt=True)
        except TemplateError:
            return False
        return self._system_prompt.strip() in rendered


def _text(text: str) -> dict[str, str]:
    return {"type": "text", "text": text}
