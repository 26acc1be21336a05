"""Loads the service's gate behind an open port, and runs every model once."""

import gc
import threading
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from vqagate.config.settings import Settings
from vqagate.config.setup import Setup
from vqagate.core.aligners import ROLES
from vqagate.core.errors import BackboneError, SetupError, UnavailableError
from vqagate.core.evidence import Evidence
from vqagate.core.log import log
from vqagate.data.media.drawn import drawn_frame
from vqagate.gate.engine import Engine
from vqagate.gate.request import Request
from vqagate.signals.methods import METHODS

_RETRY_SECONDS = 2
_MOST_ALIGNED = 400  # answers, which take some seconds
_QUESTION = "What is shown?"


def warm_gate(settings: Settings) -> Engine:
    """Every aligner is resident, since a caller of /v1/score may name any method."""
    gate = Engine.start(settings, partial(Setup.load, resident=ROLES))
    try:
        for engine in gate.engines:
            _warm(engine)
        for method in METHODS:
            gate.warm_up(gate.setup.policies.named("guarded", method))
    except Exception as error:
        gate.stop()
        # Safe to quote: the warm-up's frame and question are our own.
        raise SetupError(f"The models failed their warm-up: {type(error).__name__}: {error}") from error
    # The libraries and models are half a million objects. Collecting them stalls every thread for 300 ms.
    gc.collect()
    gc.freeze()
    return gate


def _warm(engine: Engine) -> None:
    setup = engine.setup
    if not setup.backbone.is_remote:
        engine.ask(drawn_frame(), setup.backbone.trial_question or _QUESTION, Request(setup.policy)).result()
    engine.warm_up(setup.policy)
    _align_taught_answers(engine)
    setup.configuration  # noqa: B018  # it reads the weights, which no request should wait for


def _align_taught_answers(gate: Engine) -> None:
    """`compact` has few answers, and the aligner takes a third as long on a new one as the frame does."""
    setup = gate.setup
    policy = replace(setup.policies.named("paper", setup.policy.method), extra_signals=())
    room = min(_MOST_ALIGNED, setup.settings.aligner_cache_entries // 2) if setup.settings.fast_paths else 0
    for taught in setup.backbone.repertoire.questions if setup.backbone.repertoire else ():
        answers = [*taught.answers.values(), *filter(None, [taught.if_absent])]
        if len(answers) > 1 and (room := room - len(answers)) >= 0:
            evidence = Evidence(taught.text, answers[0], answers, understood_as=taught.text)
            gate.score(evidence, Request(policy)).result()


class Startup:
    def __init__(self, load: Callable[[], Engine]) -> None:
        self.gate: Engine | None = None
        self.failure: Exception | None = None
        self._load, self._waiting_for = load, "The models are not loaded yet."
        self._stopping = threading.Event()
        self.on_loaded: Callable[[Engine], None] = lambda _: None

    def start(self) -> None:
        threading.Thread(target=self._load_patiently, name="vqagate-startup", daemon=True).start()

    def stop(self) -> None:
        self._stopping.set()
        if self.gate:
            self.gate.stop(timeout=1)

    def require_gate(self) -> Engine:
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
                log.info("ready", profile=gate.setup.settings.profile, backbone=gate.setup.settings.backbone)
            except BackboneError as error:
                if self._waiting_for != str(error):
                    log.warning("waiting_for_model_server", cause=str(error))
                self._waiting_for = str(error)
                self._stopping.wait(_RETRY_SECONDS)
            except Exception as error:
                self.failure = error
                return
