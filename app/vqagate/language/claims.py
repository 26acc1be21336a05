"""A claim is what a reply asserts: a subject, a kind and a value. Claims are compared as values."""

import math
from collections.abc import Sequence
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

Kind = Literal["yes_no", "place", "count", "quantity", "choice", "set", "box", "point"]
Value = str | int | float | tuple[str, ...] | tuple[float, ...]
Stance = Literal["agrees", "conflicts", "differs", "unreadable"]

AND_MORE = ", and perhaps more"  # after the sure part of a list
HALVES = {"left": "on the left", "right": "on the right", "top": "at the top", "bottom": "at the bottom"}

# Each unit as a multiple of another.
_UNITS = {
    "cm": (10, "mm"),
    "metre": (1000, "mm"),
    "inch": (25.4, "mm"),
    "litre": (1000, "ml"),
    "mcg": (0.001, "mg"),
    "gram": (1000, "mg"),
    "kg": (10**6, "mg"),
    "hour": (60, "minute"),
}
_SAME_BOX = 0.5  # intersection over union
_SAME_POINT = 0.05  # of the largest coordinate, since a reply does not say how large its frame is


class Claim(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    kind: Kind
    subject: str
    value: Value = Field(
        description="`yes` or `no`, a place such as `top right`, a number, a name, or a list of names. "
        "A box or a point is the model's own numbers."
    )
    unit: str | None = Field(None, exclude_if=lambda unit: unit is None, description="Of a quantity.")
    partial: bool = Field(False, exclude_if=lambda it: not it, description="Of a set that may hold more.")

    def __str__(self) -> str:
        if isinstance(self.value, tuple):
            return ", ".join(map(str, self.value)) + AND_MORE * self.partial or "none"
        return f"{self.value} {self.unit or ''}".strip()


def support(claim: Claim, other: Claim) -> Stance:
    """How `other` stands to `claim`. "Top left" supports "left", which does not support "top left"."""
    if (claim.partial or other.partial) and {claim.kind, other.kind} <= {"choice", "set"}:
        return _of_open_sets(claim, other)
    if claim.kind != other.kind:
        are_names = {claim.kind, other.kind} == {"choice", "set"}
        return _stance(str(claim) == str(other)) if are_names else "conflicts"
    match claim.value, other.value:
        case str(own), str(theirs) if claim.kind == "place":
            wanted, given = set(own.split()), set(theirs.split())
            return "agrees" if wanted <= given else "differs" if given < wanted else "conflicts"
        case int() | float() as own, int() | float() as theirs:
            (size, unit), (other_size, other_unit) = (
                in_small_units(own, claim.unit),
                in_small_units(theirs, other.unit),
            )
            return _stance(unit == other_unit and math.isclose(size, other_size))
        case tuple(own), tuple(theirs) if claim.kind in {"box", "point"}:
            return _stance(_coincide([*map(float, own)], [*map(float, theirs)]))
    return _stance(claim.value == other.value)


def _of_open_sets(claim: Claim, other: Claim) -> Stance:
    own, theirs = ({*it.value} if isinstance(it.value, tuple) else {it.value} for it in (claim, other))
    if claim.partial and own <= theirs:
        return "agrees"
    return "differs" if other.partial and (claim.partial or theirs <= own) else "conflicts"


def in_small_units(size: float, unit: str | None) -> tuple[float, str | None]:
    factor, small = _UNITS.get(unit or "", (1, unit))
    return size * factor, small


def _stance(is_same: bool) -> Stance:
    return "agrees" if is_same else "conflicts"


def _coincide(first: Sequence[float], second: Sequence[float]) -> bool:
    if len(first) == 2:
        return math.dist(first, second) <= _SAME_POINT * max(*first, *second)
    # Models give two corners. Numbers that cannot be those are a corner, a width and a height.
    if not all(box[0] < box[2] and box[1] < box[3] for box in (first, second)):
        first, second = ([box[0], box[1], box[0] + box[2], box[1] + box[3]] for box in (first, second))
    shared = _area([*map(max, first[:2], second[:2]), *map(min, first[2:], second[2:])])
    return first == second or shared >= _SAME_BOX * (_area(first) + _area(second) - shared) > 0


def _area(box: Sequence[float]) -> float:
    return max(0, box[2] - box[0]) * max(0, box[3] - box[1])
