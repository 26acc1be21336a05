"""What one server takes in a request, and how its model replies. Both shape the samples."""

from dataclasses import dataclass, replace
from typing import Any, Literal

from vqagate.core.sampling import Sampling

# Fields beyond OpenAI's own, in the order in which servers support them. Left out, each would take the
# server's or the checkpoint's default: Qwen2.5-VL's top-k of 1 makes sampling greedy, and llama.cpp's min-p
# of 0.05 narrows it.
EXTRA_FIELDS = (("top_k",), ("min_p",), ("repetition_penalty", "repeat_penalty"))
# OpenAI's own, which its reasoning models refuse.
STANDARD_FIELDS = (("temperature",), ("top_p",), ("presence_penalty", "frequency_penalty"), ("seed",))
TEMPLATE_FIELD, EFFORT_FIELD = "chat_template_kwargs", "reasoning_effort"
LIMIT_FIELDS = ("max_tokens", "max_completion_tokens")
_EXTRA = tuple(name for group in EXTRA_FIELDS for name in group)
_STANDARD = tuple(name for group in STANDARD_FIELDS for name in group)
_FIXED: dict[str, Any] = {
    "min_p": 0.0,
    "repetition_penalty": 1.0,
    "repeat_penalty": 1.0,
    "presence_penalty": 0.0,
    "frequency_penalty": 0.0,
    # vLLM, SGLang and llama.cpp hand these to the chat template. Llama's would write today's date.
    TEMPLATE_FIELD: {"enable_thinking": False, "thinking": False, "date_string": "26 Jul 2024"},
    EFFORT_FIELD: "none",  # Ollama's and OpenAI's way to turn thinking off
}

# A server's `logprobs` are the model's own odds always, only at temperature 0, only at temperature 1 with a
# top-k of 1, or never. Or it gives none.
Odds = Literal["own", "greedy", "top-1", "false", "none"]
_NEARLY_GREEDY = 0.3  # samples are never drawn below this temperature
_ODDS_DESCRIBED = {
    "own": "true odds",
    "greedy": "odds after the temperature, so answers are greedy",
    "top-1": "odds after the temperature, so answers are top-1",
    "false": "false odds",
}


@dataclass(frozen=True)
class Dialect:
    fields: frozenset[str] = frozenset({*_EXTRA, *_STANDARD, TEMPLATE_FIELD})
    limit_field: str = LIMIT_FIELDS[0]
    system_turn: bool = True
    # Ollama accepts any field, and ignores those that it does not know.
    top_k: Literal["untested", "obeyed", "ignored"] = "untested"
    thinking_tokens: int = 0  # the room that a model gets whose thinking cannot be turned off
    opens_a_thought: bool = False  # its prompt does, so a reply shows only the closing mark
    served_by: str | None = None  # the server's own name for a model that it does not list
    odds: Odds = "own"
    first_token_only: bool = False  # has odds, as under llama.cpp's speculative decoding

    @property
    def gives_odds(self) -> bool:
        """Of every word of an answer."""
        return self.odds not in {"false", "none"} and not self.first_token_only

    def has_true_odds(self, temperature: float) -> bool:
        return self.odds == "own" or (self.odds in {"greedy", "top-1"} and temperature < _NEARLY_GREEDY)

    def for_odds(self, temperature: float, sampling: Sampling) -> tuple[float, Sampling]:
        """How to ask for an answer so that it comes with the model's own odds, where there is a way."""
        if self.odds == "own" or not self.has_true_odds(temperature):
            return temperature, sampling
        return (0.0, sampling) if self.odds == "greedy" else (1.0, replace(sampling, top_k=1, top_p=1.0))

    def body(self, sampling: Sampling, temperature: float, seed: int) -> dict[str, Any]:
        values = _FIXED | vars(sampling) | {"temperature": temperature, "seed": seed}
        # The operator's room counts too, for a model that thinks only now and then.
        limit = sampling.max_new_tokens + (self.thinking_tokens or sampling.thinking_tokens or 0)
        return {self.limit_field: limit} | {name: values[name] for name in sorted(self.fields)}

    def matches(self, recorded: object) -> bool:
        """A record that was made without the test of top-k, or without true odds, says nothing of them."""
        silent = replace(self, odds="none") if self.odds == "own" else self
        return recorded in (str(self), str(silent), str(replace(silent, top_k="untested")))

    def __str__(self) -> str:
        extra = [name for name in _EXTRA if name in self.fields and self.top_k != "ignored"]
        refused = [name for name in _STANDARD if name not in self.fields]
        parts = {
            ", ".join(extra) or "no extra fields": True,
            f"prompt in the {'system' if self.system_turn else 'user'} turn": True,
            "top-k obeyed": self.top_k == "obeyed",
            "extra fields ignored": self.top_k == "ignored",
            self.limit_field: self.limit_field != LIMIT_FIELDS[0],
            f"refuses {', '.join(refused)}": bool(refused),
            "thinking turned off": EFFORT_FIELD in self.fields,
            f"thinks for up to {self.thinking_tokens} tokens": bool(self.thinking_tokens),
            f"served by {self.served_by}": bool(self.served_by),
            _ODDS_DESCRIBED.get(self.odds, ""): self.odds in _ODDS_DESCRIBED,
            "odds of the first token only": self.first_token_only,
        }
        return "; ".join(part for part, holds in parts.items() if holds)
