"""The calibration file, format 3 (docs/reference/formats.md)."""

import json
import shlex
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, JsonValue, model_validator

from vqagate.core.decision import Answerer, Certificate, Scope, Share
from vqagate.core.errors import DataError
from vqagate.core.policy import SPECIALIST
from vqagate.core.question_types import ALL_TYPES, YES, QuestionType
from vqagate.core.selector import GATE, Selector
from vqagate.data.fields import read_lines, reading, validated
from vqagate.limits import MIB

FORMAT_VERSION = 3
MAX_FILE_BYTES = 16 * MIB
USUAL_CONFIDENCE = 0.95
PromiseName = Literal["confident", "average"]


class Counts(BaseModel):
    rows: int
    served: int
    wrong: int  # among the served, or among the checked
    # In a review sample, how many of the served answers were drawn, if not all.
    checked: int | None = Field(None, exclude_if=lambda checked: checked is None)

    @property
    def judged(self) -> int:
        return self.served if self.checked is None else self.checked

    @property
    def error(self) -> float | None:
        return self.wrong / self.judged if self.judged else None


class Origin(BaseModel):
    """What `calibrate` was given, beyond what the rest of the file says."""

    run: str
    methods: str
    vocabulary: list[str] = []
    config: str | None = Field(None, exclude_if=lambda config: config is None)  # the file of settings


class LiveBound(BaseModel):
    """The same bound for a live session, found by running its rule over the run's sequences."""

    rule: str
    statement: str
    thresholds: dict[str, Share]
    frame_seconds: float  # the median time between the frames of a sequence
    tested: Counts


