"""From settings to the models and the policy of a gate. That happens once, and nothing changes them later."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from vqagate.config import wiring
from vqagate.config.calibration import CalibrationInUse
from vqagate.config.description import (
    describe_gate,
    describe_scoring,
    describe_settings,
    require_same,
)
from vqagate.config.models import Models
from vqagate.config.policies import Policies
from vqagate.config.settings import Settings
from vqagate.config.specialist import Specialist
from vqagate.core.backbone import BaseBackbone
from vqagate.core.configuration import Configuration
from vqagate.core.decision import Answerer
from vqagate.core.evidence import PERTURBED
from vqagate.core.log import log
from vqagate.core.policy import SPECIALIST, Policy

# A calibration excludes the others, so they change with it.
POLICY_SETTINGS = ("calibration", "policy", "threshold", "risk_threshold", "early_stopping")


@dataclass(frozen=True)
class Setup:
    models: Models
    policies: Policies
    policy: Policy  # for a question about a frame
    gpu_note: str | None = None  # why a GPU that is there was passed over

    @classmethod
    def load(
        cls,
        settings: Settings,
        signals: Iterable[object] | None = None,
        backbone: BaseBackbone | None = None,
        resident: Collection[str] = (),
        answerer: Answerer = "backbone",
        specialist: Specialist | None = None,
    ) -> Self:
        """`signals` and `backbone` take the place of those that the settings name.

        Only the aligners that the policy needs are loaded, and those whose roles are `resident`.
        """
        # All that can be refused is refused before the first model loads.
        policies = Policies.of(settings, signals)
        gpu_note = None if settings.profile else wiring.gpu_note()
        settings = wiring.resolve(settings) if backbone else wiring.resolve_for_generating(settings)
        if policies.calibration:
            require_same(policies.calibration.file, describe_settings(settings, perturbs=True))
        backbone = backbone or wiring.build_backbone(settings)
        with backbone.closed_on_failure():
            models = Models(settings, backbone, wiring.lazy_aligners(settings), None, answerer, specialist)
            models.aligners.load(resident)
            setup = cls.of(models, policies, gpu_note)
        for model, path in setup.models.fast_paths:
            if path.state == "failed":
                log.warning("fast_path_failed", model=model, path=path.name, cause=path.detail)
        return setup

    @classmethod
    def of(cls, models: Models, policies: Policies, gpu_note: str | None = None) -> Self:
        """It loads what the policy still needs, and raises if its calibration belongs to other models."""
        policy = policies.for_frames(models)
        models = models.able_to_generate(policy.needs)
        models.aligners.load(policy.needs)
        setup = cls(models, policies, policy, gpu_note)
        if calibration := setup.calibration:
            _bind(calibration, models, policy)
        return setup

    def renewed(self, settings: Settings) -> Self:
        """The same models under the policy of these settings."""
        settings = self.settings.model_copy(
            update={name: getattr(settings, name) for name in POLICY_SETTINGS}
        )
        setup = self.of(replace(self.models, settings=settings), Policies.of(settings), self.gpu_note)
        setup.describe(setup.policy)  # it reads the weights, which no request should wait for
        return setup

    @property
    def settings(self) -> Settings:
        return self.models.settings

    @property
    def backbone(self) -> BaseBackbone:
        return self.models.backbone

    @cached_property
    def calibration(self) -> CalibrationInUse | None:
        return self.policies.calibration_for(self.models)

    @property
    def configuration(self) -> Configuration:
        """Of decisions on a frame. A model server's dialect may change while the gate runs."""
        described = describe_settings(self.settings, PERTURBED in self.policy.needs)
        described |= self.settings.model_dump(include={"seed", "early_stopping"})
        return described | self.models.description | self.describe(self.policy)

    def describe(self, policy: Policy) -> Configuration:
        """How answers are judged under that policy. That is all that is known of those made elsewhere."""
        return self._gate_description | self.policies.describe(policy)

    @cached_property
    def _gate_description(self) -> Configuration:
        return describe_gate(self.settings, self.models.aligners, self.policies.plug_in_versions)


def _bind(calibration: CalibrationInUse, models: Models, policy: Policy) -> None:
    current = describe_settings(models.settings, perturbs=True) | {SPECIALIST: None} | models.description
    # A model server may be down now, so each of its probes compares the dialect instead.
    current.pop("dialect", None)
    require_same(calibration.file, current | describe_scoring(models.settings, models.aligners, policy.needs))
    models.backbone.required_dialect = (calibration.file.configuration or {}).get("dialect")
    for note in calibration.notes:
        log.warning("calibration_note", note=note)
