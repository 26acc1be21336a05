"""Keeps a model's control tokens, typed in a question, as ordinary text."""

from collections.abc import Callable
from typing import Any

from vqagate.core.errors import ModelError
from vqagate.models.sampler import ModelInputs

_FILLER = "<|vqagate_filler|>"


class ControlTokenGuard:
    """transformers' own `sanitize_control_tokens` fails with SmolVLM's processor, so this does the job."""

    def __init__(self, tokenizer: Any) -> None:
        self._tokenizer = tokenizer
        tokenizer.add_tokens([_FILLER], special_tokens=True)
        self._filler = tokenizer.convert_tokens_to_ids(_FILLER)
        # Not every control token is marked special: Qwen's <tool_call> is not.
        self._control = {
            number: token.content
            for number, token in tokenizer.added_tokens_decoder.items()
            if token.special or token.content.startswith(("<", "["))
        }

    def encode(self, text: str, build: Callable[[str], ModelInputs]) -> ModelInputs:
        """`build(text)`, where `build` puts the text into a chat template and tokenizes it."""
        spelled = self.spelled(text)
        if spelled == self._tokens(text):
            return build(text)
        # Fillers hold the text's place, so that the processor gives every per-token input the right length.
        inputs = build(_FILLER * len(spelled))
        ids = inputs["input_ids"]
        places = ids == self._filler
        if int(places.sum()) != len(spelled):
            raise ModelError("The model's chat template did not keep the question whole.")
        ids[places] = ids.new_tensor(spelled)
        return inputs

    def spelled(self, text: str) -> list[int]:
        """The text's tokens, with each control token spelled out."""
        return [part for token in self._tokens(text) for part in self._spell(token, text)]

    def _spell(self, token: int, text: str) -> list[int]:
        # The unknown token also stands for any character that the tokenizer lacks.
        is_unknown = token == self._tokenizer.unk_token_id and self._tokenizer.unk_token not in text
        if token not in self._control or is_unknown:
            return [token]
        return [part for character in self._control[token] for part in self._tokens(character)]

    def _tokens(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text, add_special_tokens=False))
