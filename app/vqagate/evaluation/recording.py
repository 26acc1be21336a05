"""Asks the gate each question of a data set."""

from collections.abc import Iterable, Iterator
from functools import lru_cache

from vqagate.core.configuration import Configuration
from vqagate.core.errors import ModelError, VqagateError
from vqagate.data.datasets import Example, open_image
from vqagate.data.datasets.selection import stable_number
from vqagate.data.runs.rows import RunRow
from vqagate.gate.gate import Gate

# So many failures on end mean a broken model or device, and going on would only fill the run with them.
MAX_FAILURES_ON_END = 10


def record(gate: Gate, examples: Iterable[Example], configuration: Configuration) -> Iterator[RunRow]:
    """A row's random numbers depend only on the seed and its position, so resuming changes no row."""
    frame_at, failures = lru_cache(maxsize=1)(open_image), 0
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
            seen_in_training=example.group in gate.parts.generator.seen_cases or None,
            configuration=configuration,
        )
        seed = stable_number("sample", configuration["seed"], example.number)
        try:
            evidence = gate.record(frame_at(example.image), example.question, seed)
        except Exception as error:
            # Another library's message may quote the question.
            row.error = str(error) if isinstance(error, VqagateError) else type(error).__name__
            failures += 1
        else:
            row = RunRow(**row.model_dump() | evidence.encode())
            failures = 0
        yield row
        if failures == MAX_FAILURES_ON_END:
            raise ModelError(
                f"{failures} rows failed on end, the last at {example.place} ({row.error}). They are in the "
                "run as failures: delete their lines to have them tried again."
            )
