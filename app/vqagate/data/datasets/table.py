"""A data set as one JSONL or CSV file."""

from pathlib import Path

from pydantic import BaseModel, Field

from vqagate.core.limits import MAX_ANSWER_CHARS
from vqagate.core.tables import Seconds, Text, read_rows
from vqagate.data.datasets.example import Example


class _Row(BaseModel):
    image: Text
    question: Text
    reference: Text = Field(max_length=MAX_ANSWER_CHARS)
    key: Text | None = None
    type: Text | None = None
    case: Text | None = None
    time: Seconds = None


def read_table(path: Path) -> list[Example]:
    folder, spellings, examples = path.absolute().parent, dict[str, str](), []
    for number, (place, row) in enumerate(read_rows(path, _Row)):
        # Otherwise holding out "op5" would train on "Op5".
        row.case = row.case and spellings.setdefault(row.case.casefold(), row.case)
        # A list made on Windows has backslashes in its paths.
        image = folder / row.image.replace("\\", "/")
        examples.append(Example(number, place, image, **row.model_dump(exclude={"image"})))
    return examples
