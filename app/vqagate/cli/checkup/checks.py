"""Runs the checks in order. Each model loads apart, so that one failure does not hide the next."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from vqagate.cli.checkup import machine, models
from vqagate.cli.checkup.result import Check, attempt
from vqagate.cli.checkup.speed import check_speed
from vqagate.config import wiring
from vqagate.config.parts import Parts
from vqagate.config.settings import Settings
from vqagate.core.backbone import FastPath
from vqagate.core.deadline import Deadline
from vqagate.core.errors import BackboneError, SetupError
from vqagate.core.evidence import PERTURBED
from vqagate.gate.gate import Gate

_FAST_PATH_CURE = (
    "The plain path runs. Install the versions in constraints.txt, or set VQAGATE_FAST_PATHS=false."
)


def run_checks(given: Settings) -> Iterator[Check]:
    settings = wiring.resolve(given)
    doctor = _Doctor(Parts(settings.without_calibration(), given_signals=()))
    if settings.signals:
        yield attempt("signals", partial(doctor.plan, settings.without_calibration()))
    calibration = attempt("calibration", partial(doctor.plan, settings)) if settings.calibration else None
    with Gate.of(doctor.parts, lambda _: None) as gate:
        checks, can_load = doctor.checks(given.profile is not None), True
        # On the worker, as in the service: a second thread's pool of CPU threads would slow both down.
        while check := gate.worker.run(partial(next, checks, None), Deadline()):
            can_load &= check.ok or not check.name.startswith("model")
            yield check
        can_load &= doctor.parts.backbone is not None
        unchecked = "It needs every model. Cure the failures above first."
        if calibration and calibration.ok:
            calibration = Check("calibration", False, unchecked)
            calibration = attempt("calibration", doctor.check_calibration) if can_load else calibration
        yield calibration or Check("calibration", True, "None is set, so no bound on the error is stated.")
        yield attempt("speed", partial(check_speed, gate)) if can_load else Check("speed", False, unchecked)


@dataclass
class _Doctor:
    parts: Parts

    def plan(self, settings: Settings) -> str:
        self.parts = Parts(settings)
        return f"The policy reads {', '.join(self.parts.policy.signals)}."

    def checks(self, profile_is_named: bool) -> Iterator[Check]:
        parts, settings = self.parts, self.parts.settings
        yield (device := attempt("device", partial(machine.check_device, settings, profile_is_named)))
        yield attempt("store", partial(machine.check_store, settings))
        if not device.ok and settings.profile != "cpu":
            return
        yield attempt("precision", partial(machine.check_precision, settings))
        if parts.settings.backbone_url:
            yield attempt("model server", self._check_server)
        else:
            yield attempt("model: backbone", self._check_backbone)
            yield from _fast_paths("backbone", parts.backbone.fast_paths if parts.backbone else ())
        for role in parts.settings.aligner_models:
            yield attempt(f"model: {role}", partial(self._check_aligner, role))
            yield from _fast_paths(role, getattr(parts.aligners.get(role), "fast_paths", ()))
        if PERTURBED in parts.needs:
            yield attempt("model: paraphraser", self._check_paraphraser)
            yield from _fast_paths("paraphraser", parts.paraphraser.fast_paths if parts.paraphraser else ())

    def _check_server(self) -> str:
        parts = self.parts
        try:
            parts.settings = wiring.resolve_for_generating(parts.settings)
            parts.load_backbone()
            parts.generator.require_probe()
        except BackboneError as error:
            raise SetupError(f"{error} Check VQAGATE_BACKBONE_URL and VQAGATE_BACKBONE.") from None
        return f"{parts.settings.backbone} sees the image and samples. Dialect: {parts.generator.dialect}."

    def _check_backbone(self) -> str:
        self.parts.load_backbone()
        settings = self.parts.settings
        return f"{settings.backbone}. {models.check_backbone(self.parts.generator, settings.sampling)}"

    def _check_aligner(self, role: str) -> str:
        found = models.check_aligner(self.parts.aligners[role], role)
        return f"{self.parts.settings.aligner_models[role]}. {found}"

    def _check_paraphraser(self) -> str:
        self.parts.paraphraser = wiring.build_paraphraser(self.parts.settings)
        return f"{self.parts.settings.paraphraser}. {models.check_paraphraser(self.parts.paraphraser)}"

    def check_calibration(self) -> str:
        self.parts.load_all()
        backbone, in_use = self.parts.generator, self.parts.calibration
        assert in_use is not None
        if fault := backbone.fault:
            backbone.required_dialect = None  # so that the speed can still be measured
            raise SetupError(f"{fault} Restore that, or run `generate` and `calibrate` again.")
        if in_use.certificate is None:
            cure = "" if in_use.renewal else " Record a run with `vqagate generate`, and calibrate on that."
            raise SetupError(f"{in_use.notes[0] if in_use.notes else 'It states no bound.'}{cure}")
        return " ".join([in_use.certificate.statement, *in_use.notes])


def _fast_paths(role: str, paths: Sequence[FastPath]) -> Iterator[Check]:
    for path in paths:
        cure = f" {_FAST_PATH_CURE}" if path.state == "failed" else ""
        yield Check(f"fast path: {role}, {path.name}", not cure, path.detail + cure)
