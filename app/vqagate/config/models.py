"""The models of one gate."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from vqagate.config import wiring
from vqagate.config.description import describe_backbone
from vqagate.config.questions import Questions
from vqagate.config.settings import Settings
from vqagate.config.specialist import Specialist
from vqagate.core.aligners import Aligners
from vqagate.core.backbone import BaseBackbone, FastPath, Paraphraser
from vqagate.core.configuration import Configuration
from vqagate.core.decision import Answerer
from vqagate.core.evidence import PERTURBED


@dataclass(frozen=True)
class Models:
    settings: Settings  # resolved: they name the profile and every model
    backbone: BaseBackbone
    aligners: Aligners
    paraphraser: Paraphraser | None = None
    answerer: Answerer = "backbone"  # the part that this backbone plays in its gate
    specialist: Specialist | None = None  # the one beside it

    def able_to_generate(self, needs: Collection[str]) -> Self:
        """With the paraphraser, if those needs take it."""
        if PERTURBED not in needs or self.paraphraser:
            return self
        return replace(self, paraphraser=wiring.build_paraphraser(self.settings))

    @cached_property
    def questions(self) -> Questions:
        names = None if self.specialist else self.settings.names  # they are for the specialist's things
        return Questions(self.backbone, self.settings.withhold, names)

    @property
    def seen_cases(self) -> frozenset[str]:
        """Those that a model which answers or checks was trained on, casefolded."""
        return self.backbone.seen_cases | (self.specialist.backbone.seen_cases if self.specialist else set())

    @property
    def description(self) -> Configuration:
        return describe_backbone(self.backbone) | (self.specialist.description if self.specialist else {})

    @property
    def fast_paths(self) -> list[tuple[str, FastPath]]:
        """Each with the role of its model."""
        models = {self.answerer: self.backbone, **self.aligners, "paraphraser": self.paraphraser}
        return [(role, path) for role, model in models.items() for path in getattr(model, "fast_paths", ())]
