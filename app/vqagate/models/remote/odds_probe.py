"""Finds out what a server's `logprobs` mean. After a temperature of 0.1, odds of 0.59 read as 0.98."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from vqagate.core.generation import Token
from vqagate.core.sampling import Sampling
from vqagate.models.remote.dialect import Dialect, Odds
from vqagate.models.remote.drawing import Drawer, fresh_seeds
from vqagate.models.remote.logprobs import is_placeholder
from vqagate.models.remote.prompt import Prompt

# Odds that come after either of these lie far from the model's own.
_COLD, _NARROW = 0.1, 0.1
# In log-odds. Two passes over one prompt round differently in bfloat16.
_TOLERANCE, _RELATIVE_TOLERANCE = 0.5, 0.1
_LEAST_DOUBT = 1e-5


async def with_odds_tested(drawer: Drawer, prompt: Prompt, sampling: Sampling) -> Drawer:
    """News is tested twice, because one odd reply must not change the dialect on record."""
    dialect = await _tested(drawer, prompt, sampling)
    if dialect != drawer.dialect:
        dialect = await _tested(drawer, prompt, sampling)
    return replace(drawer, dialect=dialect)


async def _tested(drawer: Drawer, prompt: Prompt, sampling: Sampling) -> Dialect:
    async def tokens(temperature: float, limits: Sampling) -> Sequence[Token]:
        return (await drawer.with_logprobs(prompt, limits, temperature, next(fresh_seeds(None)))).tokens

    # At a temperature of 1, and without top-p, there is nothing that they could come after.
    own = await tokens(1.0, replace(sampling, top_p=1.0)) if drawer.asks_for_odds else ()
    if not own:
        return replace(drawer.dialect, odds="none", first_token_only=False)
    # Where it has no draft, as for the last token, a speculating server gives true odds.
    first_token_only = 2 * sum(map(is_placeholder, own[1:])) >= len(own)
    ways: list[Odds] = ["own", "greedy", "top-1"] if drawer.dialect.top_k == "obeyed" else ["own", "greedy"]
    for odds in ways:
        dialect = replace(drawer.dialect, odds=odds, first_token_only=first_token_only)
        cold = await tokens(*dialect.for_odds(_COLD, replace(sampling, top_p=_NARROW)))
        steps = list(_side_by_side(own, cold))
        can_tell = odds == "top-1" or any(_would_sharpen(one) for one, _ in steps)
        if steps and can_tell and all(_is_close(max(one), max(other)) for one, other in steps):
            return dialect
    return replace(drawer.dialect, odds="false", first_token_only=False)


def _side_by_side(
    first: Sequence[Token], second: Sequence[Token]
) -> Iterator[tuple[list[float], list[float]]]:
    """The chances at each step that follows the same text in both replies."""
    for place, (one, other) in enumerate(zip(first, second, strict=False)):
        if is_placeholder(one) or (place and is_placeholder(other)):
            return
        yield _chances(one), _chances(other)
        if one.text != other.text:
            return


def _chances(token: Token) -> list[float]:
    listed = token.alternatives or {}
    return [*{**listed, token.text: max(listed.get(token.text, 0), math.exp(token.logprob))}.values()]


def _would_sharpen(chances: list[float]) -> bool:
    """No temperature changes a certainty, or a tie."""
    return not _is_close(max(chances), 1 / sum(each >= 0.9 * max(chances) for each in chances))


def _is_close(first: float, second: float) -> bool:
    one, other = (min(max(each, _LEAST_DOUBT), 1 - _LEAST_DOUBT) for each in (first, second))
    one, other = math.log(one / (1 - one)), math.log(other / (1 - other))
    return abs(one - other) <= _TOLERANCE + _RELATIVE_TOLERANCE * abs(one)
