"""The backbone that the gate sees: it draws only while the server's last probe has passed."""

import asyncio
import math
import threading
import time
from collections.abc import Sequence
from contextlib import suppress

from PIL.Image import Image

from vqagate.core.backbone import BaseBackbone, Completion, FrameQuestion
from vqagate.core.deadline import Deadline
from vqagate.core.errors import BackboneError, DeadlineError, SetupError
from vqagate.core.generation import TOKENS
from vqagate.core.log import log
from vqagate.core.sampling import Sampling
from vqagate.models.remote.client import Client
from vqagate.models.remote.dialect import Dialect
from vqagate.models.remote.drawing import Drawer, all_or_none
from vqagate.models.remote.negotiation import named
from vqagate.models.remote.probe import Pace, probe
from vqagate.models.remote.prompt import Prompt
from vqagate.scoring.snne import PAPER_SAMPLES

_PROBE_SECONDS, _THINKING_PROBE_SECONDS = 90, 300
_RETRY_SECONDS = 2
_SUSPECT_SECONDS = 10


class RemoteBackbone(BaseBackbone):
    """Thread-safe. Its calls and its probes run on an event loop of its own, where they can be cancelled."""

    is_remote, sampler_path, precision = True, "remote", "the server's"
    supplies = frozenset({TOKENS})  # if the server sends them

    def __init__(
        self,
        url: str,
        key: str | None,
        model: str,
        system_prompt: str,
        probe_every: float,
        thinking_tokens: int | None = None,
        samples: int = PAPER_SAMPLES,
        deadline_seconds: float = math.inf,
    ) -> None:
        self._thinking_tokens = thinking_tokens
        self._samples, self._deadline_seconds, self._pace = samples, deadline_seconds, Pace(0, 0)
        self._probe_fault: str | None = "The model server has not passed its first probe yet."
        self._client, self._model, self._system_prompt = Client(url, key), model, system_prompt
        self._drawer = Drawer(self._client, model, Dialect(odds="none"))
        self._has_given_odds = False
        self._probed, self._suspect = threading.Event(), asyncio.Event()
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, name="vqagate-remote", daemon=True).start()
        self._watching = asyncio.run_coroutine_threadsafe(self._watch(probe_every), self._loop)

    @property
    def fingerprint(self) -> str:
        """The weights cannot be seen from here, so the name is all there is."""
        return f"remote {self._model}"

    @property
    def dialect(self) -> str:
        return str(self._drawer.dialect)

    @property
    def gives_odds(self) -> bool:
        """Once it has, it must go on. Otherwise a fault of the server would turn a check off."""
        return self._has_given_odds

    @property
    def too_slow(self) -> str | None:
        """It is no fault, since a busy server is slow only for a while, and a late request fails safely."""
        if (seconds := self._pace.seconds_for(1 + self._samples)) < self._deadline_seconds:
            return None
        return (
            f"The deadline of {self._deadline_seconds:g} s cannot be met: the model server needs about "
            f"{seconds:.1f} s for a short answer and {self._samples} samples. Use a server that draws "
            "samples together, as vLLM does and Ollama does not, lower VQAGATE_SAMPLES, or raise "
            "VQAGATE_DEADLINE_SECONDS."
        )

    def speaks(self, recorded: object) -> bool:
        return self._drawer.dialect.matches(recorded)

    @property
    def fault(self) -> str | None:
        if self._probe_fault or self.required_dialect is None or self.speaks(self.required_dialect):
            return self._probe_fault
        return f"The model server now takes: {self.dialect}. On record is: {self.required_dialect}."

    def require_probe(self) -> None:
        self._probed.wait()
        self._refuse_if_faulty()

    def close(self) -> None:
        if not self._watching.cancelled():
            self._watching.cancel()
            asyncio.run_coroutine_threadsafe(self._client.close(), self._loop).result()
            self._loop.call_soon_threadsafe(self._loop.stop)

    def answer(self, frame: Image, question: str, sampling: Sampling) -> list[Completion]:
        return self._draw([FrameQuestion(frame, question, sampling)])[0]

    def answer_together(self, asked: Sequence[FrameQuestion]) -> list[list[Completion] | None]:
        """One request's questions, side by side. Requests that wait together have deadlines of their own."""
        if any(each.sampling.deadline is not asked[0].sampling.deadline for each in asked):
            return [None] * len(asked)
        return [*self._draw(asked)]

    def _draw(self, asked: Sequence[FrameQuestion]) -> list[list[Completion]]:
        self._refuse_if_faulty()
        prompts = [(Prompt.of(self._system_prompt, it.frame, it.question), it.sampling) for it in asked]
        drawing, sampling = all_or_none([self._drawer.draw(*each) for each in prompts]), asked[0].sampling
        future, started = asyncio.run_coroutine_threadsafe(drawing, self._loop), time.monotonic()
        try:
            # Cancelling closes its connections, which tells the server to stop.
            completions = sampling.deadline.wait_for(future)
        except (BackboneError, DeadlineError) as error:
            # A caller's short deadline says nothing of the server.
            if isinstance(error, BackboneError) or time.monotonic() - started > _SUSPECT_SECONDS:
                self._loop.call_soon_threadsafe(self._suspect.set)
            raise
        self._refuse_if_faulty()
        return completions

    def _refuse_if_faulty(self) -> None:
        if fault := self.fault:
            raise BackboneError(fault)

    async def _watch(self, probe_every: float) -> None:
        passes, logged, was_slow = 1, None, False
        while True:
            self._probe_fault = await self._probe(passes)
            self._suspect.clear()
            fault = self.fault
            if (fault, self.dialect) != logged:
                if fault:
                    log.warning("probe_failed", cause=fault)
                else:
                    log.info("probe_passed", dialect=self.dialect)
            if self.too_slow and not was_slow:
                log.warning("model_server_too_slow", cause=self.too_slow)
            logged, was_slow = (fault, self.dialect), bool(self.too_slow)
            self._probed.set()
            # A bad server is probed so often that it would sooner or later pass once by luck.
            passes = 2 if fault else 1
            await asyncio.sleep(min(_RETRY_SECONDS, probe_every))
            if not fault:
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._suspect.wait(), max(0, probe_every - _RETRY_SECONDS))

    async def _probe(self, passes: int) -> str | None:
        known = None if self.fault else self._drawer.dialect
        seconds = _PROBE_SECONDS if known and not known.thinking_tokens else _THINKING_PROBE_SECONDS
        try:
            for _ in range(passes):
                async with asyncio.timeout(seconds):
                    drawer, pace = await probe(
                        self._client, self._model, Deadline(seconds), known, self._thinking_tokens
                    )
        except BackboneError as error:
            return str(error)
        except TimeoutError:
            return f"The model server did not finish its probe in {seconds} seconds."
        except Exception as error:
            # The watch must go on, whatever a server sends.
            return f"The probe of the model server failed with {type(error).__name__}."
        self._has_given_odds |= drawer.dialect.gives_odds
        self._drawer, self._pace = drawer, pace
        return None


def only_model(url: str, key: str | None) -> str:
    """The name of the server's model, for an operator who gave none."""

    async def listed() -> list[str] | None:
        client = Client(url, key)
        try:
            return await asyncio.wait_for(client.models(Deadline(_PROBE_SECONDS)), _PROBE_SECONDS)
        except TimeoutError:
            raise BackboneError("The model server did not reply in time.") from None
        finally:
            await client.close()

    if (models := asyncio.run(listed())) is None:
        raise SetupError("The model server lists no models. Check its URL, or name one in VQAGATE_BACKBONE.")
    if not models:
        raise BackboneError("The model server has no model yet.")
    if len(models) > 1:
        raise SetupError(f"Name one of the server's models in VQAGATE_BACKBONE: {named(models)}.")
    return models[0]
