"""Takes up renewed keys and a renewed calibration while the service runs."""

import os
from collections.abc import Callable
from pathlib import Path

from vqagate.calibration.drift import Drift
from vqagate.config.loading import CONFIG_VARIABLE
from vqagate.config.policies import Policies
from vqagate.config.settings import Settings
from vqagate.config.setup import POLICY_SETTINGS
from vqagate.core.errors import DeadlineError, SetupError, StoreError, VqagateError
from vqagate.core.log import log
from vqagate.server.service import Service

_KEYS = {"api_keys", "reviewer_keys"}


class Renewal:
    """It acts when a file has changed and then rested for a second, so that it reads none half written."""

    def __init__(self, read: Callable[[], Settings], config: Path | None = None) -> None:
        self._read, self._config = read, config or os.environ.get(CONFIG_VARIABLE)
        self._calibration: Path | None = None
        self._taken: object = None
        self._last_seen: object = None
        self.is_asked_for = False

    def check(self, service: Service) -> None:
        if service.startup.gate is None:
            return
        before, self._last_seen = self._last_seen, self._state(service.settings)
        if not self.is_asked_for and (self._last_seen != before or self._last_seen == self._taken):
            return
        self._taken, self.is_asked_for = self._last_seen, False
        try:
            settings = self._read()
            self._calibration = settings.calibration
            # A key that was withdrawn must go even if the calibration beside it is refused.
            _renew_keys(service, settings)
            _renew_policy(service, settings)
        except VqagateError as error:
            if isinstance(error, StoreError | DeadlineError):
                self._taken = None  # the files are not at fault, so they are tried again
            service.metrics.renewal_failing.set(1)
            log.error("renewal_refused", cause=str(error))
            return
        service.metrics.renewal_failing.set(0)
        if waiting := [name for name, it in settings if it != getattr(service.settings, name)]:
            log.warning("restart_needed", settings=waiting)

    def _state(self, settings: Settings) -> object:
        name = self._calibration or settings.calibration
        paths = [self._config, name, name and settings.models_dir / name]
        return [_stamp(Path(each)) for each in paths if each]


def _stamp(path: Path) -> object:
    try:
        return (found := path.stat()).st_ino, found.st_mtime_ns, found.st_size
    except OSError:
        return None


def _renew_keys(service: Service, settings: Settings) -> None:
    old = service.settings
    if all(getattr(settings, name) == getattr(old, name) for name in _KEYS):
        return
    if not settings.api_keys and (old.api_keys or not settings.reviewer_keys):
        raise SetupError("Without those keys the gate would be open. Restart it if that is meant.")
    service.settings = old.model_copy(update={name: getattr(settings, name) for name in _KEYS})
    log.info("keys_renewed", callers=len(settings.api_keys), reviewers=len(settings.reviewer_keys))


def _renew_policy(service: Service, settings: Settings) -> None:
    """A request that has begun keeps its gate, so its decision and its record are of one calibration."""
    old, changes = service.startup.require_gate(), {name: getattr(settings, name) for name in POLICY_SETTINGS}
    if old.calibrated.setup.calibration is None and settings.calibration is None:
        return
    if settings.calibration is None:
        raise SetupError("The settings no longer name a calibration. Restart the gate if that is meant.")
    renewed = service.settings.model_copy(update=changes)
    if (
        renewed != service.settings
        or Policies.of(renewed).calibration != old.calibrated.setup.policies.calibration
    ):
        new = old.renewed(renewed)
        service.certificate_of(new).update()
        service.metrics.recent_risks, service.startup.gate = Drift(), new
        log.info("policy_renewed", calibration=new.calibrated.setup.configuration["calibration"])
    service.settings = renewed
