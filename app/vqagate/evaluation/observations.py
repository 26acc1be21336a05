"""A run as `calibrate` needs it: each row's label and signals, and where the rows came from."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from vqagate.calibration.file import Scope
from vqagate.configuration import Configuration, bound_part, differences
from vqagate.errors import DataError
from vqagate.evaluation.labels import Label, Vocabulary, judge
from vqagate.evaluation.metrics.caveats import training_warning
from vqagate.evaluation.runs.rows import read_run
from vqagate.evaluation.runs.survey import Survey, review_warning
from vqagate.gate.calibrated import screen
from vqagate.gate.evidence import Evidence
from vqagate.gate.methods import METHODS, Method
from vqagate.records import Aligners

NO_CONFIGURATION = (
    "The run recorded no configuration, so nothing ties this calibration to a backbone. "
    "The service will apply its thresholds, but no decision will state the bound."
)


@dataclass(frozen=True, slots=True)
class Observation:
    question: str
    type: str | None
    case: str | None
    wrong: bool
    signals: dict[str, float] | None  # None for a row that no calibration may serve


def observe(
    survey: Survey, methods: Sequence[Method], aligners: Aligners, label: Label, vocabulary: Vocabulary
) -> Iterator[Observation]:
    for _, row in read_run(survey.path):
        # SNNE stands in for the reported method: it costs nothing, and its fail-closed checks are the same.
        signals = None if row.error else screen(Evidence(row.draw, aligners), METHODS["snne"], methods)[1]
        case = row.case and row.case.casefold()
        yield Observation(row.question, row.type, case, not judge(row, vocabulary).right(label), signals)


def recorded_configuration(survey: Survey, perturbs: bool) -> Configuration | None:
    if any(each and each.get("early_stopping") for each in survey.configurations):
        raise DataError(
            f"{survey.path} was recorded with early stopping, and a calibration needs every sample. "
            "Record the decisions to review without VQAGATE_EARLY_STOPPING."
        )
    first, *others = [bound_part(each, perturbs) for each in survey.configurations]
    for other in others:
        if other != first:
            changed = differences(first, other) if first and other else ["some rows record none"]
            raise DataError(
                f"{survey.path} mixes configurations, and a calibration belongs to one: {'; '.join(changed)}."
            )
    return first


def notes_on(survey: Survey, scope: Scope, label: Label, recorded: bool) -> list[str]:
    """What limits the certificate. It raises where the scope cannot be had at all."""
    notes = [] if recorded else [NO_CONFIGURATION]
    if scope == "new-cases" and survey.rows_without_case:
        if survey.rows_without_case < survey.rows or survey.has_frames:
            raise DataError(
                f"{survey.rows_without_case} rows of {survey.path} name no case, and frames of one operation "
                "are not independent. Add `case` to each row, or use --scope these-cases."
            )
        notes.append(
            "No row names a case or a frame, so the bound assumes that each row is a case of its own."
        )
    notes += filter(None, [training_warning(survey), review_warning(survey.reviewed_share)])
    if label == "rouge":
        notes.append('"Wrong" is by the ROUGE-L label, which accepts "left top" for "right bottom".')
    return notes
