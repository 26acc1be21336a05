"""The baseline that sees no frame: it gives each question its commonest true answer in the run."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from vqagate.core.language.premises import says_absent
from vqagate.evaluation.assessment import RowResult
from vqagate.scoring.tokens import words

# A question that is asked less often would find its own answer the commonest.
_FEWEST_ROWS = 5


class Guess(NamedTuple):
    right: bool
    doubt: float  # the share of the question's rows that have another answer


def true_answer(row: RowResult) -> str:
    return " ".join(words(row.key))


def kind_of_answer(row: RowResult) -> str:
    said = true_answer(row)
    return said if said in {"yes", "no"} else "not visible" if says_absent(said) else "other"


def blind_guesses(rows: Sequence[RowResult]) -> dict[int, Guess]:
    """By line. Rare questions are pooled by their first word."""
    asked = Counter(row.template for row in rows)
    pools = [
        it.template if asked[it.template] >= _FEWEST_ROWS else it.template.partition(" ")[0] for it in rows
    ]
    answers: dict[str, Counter[str]] = defaultdict(Counter)
    for pool, row in zip(pools, rows, strict=True):
        answers[pool][true_answer(row)] += 1
    guesses = {}
    for pool, row in zip(pools, rows, strict=True):
        [(commonest, count)] = answers[pool].most_common(1)
        guesses[row.line] = Guess(true_answer(row) == commonest, 1 - count / answers[pool].total())
    return guesses
