"""Gets exactly the completions that were asked for, from servers that differ in what they take."""

import asyncio
import random
from collections.abc import Awaitable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count, groupby
from typing import Any, TypeVar

from vqagate.core.backbone import Completion
from vqagate.core.sampling import Sampling
from vqagate.language.thoughts import marked_as_a_thought
from vqagate.limits import MAX_SAMPLES
from vqagate.models.remote import logprobs
from vqagate.models.remote.client import Client, StatusError
from vqagate.models.remote.dialect import Dialect
from vqagate.models.remote.prompt import Prompt

# What servers reply to a field that they do not take. Older llama.cpp says 500.
REFUSALS = {400, 422, 500}
# vLLM and llama.cpp give choice i the seed plus i, so two requests' seeds lie further apart than any n.
_SEED_STEP = 1000
_AT_ONCE = 10

_Result = TypeVar("_Result")


@dataclass
class Drawer:
    client: Client
    model: str
    dialect: Dialect
    largest_n: int = MAX_SAMPLES  # lowered when the server refuses or ignores it
    asks_for_odds: bool = True  # until the server refuses them

    async def draw(self, prompt: Prompt, sampling: Sampling) -> list[Completion]:
        """One for each temperature, in their order."""
        seeds = fresh_seeds(sampling.seed)
        first, *rest = sampling.temperatures
        calls = [self._first(prompt, sampling, first, next(seeds))]
        calls += [
            self.replies(prompt, sampling, each, len(list(same)), seeds) for each, same in groupby(rest)
        ]
        return [each for replies in await all_or_none(calls) for reply in replies for each in reply]

    async def _first(
        self, prompt: Prompt, sampling: Sampling, temperature: float, seed: int
    ) -> list[list[Completion]]:
        """The served answer, with those of its odds that can be trusted."""
        asked_at, limits = self.dialect.for_odds(temperature, sampling)
        reply = await self.with_logprobs(prompt, limits, asked_at, seed)
        tokens = reply.tokens if self.dialect.has_true_odds(temperature) else ()
        return [[replace(reply, tokens=logprobs.without_placeholders(tokens, self.dialect.first_token_only))]]

    async def with_logprobs(
        self, prompt: Prompt, sampling: Sampling, temperature: float, seed: int
    ) -> Completion:
        """As the server sends them, whatever they mean."""
        body, asks = self._body(prompt, sampling, temperature, 1, seed), self.asks_for_odds
        if sampling.seed is None and temperature:
            body.pop("seed", None)  # as for any lone request
        try:
            reply = await self.client.complete(body | (logprobs.REQUEST if asks else {}), sampling.deadline)
        except StatusError as error:
            if not asks or error.status not in REFUSALS | {403}:  # OpenAI's status for a model without them
                raise
            reply = await self.client.complete(body, sampling.deadline)
            self.asks_for_odds = False
        return self._marked(reply[0])

    async def replies(
        self, prompt: Prompt, sampling: Sampling, temperature: float, wanted: int, seeds: Iterator[int]
    ) -> list[list[Completion]]:
        """The choices of each reply. Together they number `wanted`."""
        replies: list[list[Completion]] = []
        largest = first_largest = self.largest_n if temperature else 1  # vLLM refuses n > 1 when greedy
        while missing := wanted - sum(map(len, replies)):
            sizes = [min(largest, missing - done) for done in range(0, missing, largest)][:_AT_ONCE]
            bodies = [self._body(prompt, sampling, temperature, n, next(seeds)) for n in sizes]
            # A lone request has no other to be kept apart from. And vLLM on a CPU dies if it has to split
            # the prompt of one that samples with a seed.
            if sampling.seed is None and temperature and sizes == [wanted]:
                bodies[0].pop("seed", None)
            calls = (self.client.complete(body, sampling.deadline) for body in bodies)
            for n, reply in zip(sizes, await asyncio.gather(*calls, return_exceptions=True), strict=True):
                if isinstance(reply, StatusError) and reply.status in REFUSALS and n > 1:
                    largest = min(largest, next(size for size in (8, 4, 2, 1) if size < n))
                elif isinstance(reply, BaseException):
                    raise reply
                else:
                    replies.append([self._marked(each) for each in reply[:n]])
                    largest = min(largest, len(reply)) if len(reply) < n else largest
        # Only now is it known that a smaller n helped.
        if largest < first_largest:
            self.largest_n = min(self.largest_n, largest)
        return replies

    def _body(
        self, prompt: Prompt, sampling: Sampling, temperature: float, n: int, seed: int
    ) -> dict[str, Any]:
        body = {"model": self.model, "messages": prompt.messages(self.dialect.system_turn), "n": n}
        return body | self.dialect.body(sampling, temperature, seed)

    def _marked(self, completion: Completion) -> Completion:
        if self.dialect.opens_a_thought and completion.cut_off:
            return replace(completion, text=marked_as_a_thought(completion.text))
        return completion


async def all_or_none(calls: Sequence[Awaitable[_Result]]) -> list[_Result]:
    """When one fails, the others are cancelled."""
    tasks = [asyncio.ensure_future(call) for call in calls]
    try:
        return await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()


def fresh_seeds(seed: int | None) -> Iterator[int]:
    """Every request has its own, or a deterministic server or a proxy's cache would repeat one reply."""
    return count(random.Random(seed).randrange(1, 2**30), _SEED_STEP)
