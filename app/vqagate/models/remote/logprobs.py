"""A server's `logprobs`, in OpenAI's layout. They are optional, so a reply with bad ones only lacks them."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile

from pydantic import BaseModel, Field, JsonValue, ValidationError

from vqagate.core.backbone import Completion
from vqagate.core.generation import Token
from vqagate.scoring.tokens import has_words, words

REQUEST = {"logprobs": True, "top_logprobs": 5}  # the most that every server allows
_MOST_TOKENS = 20_000
_RULED_OUT = -9999  # how OpenAI and vLLM write minus infinity


class _Rival(BaseModel):
    token: str
    logprob: float = Field(le=1e-3, allow_inf_nan=False)


class _Step(_Rival):
    top_logprobs: list[_Rival] | None = None

    def as_a_token(self) -> Token:
        rivals = [each for each in self.top_logprobs or () if each.logprob > _RULED_OUT]
        if self.logprob >= 0 and len(rivals) < 2:
            return Token(text=self.token, logprob=0.0)
        # Two tokens may have one text.
        chances: dict[str, float] = defaultdict(float)
        for each in rivals:
            chances[each.token] = min(1.0, chances[each.token] + math.exp(each.logprob))
        # Of the listed tokens alone, so a little too low.
        entropy = -sum(math.exp(each.logprob) * each.logprob for each in rivals) if rivals else None
        return Token(text=self.token, logprob=self.logprob, entropy=entropy, alternatives=chances or None)


class _Logprobs(BaseModel):
    content: list[_Step] = Field(min_length=1, max_length=_MOST_TOKENS)


def with_odds(completion: Completion, logprobs: JsonValue) -> Completion:
    try:
        steps = _Logprobs.model_validate(logprobs).content
    except ValidationError:
        return completion
    return replace(completion, tokens=tuple(each.as_a_token() for each in steps))


def is_placeholder(token: Token) -> bool:
    """Certain and without a rival, which no model is. llama.cpp says so of what it decoded speculatively."""
    return token.logprob == 0 and token.alternatives is None


def without_placeholders(tokens: Sequence[Token], verdict_suffices: bool) -> tuple[Token, ...]:
    """Empty if a word has no odds of its own, unless an opening yes or no is all that can be had."""
    given = tuple(takewhile(lambda token: not is_placeholder(token), tokens))
    said, rest = ("".join(token.text for token in part) for part in (given, tokens[len(given) :]))
    return given if not has_words(rest) or (verdict_suffices and [*words(said)] in (["yes"], ["no"])) else ()
