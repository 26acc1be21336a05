"""QA-SNNE at other values of beta, from the alignments that it has already. At 0 it is plain SNNE."""

import math
from collections.abc import Sequence
from statistics import median

import numpy as np

from vqagate.evaluation.metrics.bootstrap import estimate, resample
from vqagate.evaluation.metrics.ranking import Ranking
from vqagate.evaluation.metrics.summary import Figures, case_of
from vqagate.evaluation.row_result import RowResult


def beta_sweep(rows: Sequence[RowResult], method: str, betas: Sequence[float]) -> list[Figures]:
    """`betas` are those of the rows' own sweeps, and begin with 0. It is empty if no row has one."""
    sweeps = [row.outcomes[method].sweep for row in rows]
    if not any(sweeps):
        return []
    wrong = np.array([not row.right for row in rows], dtype=np.float64)
    answered = np.array([row.error is None for row in rows])
    rankings = [Ranking([it[at].rank if it else math.inf for it in sweeps]) for at in range(len(betas))]
    draws = resample(
        [case_of(row) for row in rows],
        lambda weights: {at: it.areas(wrong, weights * answered)[0] for at, it in enumerate(rankings)},
    )
    return [
        {"beta": beta, "effective_samples": median(it[at].effective_samples for it in sweeps if it)}
        | estimate("auroc", draws[at])
        | estimate("auroc_minus_snne", draws[at] - draws[0])
        for at, beta in enumerate(betas)
    ]
