"""Runs the checks in order. Each model loads apart, so that one failure does not hide the next."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial

from vqagate.cli.checkup import machine, models
from vqagate.cli.checkup.result import Check, attempt
from vqagate.cli.checkup.speed import check_speed
from vqagate.config import wiring
from vqagate.config.models import Models
from vqagate.config.policies import Policies
from vqagate.config.settings import Settings
from vqagate.config.setup import Setup
from vqagate.config.specialist import Specialist, settings_by_answerer
from vqagate.core.aligners import Aligners
from vqagate.core.backbone import BaseBackbone, FastPath, Paraphraser
from vqagate.core.errors import BackboneError, SetupError
from vqagate.core.evidence import PERTURBED
from vqagate.models.remote import RemoteBackbone

_UNCHECKED = "It needs every model. Cure the failures above first."
_WITHOUT_ODDS = "It lacks true odds, so the samples alone may have to judge a closed answer"
_FAST_PATH_CURE = (
    "The plain path runs. Install the versions in constraints.txt, or set VQAGATE_FAST_PATHS=false."
)


def run_checks(given: Settings) -> Iterator[Check]:
    settings = wiring.resolve(given)
    with ExitStack() as at_exit:
        plain = Policies.of(settings.without_calibration(), given=())
        doctor = _Doctor(settings, plain, wiring.lazy_aligners(settings), at_exit)
        if settings.signals:
            yield attempt("signals", doctor.check_signals)
        yield (
            device := attempt("device", partial(machine.check_device, settings, given.profile is not None))
        )
        yield attempt("store", partial(machine.check_store, settings))
        if device.ok or settings.profile == "cpu":
            yield attempt("precision", partial(machine.check_precision, settings))
            for check in doctor.check_models():
                doctor.has_bad_model |= check.name.startswith("model") and not check.ok
                yield check
        yield attempt("calibration", doctor.check_calibration)
        yield attempt("speed", lambda: check_speed(Setup.of(doctor.models(), doctor.policies)))


@dataclass
class _Doctor:
    """It keeps what each check has loaded, for the later ones."""

    settings: Settings
    policies: Policies  # with the signals and the calibration, as far as those have passed
    aligners: Aligners
    at_exit: ExitStack
    backbone: BaseBackbone | None = None
    paraphraser: Paraphraser | None = None
    specialist: Models | None = None
    has_bad_model: bool = False

    def models(self) -> Models:
        if self.backbone is None or self.has_bad_model:
            raise SetupError(_UNCHECKED)
        own = self.specialist
        beside = Specialist(own.backbone, own.questions, self.settings.view_check) if own else None
        return Models(self.settings, self.backbone, self.aligners, self.paraphraser, specialist=beside)

    def check_signals(self) -> str:
        self.policies = Policies.of(self.settings.without_calibration())
        return f"The policy reads {', '.join(self.policies.configured.scores)}."

    def check_models(self) -> Iterator[Check]:
        if self.settings.backbone_url:
            yield attempt("model server", self._check_server)
            if isinstance(self.backbone, RemoteBackbone) and (cause := self.backbone.too_slow):
                yield Check("deadline", False, cause)
        else:
            yield attempt("model: backbone", self._check_backbone)
            yield from _fast_paths("backbone", self.backbone.fast_paths if self.backbone else ())
        if self.settings.specialist:
            yield attempt("model: specialist", self._check_specialist)
            yield from _fast_paths(
                "specialist", self.specialist.backbone.fast_paths if self.specialist else ()
            )
        for role in self.settings.aligner_models:
            yield attempt(f"model: {role}", partial(self._check_aligner, role))
            yield from _fast_paths(role, getattr(self.aligners.get(role), "fast_paths", ()))
        if PERTURBED in self.policies.configured.needs:
            yield attempt("model: paraphraser", self._check_paraphraser)
            yield from _fast_paths("paraphraser", self.paraphraser.fast_paths if self.paraphraser else ())

    def check_calibration(self) -> str:
        if self.settings.calibration is None:
            return "None is set, so no bound on the error is stated."
        policies, general = Policies.of(self.settings), self.models()
        is_for_the_specialist = policies.calibration and policies.calibration.file.answerer == "specialist"
        setup = Setup.of(self.specialist if self.specialist and is_for_the_specialist else general, policies)
        in_use, backbone = setup.calibration, setup.backbone
        assert in_use is not None
        if fault := backbone.fault:
            backbone.required_dialect = None  # so that the speed can still be measured
            raise SetupError(f"{fault} Restore that, or run `generate` and `calibrate` again.")
        if backbone is self.backbone:
            self.policies = policies
        if in_use.certificate is None:
            cause = in_use.notes[0] if in_use.notes else "It states no bound."
            cure = (
                "" if in_use.void_because else " Record a run with `vqagate generate`, and calibrate on that."
            )
            raise SetupError(cause + cure)
        return " ".join([in_use.certificate.statement, *in_use.notes])

    def _load_backbone(self) -> BaseBackbone:
        self.settings = wiring.resolve_for_generating(self.settings)
        self.backbone = wiring.build_backbone(self.settings)
        self.at_exit.callback(self.backbone.close)
        self.policies.require_supplied_by(self.backbone)
        return self.backbone

    def _check_server(self) -> str:
        try:
            backbone = self._load_backbone()
            backbone.require_probe()
        except BackboneError as error:
            raise SetupError(f"{error} Check VQAGATE_BACKBONE_URL and VQAGATE_BACKBONE.") from None
        odds = "Its odds are checked" if backbone.gives_odds else _WITHOUT_ODDS
        return f"{self.settings.backbone} sees the image and samples. {odds}. Dialect: {backbone.dialect}."

    def _check_backbone(self) -> str:
        found = models.check_backbone(self._load_backbone(), self.settings.sampling)
        return f"{self.settings.backbone}. {found}"

    def _check_specialist(self) -> str:
        own = wiring.resolve(settings_by_answerer(self.settings.without_calibration())["specialist"])
        self.policies.require_supplied_by(backbone := wiring.build_backbone(own))
        self.specialist = Models(own, backbone, self.aligners, answerer="specialist")
        detects = ", ".join(backbone.detects) or "nothing, so it checks only that a frame has a view"
        return f"{own.backbone}. {models.check_backbone(backbone, own.sampling)} It detects {detects}."

    def _check_aligner(self, role: str) -> str:
        return f"{self.settings.aligner_models[role]}. {models.check_aligner(self.aligners[role], role)}"

    def _check_paraphraser(self) -> str:
        self.paraphraser = wiring.build_paraphraser(self.settings)
        return f"{self.settings.paraphraser}. {models.check_paraphraser(self.paraphraser)}"


def _fast_paths(role: str, paths: Sequence[FastPath]) -> Iterator[Check]:
    for path in paths:
        cure = f" {_FAST_PATH_CURE}" if path.state == "failed" else ""
        yield Check(f"fast path: {role}, {path.name}", not cure, path.detail + cure)
