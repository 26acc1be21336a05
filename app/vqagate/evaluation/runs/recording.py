"""Asks the gate each question of a data set."""

from collections.abc import Collection, Iterable, Iterator
from functools import lru_cache

from vqagate.configuration import Configuration
from vqagate.errors import ModelError, VqagateError
from vqagate.evaluation.datasets import Example
from vqagate.evaluation.datasets.selection import stable_number
from vqagate.evaluation.runs.rows import RunRow
from vqagate.gate.gate import Gate
from vqagate.gate.methods import Method
from vqagate.media import open_frame

# So many failures on end mean a broken model or device, and going on would only fill the run with them.
MAX_FAILURES_ON_END = 10


def record(
    gate: Gate, examples: Iterable[Example], methods: Collection[Method], configuration: Configuration
) -> Iterator[RunRow]:
    """A row's random numbers depend only on the seed and its position, so resuming changes no row."""
    frame_at = lru_cache(maxsize=1)(open_frame)
    perturbs = any(method.perturbs for method in methods)
    failures = 0
    for example in examples:
        row = RunRow(
            row=example.number,
            question=example.question,
            original_question=example.original_question,
            reference=example.reference,
            key=example.key,
            type=example.type,
            case=example.case,
            image_path=str(example.image),
            seen_in_training=example.group in gate.backbone.seen_cases or None,
            configuration=configuration,
        )
        seed = stable_number("sample", configuration["seed"], example.number)
        try:
            draw = gate.draw(frame_at(example.image), example.question, methods, seed)
        except Exception as error:
            # Another library's message may quote the question.
            row.error = str(error) if isinstance(error, VqagateError) else type(error).__name__
            failures += 1
        else:
            row.most_likely_answer, row.cut_off = draw.answer.text, draw.answer.cut_off
            row.generated_answers, row.samples_requested = list(draw.samples), draw.samples_requested
            row.perturbed_answers = list(draw.perturbed) if perturbs else None
            row.unfamiliar = list(draw.unfamiliar) or None
            failures = 0
        yield row
        if failures == MAX_FAILURES_ON_END:
            raise ModelError(
                f"{failures} rows failed on end, the last at {example.place} ({row.error}). They are in the "
                "run as failures: delete their lines to have them tried again."
            )
