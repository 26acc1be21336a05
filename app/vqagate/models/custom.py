"""A user's own model as a backbone."""

from collections.abc import Sequence

from PIL.Image import Image

from vqagate.core.backbone import Backbone, BaseBackbone, Completion, Sampling
from vqagate.core.errors import ModelError, SetupError
from vqagate.core.language.thoughts import bounded

_SUPPLY = "supply_"


class CustomBackbone(BaseBackbone):
    def __init__(self, model: Backbone) -> None:
        if not isinstance(getattr(model, "name", None), str) or not callable(
            getattr(model, "generate", None)
        ):
            raise SetupError(
                "A backbone needs a `name`, and a method `generate(image, question, temperatures)`."
            )
        self._model = model
        self.supplies = frozenset(
            name.removeprefix(_SUPPLY) for name in dir(model) if name.startswith(_SUPPLY)
        )

    @property
    def fingerprint(self) -> str:
        return f"custom {self._model.name} {getattr(self._model, 'version', '')}".strip()

    def answer(self, frame: Image, question: str, sampling: Sampling) -> list[Completion]:
        texts = self._model.generate(frame.copy(), question, list(sampling.temperatures))
        is_a_list = isinstance(texts, Sequence) and not isinstance(texts, str)
        if (
            not is_a_list
            or len(texts) > len(sampling.temperatures)
            or not all(isinstance(each, str) for each in texts)
        ):
            raise ModelError(
                f"{self._model.name}.generate must return a list with one text for each temperature."
            )
        return [bounded(text.encode(errors="replace").decode()) for text in texts]

    def supply(self, need: str, frame: Image, question: str, answer: str) -> object:
        return getattr(self._model, _SUPPLY + need)(frame, question, answer)
