"""A chat model that rewords questions, for VL-Uncertainty."""

from pathlib import Path
from typing import Any

from torch import Tensor
from transformers import AutoModelForCausalLM, AutoTokenizer

from vqagate.core.backbone import Completion, FastPath
from vqagate.core.sampling import Sampling
from vqagate.models.completer import TRIAL_QUESTIONS, Completer
from vqagate.models.control_tokens import ControlTokenGuard
from vqagate.models.prompt import AS_A_PROMPT, steady_template
from vqagate.models.runtime.installed_code import FROM_DISK
from vqagate.models.runtime.loading import Loader
from vqagate.models.sampler import ModelInputs

_INSTRUCTION = "You reword questions. Keep the meaning and every medical term. Never answer the question."
# Without examples, a small model answers the question instead of rewording it.
_EXAMPLES = (
    ("Is there fluid around the heart?", "Can any fluid be seen around the heart?"),
    ("Which side is the drain on?", "On which side does the drain lie?"),
    ("What is the colour of stent?", "Which colour does the stent have?"),
    ("How many screws are in the plate?", "What is the number of screws in the plate?"),
)


class LocalParaphraser:
    def __init__(self, model: Any, folder: Path) -> None:
        self.model, self._tokenizer = model, AutoTokenizer.from_pretrained(folder, **FROM_DISK)
        self._tokenizer.chat_template = steady_template(self._tokenizer.chat_template)
        self.layer_proofs: list[FastPath] = []
        self._guard = ControlTokenGuard(self._tokenizer)
        self._completer = Completer(model, self._tokenizer)

    @classmethod
    def load(cls, name: str, loader: Loader) -> "LocalParaphraser":
        paraphraser = loader.load(name, AutoModelForCausalLM, cls)
        with loader.explaining(name):
            paraphraser._completer.take_fast_paths(paraphraser._inputs(TRIAL_QUESTIONS[0]), loader)
        return paraphraser

    def trial(self) -> Tensor:
        return self._completer.trial(self._inputs(TRIAL_QUESTIONS[0]))

    @property
    def fast_paths(self) -> list[FastPath]:
        return [*self.layer_proofs, *self._completer.fast_paths]

    def reword(self, question: str, sampling: Sampling) -> list[Completion]:
        return self._completer.complete(self._guard.encode(question, self._inputs), sampling)

    def _inputs(self, question: str) -> ModelInputs:
        messages = [{"role": "system", "content": _INSTRUCTION}]
        for original, reworded in _EXAMPLES:
            messages += [_request(original), {"role": "assistant", "content": reworded}]
        inputs = self._tokenizer.apply_chat_template([*messages, _request(question)], **AS_A_PROMPT)
        return dict(inputs)


def _request(question: str) -> dict[str, str]:
    return {"role": "user", "content": f"Reword this question: {question}"}
