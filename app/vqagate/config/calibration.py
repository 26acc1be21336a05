"""The calibration that the settings name, and whether its bound holds for this gate."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

from vqagate.core.decision import Certificate
from vqagate.core.errors import SetupError
from vqagate.data.calibration_file import FORMAT_VERSION, Calibration, read_calibration
from vqagate.data.fields import reading
from vqagate.language.rules import RULES

_MEANWHILE = "The gate serves only what both its thresholds and the default policy allow."
_OTHER_RULES = (
    "with other rules or signals for reading answers, or another VQAGATE_MIN_ODDS, VQAGATE_WITHHOLD or "
    "weighting of QA-SNNE"
)
_OTHER_TEST = "by an earlier release, whose test could pass a false bound"


def lacks_probe(check: str) -> str:
    return (
        f"No bound is stated while the gate runs the {check} check, because the calibration's run was "
        f"recorded without it. {_MEANWHILE} Record the run again, or turn the check off with "
        f"VQAGATE_{check.upper()}_PROBE=false."
    )


@dataclass(frozen=True)
class CalibrationInUse:
    file: Calibration
    renewal: str | None = None  # the command that makes it again, if it is outdated
    void_because: str | None = None  # why its bound does not hold for this gate
    covers: str = ""  # a further sentence, where the gate has two models

    @classmethod
    def of(cls, file: Calibration, path: Path, rules: str, plug_in_versions: Mapping[str, str]) -> Self:
        if file.version < FORMAT_VERSION:
            made = _OTHER_TEST
        elif file.scored_with.get(RULES, rules) != rules or file.signals != plug_in_versions:
            made = _OTHER_RULES
        else:
            return cls(file)
        renewal = file.renewal_command(path, plug_in_versions)
        cause = f"No bound is stated, because this calibration was made {made}."
        cure = f"Under this gate's settings, renew it from its stored run with: {renewal}"
        return cls(file, renewal, f"{cause} {_MEANWHILE} {cure}")

    def beside_the_probe(self, check: str) -> Self:
        """For a gate that withholds answers which the run's rows were never checked for."""
        if self.file.configuration is None:
            return self  # it states no bound in any case
        return replace(self, void_because=" ".join(filter(None, [lacks_probe(check), self.void_because])))

    @property
    def notes(self) -> list[str]:
        """What limits the certificate."""
        return [*filter(None, [self.void_because]), *self.file.notes]

    @property
    def certificate(self) -> Certificate | None:
        return self.stating(self.file.statement)

    def stating(self, statement: str) -> Certificate | None:
        """None where no bound may be stated."""
        if self.file.configuration is None or self.void_because:
            return None
        return self.file.certificate.model_copy(update={"statement": f"{statement} {self.covers}".strip()})

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.file.model_dump_json().encode()).hexdigest()[:16]


def read_certified(name: Path, models_dir: Path) -> tuple[Calibration, Path]:
    with reading(name):
        # In a container, a bare name means a file beside the models.
        path = models_dir / name if (models_dir / name).is_file() and not name.exists() else name
    calibration = read_calibration(path)
    if not calibration.certified or not calibration.thresholds:
        raise SetupError(f"{path} certifies nothing. Run `vqagate calibrate` again, and see what it advises.")
    return calibration, path.absolute()
