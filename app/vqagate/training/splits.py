"""Which rows train, which choose when to stop, and which are only measured."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from vqagate.core.errors import DataError
from vqagate.data.datasets import Example
from vqagate.data.datasets.selection import groups, named_cases, select, stable_number
from vqagate.models.tuned.manifest import Cases

_LEAST_VALIDATION, _MOST_VALIDATION = 0.15, 0.25


@dataclass(frozen=True)
class Splits:
    training: list[Example]
    validation: list[Example]
    held_out: list[Example]

    @property
    def measured(self) -> list[Example]:
        return self.held_out or self.validation

    @property
    def cases(self) -> Cases:
        return Cases(
            trained=groups(self.training), validation=groups(self.validation), held_out=groups(self.held_out)
        )


def split(
    examples: Sequence[Example],
    hold_out: Collection[str],
    validate_on: Collection[str],
    limit: int | None,
    seed: int,
    needs_validation: bool = True,
    held_anyway: Collection[str] = (),
) -> Splits:
    held = named_cases(examples, hold_out, "--hold-out") | set(held_anyway)
    validating = named_cases(examples, validate_on, "--validate-on")
    if held & validating:
        raise DataError(f"{min(held & validating)} cannot be both held out and validated on.")
    rest = select([example for example in examples if example.group not in held], limit)
    # One case cannot be split by case. Its frames are alike, so its validation will flatter the model.
    one_case = len(groups(rest)) == 1 and not validating
    part: Callable[[Example], str] = (lambda each: str(each.image)) if one_case else (lambda each: each.group)
    if needs_validation and not validating:
        validating = _choose_validation(Counter(map(part, rest)), seed)
    splits = Splits(
        training=[example for example in rest if part(example) not in validating],
        validation=[example for example in rest if part(example) in validating],
        held_out=[example for example in examples if example.group in held],
    )
    frames = len({each.image for each in splits.training})
    if not (frames and splits.validation if needs_validation else frames > 1):
        raise DataError("Too little is left: training and validation each need frames of their own.")
    return splits


def _choose_validation(rows_of: Counter[str], seed: int) -> set[str]:
    chosen, rows, total = set(), 0, rows_of.total()
    for name in sorted(rows_of, key=lambda name: stable_number("validate", seed, name)):
        if rows < _LEAST_VALIDATION * total and rows + rows_of[name] <= _MOST_VALIDATION * total:
            chosen.add(name)
            rows += rows_of[name]
    return chosen or {name for name, _ in rows_of.most_common()[-1:]}
