"""Trains at a steady rate and then fades it out: after a set time, or from the best round on validation."""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import torch
from torch import Tensor

from vqagate.core.errors import ModelError
from vqagate.data.datasets.selection import stable_number
from vqagate.models.tuned.assembly import learnt_state, restore
from vqagate.training.checkpoint import Checkpoint
from vqagate.training.frames import FrameSampler, TrainingFrame
from vqagate.training.plan import Plan

_WARM_UP_STEPS = 30
# The final rounds are half as many as led to the best one, and the time limit leaves room for them.
_FINAL_SHARE, _SEARCH_SHARE_OF_TIME = 0.5, 0.6


class Learner(Protocol):
    model: Any

    def losses(
        self, items: Sequence[TrainingFrame], training: bool
    ) -> Iterator[tuple[Tensor, Tensor | float]]:
        """In parts that each fit memory: the answers' summed loss, and any other loss to learn from."""


@dataclass
class Trainer:
    learner: Learner
    plan: Plan
    checkpoint: Checkpoint
    folder: Path | None  # for the checkpoint, unless the rounds are too quick to need one
    report: Callable[[str], None]
    after: int = 0  # the rounds of an earlier stage, which had an optimizer of its own

    def __post_init__(self) -> None:
        self._recipe, self._progress = self.plan.recipe, self.checkpoint.progress
        self._weights = learnt_state(self.learner.model)
        learnt = {name: value for name, value in self._weights.items() if value.requires_grad}
        grouped: dict[tuple[float, float], dict[str, Tensor]] = defaultdict(dict)
        for name, value in learnt.items():
            is_pretrained = name.startswith("encoder.")
            rate = self._recipe.encoder_learning_rate if is_pretrained else self._recipe.learning_rate
            # Scales and biases do not decay.
            grouped[rate, self._recipe.weight_decay if value.ndim > 1 else 0][name] = value
        # In the optimizer's order, for resuming.
        self._learnt = {name: value for own in grouped.values() for name, value in own.items()}
        groups: list[dict[str, Any]] = [
            {"params": list(own.values()), "full_rate": rate, "weight_decay": decay}
            for (rate, decay), own in grouped.items()
        ]
        self._optimizer = torch.optim.AdamW(groups, fused=True)
        # In float16, as on a GPU without bfloat16, small gradients would round to zero.
        in_float16 = any(each.dtype == torch.float16 for each in self.learner.model.parameters())
        self._scaler = torch.amp.GradScaler(next(iter(self._learnt.values())).device.type, enabled=in_float16)
        if len(self._progress.history) > self.after:
            self._resume()

    def fit_for_a_set_time(self, training: FrameSampler) -> None:
        progress, recipe = self._progress, self._recipe
        usual = max(recipe.least_rounds, math.ceil(recipe.passes * len(training) / recipe.frames_per_round))
        while (done := len(progress.history)) < (rounds := progress.stopped_at or recipe.rounds or usual):
            started = time.monotonic()
            record = self._round(training, *_rates(done, rounds))
            seconds = time.monotonic() - started
            if not done and self.plan.max_minutes:
                progress.stopped_at = min(rounds, max(2, int(60 * self.plan.max_minutes / seconds)))
            self._finish_round(record, f"of {progress.stopped_at or rounds}", seconds)

    def go_on(self, training: FrameSampler, rounds: int) -> None:
        """For so many rounds after the earlier stage's."""
        while (done := len(self._progress.history) - self.after) < rounds:
            started = time.monotonic()
            record = self._round(training, *_rates(done, rounds))
            self._finish_round(record, f"of {self.after + rounds}", time.monotonic() - started)

    def fit(self, training: FrameSampler, validation: Sequence[TrainingFrame]) -> None:
        progress, history = self._progress, self._progress.history
        while progress.stopped_at is None:
            started = time.monotonic()
            record = self._round(training, 1, 1) | {"validation_loss": self._validate(validation)}
            if all(record["validation_loss"] < earlier["validation_loss"] for earlier in history):
                progress.best_round = len(history) + 1
                self.checkpoint.groups["best"] = {
                    name: value.detach().clone() for name, value in self._weights.items()
                }
            progress.seconds += time.monotonic() - started
            if self._should_stop(len(history) + 1):
                progress.stopped_at = len(history) + 1
                restore(self.learner.model, self.checkpoint.groups.pop("best"))
            self._finish_round(record, f"of at most {self._recipe.rounds}", time.monotonic() - started)

        rounds = math.ceil(_FINAL_SHARE * progress.best_round)
        for done in range(len(history) - progress.stopped_at, rounds):
            started = time.monotonic()
            record = self._round(training, 1 - done / rounds, 1 - (done + 1) / rounds)
            what = f"(final {done + 1} of {rounds}, from round {progress.best_round})"
            self._finish_round(record, what, time.monotonic() - started)

    def _should_stop(self, rounds: int) -> bool:
        allowed = 60 * _SEARCH_SHARE_OF_TIME * (self.plan.max_minutes or math.inf)
        return (
            rounds >= self._recipe.rounds
            or rounds - self._progress.best_round >= self._recipe.patience
            or self._progress.seconds * (rounds + 1) / rounds > allowed
        )

    def _round(self, sampler: FrameSampler, first_rate: float, last_rate: float) -> dict[str, float]:
        number, size = len(self._progress.history), self._recipe.frames_per_round
        torch.manual_seed(stable_number("round", self.plan.seed, number))
        batches = self._batches(sampler.frames(number * size, (number + 1) * size))
        total = 0.0
        for step, items in enumerate(batches):
            share = first_rate + (last_rate - first_rate) * step / len(batches)
            warmth = min(1, ((number - self.after) * len(batches) + step + 1) / _WARM_UP_STEPS)
            for group in self._optimizer.param_groups:
                group["lr"] = group["full_rate"] * share * warmth
            for answers, other in self.learner.losses(items, training=True):
                self._scaler.scale((answers + other) / _rows(items)).backward()
                total += answers.item()
            self._scaler.unscale_(self._optimizer)
            is_finite = torch.nn.utils.clip_grad_norm_(self._learnt.values(), 1.0).isfinite()
            # While the scale is above 1, an overflow only skips the step and lowers the scale.
            if not is_finite and (self._scaler.get_scale() <= 1 or not math.isfinite(total)):
                raise ModelError("The training's gradients are not finite. Try VQAGATE_DTYPE=float32.")
            self._scaler.step(self._optimizer)
            self._scaler.update()
            self._optimizer.zero_grad()
        return {"round": number + 1, "loss": total / sum(map(_rows, batches))}

    @torch.no_grad()
    def _validate(self, items: Sequence[TrainingFrame]) -> float:
        losses = (
            loss for batch in self._batches(items) for loss, _ in self.learner.losses(batch, training=False)
        )
        return sum(map(float, losses)) / _rows(items)

    def _batches(self, items: Sequence[TrainingFrame]) -> list[Sequence[TrainingFrame]]:
        size = self._recipe.frames_per_step
        return [items[start : start + size] for start in range(0, len(items), size)]

    def _finish_round(self, record: dict[str, float], what: str, seconds: float) -> None:
        self._progress.history.append(record)
        self.checkpoint.groups["weights"] = self._weights
        for name, parameter in self._learnt.items():
            self.checkpoint.groups[f"optimizer {name}"] = self._optimizer.state.get(parameter, {})
        if self.folder:
            self.checkpoint.save(self.folder)
        losses = ", ".join(
            f"{name.replace('_', ' ')} {value:.3f}" for name, value in record.items() if name != "round"
        )
        self.report(f"Round {record['round']} {what}: {losses}, {seconds:.0f} s")

    def _resume(self) -> None:
        groups = self.checkpoint.groups
        restore(self.learner.model, groups["weights"])
        state = {n: own for n, name in enumerate(self._learnt) if (own := groups.get(f"optimizer {name}"))}
        self._optimizer.load_state_dict(self._optimizer.state_dict() | {"state": state})
        self.report(f"Resuming after round {len(self._progress.history)}.")


def _rates(done: int, rounds: int) -> tuple[float, float]:
    """At a round's start and end, as shares of the full rate. It fades over the second half of the rounds."""
    first, last = (min(1, 2 * (1 - at / rounds)) for at in (done, done + 1))
    return first, last


def _rows(items: Sequence[TrainingFrame]) -> int:
    return sum(len(item.pairs) for item in items)
