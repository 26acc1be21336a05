"""From a labelled run to a calibration: all that `vqagate calibrate` does, but for printing and saving."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from vqagate.calibration.certify import Calibrated, certify
from vqagate.calibration.eligibility import EligibleRows
from vqagate.calibration.observations import Observation, candidate_policy, observe, usable_scores
from vqagate.calibration.rows import Goal
from vqagate.calibration.sample import SAMPLE_SIZE
from vqagate.calibration.sequences import Sequences
from vqagate.config import wiring
from vqagate.config.calibration import lacks_probe
from vqagate.config.description import bound_part, describe_scoring
from vqagate.config.policies import Policies
from vqagate.config.settings import Settings
from vqagate.core.configuration import Configuration, differences
from vqagate.core.errors import DataError
from vqagate.core.evidence import PERTURBED, UNFAMILIAR
from vqagate.core.policy import MIRROR, PREMISE, Policy
from vqagate.core.selector import DISAGREEMENT, GATE
from vqagate.core.signal import Signal
from vqagate.data.calibration_file import Calibration, Origin
from vqagate.data.runs.summary import RunSummary, summarize_run
from vqagate.labels import read_vocabulary
from vqagate.signals.mirror import gives_a_side

Progress = Callable[[Iterable[Observation], str, int], Iterator[Observation]]
_NO_CONFIGURATION = (
    "The run recorded no configuration, so nothing ties this calibration to a backbone. "
    "No decision will state the bound, and the gate will serve no more than the default policy."
)


def calibrate(
    rows: EligibleRows,
    goal: Goal,
    settings: Settings,
    config: Path | None,
    signals: Sequence[Signal] | None,
    vocabulary_files: Sequence[Path],
    attempts: Sequence[Calibration],
    with_progress: Progress,
) -> Calibrated:
    """`signals` are those that the selector may use beside the gate's own. Without any, the run decides.

    `config` is the file that the settings came from, for the command that makes the calibration again.
    """
    # All that can be refused is refused before a model loads.
    vocabulary, summary = read_vocabulary(vocabulary_files), summarize_run(rows.path, rows)
    signals = usable_scores(summary) if signals is None else signals
    policies = Policies.of(settings.without_calibration(), others=signals)
    policy = candidate_policy(policies, [each.name for each in signals])
    checks = [it for it in (*policy.frame_checks, MIRROR) if policies.needs_of([it]) <= summary.holds]
    if MIRROR not in checks and not any(gives_a_side(row.evidence) for row in rows if not row.error):
        checks.append(MIRROR)  # it would have had nothing to ask
    checks = [name for name in checks if name != MIRROR or MIRROR in policy.cross_checks]
    _require_usable(summary, policies, policy, goal)
    configuration = _recorded_configuration(summary, PERTURBED in policy.needs)
    notes = [*([] if configuration else [_NO_CONFIGURATION]), *rows.notes, *_notes_on(summary, goal)]

    settings = wiring.resolve(settings)
    aligners = wiring.lazy_aligners(settings)
    aligners.load(policy.needs)
    observing = observe(rows, policy, checks, aligners, goal.label, vocabulary)
    observations = list(with_progress(observing, "Scoring", summary.rows))
    if any(each.lot is not None for each in observations):
        notes.append(
            f"Each operation's error rate is estimated from up to {SAMPLE_SIZE} of its served answers."
        )
    if failed := sum(each.signal_failed for each in observations):
        notes.append(f"A check could not run on {failed} rows, which count as withheld.")
    if isinstance(sequences := Sequences.of(observations, rows, goal.label, vocabulary), str):
        notes, sequences = [*notes, sequences], None

    origin = Origin(
        run=str(rows.path.absolute()),
        methods=",".join(each.name for each in signals) or GATE,
        vocabulary=[str(each.absolute()) for each in vocabulary_files],
        config=str(config.absolute()) if config else None,
    )
    of_this_gate = [
        each
        for each in attempts
        if each.configuration == configuration and each.origin and each.origin.methods == origin.methods
    ]
    result = certify(observations, goal, aligners["multilingual"], sequences, of_this_gate)

    found, plug_ins = result.calibration, policies.plug_in_versions
    used = policies.needs_of([DISAGREEMENT, *plug_ins, *found.scorer.inputs.values()])
    # A fine-tuned backbone, which has a range, is never probed.
    is_probed = found.certified and configuration and UNFAMILIAR not in summary.holds
    probes = {PREMISE: settings.premise_probe, MIRROR: settings.mirror_probe}
    lacking = [
        lacks_probe(name) for name, is_on in probes.items() if is_probed and is_on and name not in checks
    ]
    provenance = {
        "configuration": configuration,
        "scored_with": describe_scoring(settings, aligners, used),
        "signals": plug_ins,
        "checks": checks,
        "origin": origin,
        "notes": [*notes, *found.notes],
    }
    return replace(result, calibration=found.model_copy(update=provenance), advice=lacking + result.advice)


def _require_usable(summary: RunSummary, policies: Policies, policy: Policy, goal: Goal) -> None:
    summary.require_observers(policies.observer_versions)
    for name in policy.scores:
        if lack := summary.lacks(policies.needs_of([name])):
            raise DataError(f"{name} cannot score {summary.path}. {lack}")
    if (goal.by_type or goal.own_bounds) and not summary.has_types:
        flag = "--by-type" if goal.by_type else "--own-risk"
        raise DataError(f"{flag} needs a `type` in the rows, and {summary.path} has none.")
    if summary.rows_without_case and (summary.has_frames or summary.rows_without_case < summary.rows):
        raise DataError(
            f"{summary.rows_without_case} rows of {summary.path} name no case, and frames of one "
            "operation are not independent. Add `case` to each row, or export with --day-as-case."
        )


def _recorded_configuration(summary: RunSummary, perturbs: bool) -> Configuration | None:
    if any(each and each.get("early_stopping") for each in summary.configurations):
        raise DataError(
            f"{summary.path} was recorded with early stopping, and a calibration needs every sample. "
            "Record the decisions to review without VQAGATE_EARLY_STOPPING."
        )
    if any(each and each.get("live") for each in summary.configurations):
        raise DataError(
            f"{summary.path} holds a live session's changes, which are no fair sample of its frames. "
            "Run `generate` on a data set with `time`."
        )
    first, *others = [bound_part(each, perturbs) for each in summary.configurations]
    for other in others:
        if other != first:
            changed = differences(first, other) if first and other else ["some rows record none"]
            raise DataError(
                f"{summary.path} mixes configurations, and a calibration is for one: {'; '.join(changed)}."
            )
    return first


def _notes_on(summary: RunSummary, goal: Goal) -> Iterator[str]:
    """What limits the certificate."""
    # Most rows of a sample need no review. The advice counts those that do.
    if warning := replace(summary, doubts=summary.doubts - Counter(waiting=summary.rows)).doubt_warning:
        yield warning
    if goal.label == "rouge":
        yield '"Wrong" is by the ROUGE-L label, which accepts "left top" for "right bottom".'
