"""A chat model that rewords questions, for VL-Uncertainty."""

from typing import Any

from transformers import AutoModelForCausalLM, AutoTokenizer

from vqagate.backbones.completer import Completer
from vqagate.backbones.control_tokens import ControlTokenGuard
from vqagate.backbones.sampler import ModelInputs
from vqagate.records import Completion, Sampling
from vqagate.runtime.loading import Loader

_INSTRUCTION = "You reword questions. Keep the meaning and every medical term. Never answer the question."
# Without examples, a small model answers the question instead of rewording it.
_EXAMPLES = (
    ("Is there fluid around the heart?", "Can any fluid be seen around the heart?"),
    ("Which side is the drain on?", "On which side does the drain lie?"),
    ("What is the colour of stent?", "Which colour does the stent have?"),
    ("How many screws are in the plate?", "What is the number of screws in the plate?"),
)


class LocalParaphraser:
    def __init__(self, model: Any, tokenizer: Any) -> None:
        self._tokenizer = tokenizer
        self._guard = ControlTokenGuard(tokenizer)
        self._completer = Completer(model, tokenizer, cache_bytes=0)

    @classmethod
    def load(cls, name: str, loader: Loader) -> "LocalParaphraser":
        with loader.opening(name, AutoModelForCausalLM) as (model, folder):
            return cls(model, AutoTokenizer.from_pretrained(folder, local_files_only=True))

    def reword(self, question: str, sampling: Sampling) -> list[Completion]:
        return self._completer.complete(self._guard.encode(question, self._inputs), sampling)

    def _inputs(self, question: str) -> ModelInputs:
        messages = [{"role": "system", "content": _INSTRUCTION}]
        for original, reworded in _EXAMPLES:
            messages += [_request(original), {"role": "assistant", "content": reworded}]
        inputs = self._tokenizer.apply_chat_template(
            [*messages, _request(question)], add_generation_prompt=True, return_dict=True, return_tensors="pt"
        )
        return dict(inputs)


def _request(question: str) -> dict[str, str]:
    return {"role": "user", "content": f"Reword this question: {question}"}
