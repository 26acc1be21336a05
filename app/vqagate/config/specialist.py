"""A specialist is a fine-tuned backbone that works beside a general one (docs/guides/specialist.md)."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from PIL.Image import Image

from vqagate.config import wiring
from vqagate.config.calibration import read_certified
from vqagate.config.questions import Questions
from vqagate.config.settings import Settings
from vqagate.core.backbone import BaseBackbone
from vqagate.core.configuration import Configuration
from vqagate.core.deadline import Deadline
from vqagate.core.decision import Answerer
from vqagate.core.generation import Sighting
from vqagate.core.policy import SPECIALIST
from vqagate.core.view import ViewCheck
from vqagate.data.media.picture import examine, reduced

_OF_THE_GENERAL_MODEL = {"backbone_url", "backbone_api_key", "system_prompt", "thinking_tokens", "specialist"}


def settings_by_answerer(settings: Settings) -> dict[Answerer, Settings]:
    """The specialist's are those that it would have alone. A calibration goes to the model of its run."""
    if settings.specialist is None:
        return {"backbone": settings}
    kept = {it: getattr(settings, it) for it in settings.model_fields_set - _OF_THE_GENERAL_MODEL}
    kept["backbone"] = settings.specialist
    own = Settings.model_construct(**kept)
    wiring.require_specialist(own)
    if settings.calibration:
        if read_certified(settings.calibration, settings.models_dir)[0].answerer == "backbone":
            own = own.without_calibration()
        else:
            settings = settings.without_calibration()
    return {"specialist": own, "backbone": settings}


def _at_once(job: Callable[[], Sighting], deadline: Deadline) -> Sighting:
    return job()


@dataclass(frozen=True)
class Specialist:
    """As the general model's path sees it."""

    backbone: BaseBackbone
    questions: Questions
    view_check: ViewCheck
    on_its_thread: Callable[[Callable[[], Sighting], Deadline], Sighting] = _at_once

    @property
    def description(self) -> Configuration:
        """It decides which questions the general model gets, and which of its answers pass."""
        described = f"{self.backbone.fingerprint} with the {self.view_check} view check"
        if names := self.questions.names:
            digest = hashlib.sha256(json.dumps(names, sort_keys=True).encode()).hexdigest()[:16]
            described += f" and the names {digest}"
        return {SPECIALIST: described}

    def takes(self, question: str) -> bool:
        """The reverse of a taught question is its own too, or rewording would get round an abstention."""
        found = self.questions.understand(question)
        return found is not None and bool(found.questions or found.is_opposite)

    def look(self, frame: Image, deadline: Deadline) -> Sighting:
        if fault := examine(reduced(frame), expects_tissue=self.view_check == "endoscope").fault:
            return Sighting(no_view=fault)
        return self.on_its_thread(partial(self._detect, frame), deadline)

    def _detect(self, frame: Image) -> Sighting:
        unfamiliar = self.backbone.unfamiliar(frame, self.backbone.trial_question or "") or ()
        return Sighting(
            things=self.backbone.detect(frame),
            is_familiar="frame" not in unfamiliar,
            names=dict(self.questions.names),
        )