class Calibration(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    version: int = FORMAT_VERSION
    certified: bool
    scope: Scope
    max_risk: float = Field(gt=0, lt=1)
    confidence: float | None = Field(None, gt=0, lt=1)  # None for the promise `average`
    statement: str
    coverage: Share  # this, `risk` and the counts are of the rows that were not fitted on
    risk: Share | None = None
    label: str
    notes: list[str] = []
    fitted_rows: int
    tested: Counts
    by_case: dict[str, Counts] = {}
    by_type: dict[str, Counts] = {}
    # How the run was recorded; None when it does not say.
    configuration: dict[str, JsonValue] | None = None
    scored_with: dict[str, JsonValue]
    scorer: Selector
    thresholds: dict[str, Share]  # by question type, or else under "all"
    score_quantiles: list[Share]
    question_types: list[QuestionType] = []
    # The plug-ins whose scores or vetoes it rests on, each with its version.
    signals: dict[str, str] = Field({}, exclude_if=lambda signals: not signals)
    # The built-in checks that its run had the evidence for.
    checks: list[str] = Field([], exclude_if=lambda checks: not checks)
    # The types of question that have a bound of their own. The other types then share `max_risk`.
    own_bounds: dict[str, Share] | None = Field(None, exclude_if=lambda bounds: bounds is None)
    # Whether the bound is on the mean of the cases' error rates, as it always is from format 3 on.
    per_case: bool = Field(False, exclude_if=lambda per_case: not per_case)
    live: LiveBound | None = Field(None, exclude_if=lambda live: live is None)
    origin: Origin | None = Field(None, exclude_if=lambda origin: origin is None)
    # Formats 1 and 2 have none of these.
    promise: PromiseName | None = Field(None, exclude_if=lambda promise: promise is None)
    operations: int | None = Field(None, exclude_if=lambda operations: operations is None)  # tested on
    fitted_on: list[str] = Field([], exclude_if=lambda cases: not cases)  # set aside for the selector

    @model_validator(mode="after")
    def _only_the_average_lacks_a_confidence(self) -> Self:
        if (self.confidence is None) != (self.promise == "average"):
            raise ValueError("confidence must be given, except for the promise average, which has none")
        return self

    @property
    def bounds(self) -> dict[str, float]:
        """For each group of answers that is served, under the name of its threshold."""
        return {group: (self.own_bounds or {}).get(group, self.max_risk) for group in self.thresholds}

    @property
    def answerer(self) -> Answerer:
        """Whose it is in a gate with two models. A specialist's run is recorded as if it were alone."""
        return "backbone" if self.configuration is None or SPECIALIST in self.configuration else "specialist"

    @property
    def certificate(self) -> Certificate:
        """Its figure is the loosest bound, which is true of every answer. The statement names each."""
        loosest = {"max_risk": max(self.bounds.values(), default=self.max_risk)}
        return Certificate(**self.model_dump(include=set(Certificate.model_fields)) | loosest)

    def renewal_command(self, path: Path, plug_ins: Iterable[str]) -> str:
        """It makes the file at `path` again. One that does not name its run gets a placeholder."""
        origin = self.origin or Origin(run="RUN.jsonl", methods=",".join(self.scorer.weights or [GATE]))
        methods = ",".join(dict.fromkeys([*origin.methods.split(","), *plug_ins]))
        flags = ["--max-risk", f"{self.max_risk:g}"]
        flags += ["--confidence", f"{self.confidence:g}"] if self.confidence else ["--promise", "average"]
        flags += ["--label", self.label, "--methods", methods]
        if SPECIALIST in (self.configuration or {}):
            flags += ["--answered-by", "backbone"]
        if self.question_types and self.own_bounds is None:
            flags += ["--by-type"]
        for name, bound in (self.own_bounds or {}).items():
            flags += ["--own-risk", f"{name}={bound:g}"]
        for each in origin.vocabulary:
            flags += ["--vocabulary", each]
        if origin.config:
            flags += ["--config", origin.config]
        return shlex.join(["vqagate", "calibrate", origin.run, *flags, "--out", str(path.absolute())])


def questions_under(group: str) -> str:
    if group == ALL_TYPES:
        return "the other questions"
    return f"{group.removesuffix(YES)} questions{' (other than a plain no)' * group.endswith(YES)}"


def state_promise(bounds: Mapping[str, float], confidence: float | None, operations: int) -> str:
    """One sentence: in which operations, of which answers, and how surely. `bounds` is by group."""
    questions: dict[float, list[str]] = {}
    for group in sorted(bounds.keys() - {ALL_TYPES}):
        questions.setdefault(bounds[group], []).append(f"to {questions_under(group)}")
    shares = [
        f"at most {percent(bound)} of the answers that the gate gives {', and likewise '.join(kinds)}"
        for bound, kinds in sorted(questions.items())
    ]
    if ALL_TYPES in bounds:
        which = "its other answers" if shares else "the answers that the gate gives"
        shares.append(f"at most {percent(bounds[ALL_TYPES])} of {which}")
    opening = f"In a typical new operation like the {operations} that were tested, {' and '.join(shares)}"
    if confidence is None:
        return (
            f"{opening} are expected to be wrong; this is an average over operations and over calibrations, "
            "so a single operation, or this calibration, can be worse."
        )
    return (
        f"{opening} are wrong, with {percent(confidence)} confidence; this is an average over operations, "
        "so a single one can be worse."
    )


def percent(share: float) -> str:
    return f"{round(100 * share, 6):g}%"


def read_calibration(path: Path) -> Calibration:
    with reading(path):
        size = path.stat().st_size
    if size > MAX_FILE_BYTES:
        raise DataError(f"{path} is larger than {MAX_FILE_BYTES // MIB} MB, so it is no calibration file.")
    try:
        fields = json.loads("".join(read_lines(path)))
    except (ValueError, RecursionError) as error:
        cause = f"line {error.lineno}: {error.msg}" if isinstance(error, json.JSONDecodeError) else "too deep"
        raise DataError(f"{path} is not a calibration file: it is not valid JSON ({cause}).") from None
    if not isinstance(fields, dict) or not isinstance(version := fields.get("version"), int):
        raise DataError(f"{path} is not a calibration file: it has no version.")
    if version > FORMAT_VERSION:
        raise DataError(f"{path}: format {version} is newer than this vqagate reads. Upgrade it.")
    return validated(Calibration, fields, path)
