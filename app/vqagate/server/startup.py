"""Loads the service's gate behind an open port, and runs every model once."""

import gc
import threading
from collections.abc import Callable

from vqagate.config.parts import Parts
from vqagate.config.policies import make_policy
from vqagate.config.settings import Settings
from vqagate.core.errors import BackboneError, SetupError, UnavailableError
from vqagate.core.evidence import Evidence
from vqagate.core.log import log
from vqagate.data.media.drawn import drawn_frame
from vqagate.gate.gate import Gate
from vqagate.signals.methods import METHODS

_RETRY_SECONDS = 2
_QUESTION, _SAMPLES = "What is shown?", ("Coloured discs.", "Three circles.")


def warm_gate(settings: Settings) -> Gate:
    """Every aligner is resident, since a caller of /v1/score may name any method."""
    gate = Gate.of(Parts(settings), lambda parts: parts.load_all(every_aligner=True))
    try:
        if not gate.parts.generator.is_remote:
            gate.ask(drawn_frame(), gate.parts.generator.trial_question or _QUESTION)
        policies = [make_policy("guarded", name, settings) for name in METHODS]
        for result in gate.replay(Evidence(_QUESTION, _SAMPLES[0], _SAMPLES), policies):
            if isinstance(result, Exception):
                raise result
        gate.parts.configuration  # noqa: B018  # it reads the weights, which no request should wait for
    except Exception as error:
        gate.close()
        # Safe to quote: the warm-up's frame and question are our own.
        raise SetupError(f"The models failed their warm-up: {type(error).__name__}: {error}") from error
    # The libraries and models are half a million objects. Collecting them stalls every thread for 300 ms.
    gc.collect()
    gc.freeze()
    return gate


class Startup:
    def __init__(self, load: Callable[[], Gate]) -> None:
        self.gate: Gate | None = None
        self.failure: Exception | None = None
        self._load, self._waiting_for = load, "The models are not loaded yet."
        self._stopping = threading.Event()
        self.on_loaded: Callable[[Gate], None] = lambda _: None

    def start(self) -> None:
        threading.Thread(target=self._load_patiently, name="vqagate-startup", daemon=True).start()

    def stop(self) -> None:
        self._stopping.set()
        if self.gate:
            self.gate.worker.stop(timeout=1)

    def require_gate(self) -> Gate:
        if self.gate is None:
            raise UnavailableError("not_ready", self._waiting_for)
        return self.gate

    def _load_patiently(self) -> None:
        """A model server may start later than the gate."""
        log.info("loading_models")
        while self.gate is None and not self._stopping.is_set():
            try:
                self.on_loaded(gate := self._load())
                self.gate = gate
                log.info("ready", profile=gate.parts.settings.profile, backbone=gate.parts.settings.backbone)
            except BackboneError as error:
                if self._waiting_for != str(error):
                    log.warning("waiting_for_model_server", cause=str(error))
                self._waiting_for = str(error)
                self._stopping.wait(_RETRY_SECONDS)
            except Exception as error:
                self.failure = error
                return
