"""Runs the checks in order. Each model loads apart, so that one failure does not hide the next."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from vqagate import wiring
from vqagate.doctor import machine, models
from vqagate.doctor.result import Check, attempt
from vqagate.doctor.speed import check_speed
from vqagate.errors import BackboneError, SetupError
from vqagate.gate.calibrated import CalibratedPolicy
from vqagate.gate.gate import Gate
from vqagate.gate.guarded import GuardedPolicy
from vqagate.gate.methods import METHODS
from vqagate.gate.policy import Policy
from vqagate.policies import build_policy
from vqagate.records import Aligners, Backbone, FastPath, Paraphraser, Probed
from vqagate.settings import Settings

_FAST_PATH_CURE = (
    "The slower plain path runs in its place. Install the versions in constraints.txt, "
    "or accept that with VQAGATE_FAST_PATHS=false."
)


def run_checks(settings: Settings) -> Iterator[Check]:
    doctor = _Doctor(wiring.resolve(settings))
    try:
        yield from doctor.checks(profile_is_named=settings.profile is not None)
    finally:
        if isinstance(doctor.backbone, Probed):
            doctor.backbone.close()


class _Doctor:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.backbone: Backbone | None = None
        self._paraphraser: Paraphraser | None = None
        self._aligners: dict[str, Any] = {}
        self._policy: Policy = GuardedPolicy()

    def checks(self, profile_is_named: bool) -> Iterator[Check]:
        settings = self._settings
        yield (device := attempt("device", partial(machine.check_device, settings, profile_is_named)))
        can_load = device.ok or settings.profile == "cpu"
        if can_load:
            yield attempt("precision", partial(machine.check_precision, settings))
        yield attempt("store", partial(machine.check_store, settings))
        calibration_file = attempt("calibration", self._read_policy)
        loaded = []
        for check in self._model_checks() if can_load else ():
            loaded += [] if check.name.startswith("fast path") else [check.ok]
            yield check
        if not (can_load and all(loaded)):
            unchecked = "It needs every model. Cure the failures above first."
            yield (
                Check("calibration", False, unchecked)
                if calibration_file.ok and settings.calibration
                else calibration_file
            )
            yield Check("speed", False, unchecked)
            return
        gate = self._gate()
        yield (
            attempt("calibration", partial(self._check_calibration, gate))
            if calibration_file.ok
            else calibration_file
        )
        yield attempt("speed", partial(check_speed, gate, settings.deadline_seconds))

    def _read_policy(self) -> str:
        self._policy = build_policy(self._settings)
        return "None is set, so no bound on the error is stated."

    def _model_checks(self) -> Iterator[Check]:
        if self._settings.backbone_url:
            yield attempt("model server", self._check_server)
        else:
            yield attempt("model: backbone", self._check_backbone)
            yield from _fast_paths("backbone", self.backbone.fast_paths if self.backbone else ())
        for role in self._settings.aligner_models:
            yield attempt(f"model: {role}", partial(self._check_aligner, role))
            yield from _fast_paths(role, self._aligners[role].fast_paths if role in self._aligners else ())
        if any(method.perturbs for method in (METHODS[self._settings.method], *self._policy.methods)):
            yield attempt("model: paraphraser", self._check_paraphraser)
            yield from _fast_paths("paraphraser", self._paraphraser.fast_paths if self._paraphraser else ())

    def _check_server(self) -> str:
        try:
            self._settings = wiring.resolve_for_drawing(self._settings)
            self.backbone = backbone = wiring.build_backbone(self._settings)
            assert isinstance(backbone, Probed)
            backbone.require_probe()
        except BackboneError as error:
            raise SetupError(
                f"{error} Check the server, VQAGATE_BACKBONE_URL and VQAGATE_BACKBONE."
            ) from None
        return f"{self._settings.backbone} sees the image and samples. Its dialect: {backbone.dialect}."

    def _check_backbone(self) -> str:
        self.backbone = wiring.build_backbone(self._settings)
        return f"{self._settings.backbone}. {models.check_backbone(self.backbone, self._settings.sampling)}"

    def _check_aligner(self, role: str) -> str:
        self._aligners[role] = model = wiring.build_aligner(self._settings, role)
        return (
            f"{self._settings.aligner_models[role]}. {models.check_aligner(Aligners(**{role: model}), role)}"
        )

    def _check_paraphraser(self) -> str:
        self._paraphraser = wiring.build_paraphraser(self._settings)
        return f"{self._settings.paraphraser}. {models.check_paraphraser(self._paraphraser)}"

    def _gate(self) -> Gate:
        assert self.backbone is not None
        aligners = wiring.aligners_of(self._settings, self._aligners)
        return wiring.gate_of(self._settings, self._policy, self.backbone, aligners, self._paraphraser)

    def _check_calibration(self, gate: Gate) -> str:
        if not isinstance(policy := gate.policy, CalibratedPolicy):
            return self._read_policy()
        certificate = wiring.certified(gate, policy, self._settings).certificate
        if isinstance(gate.backbone, Probed) and (fault := gate.backbone.fault):
            gate.backbone.required_dialect = None  # so that the speed can still be measured
            raise SetupError(f"{fault} Restore that, or run `generate` and `calibrate` again.")
        if certificate is None:
            cure = "" if policy.renewal else " Record a run with `vqagate generate`, and calibrate on that."
            raise SetupError(f"{policy.notes[0] if policy.notes else 'It states no bound.'}{cure}")
        return " ".join([certificate.statement, *policy.notes])


def _fast_paths(role: str, paths: Sequence[FastPath]) -> Iterator[Check]:
    for path in paths:
        works = path.state != "failed"
        yield Check(
            f"fast path: {role}, {path.name}",
            works,
            path.detail if works else f"{path.detail} {_FAST_PATH_CURE}",
        )
