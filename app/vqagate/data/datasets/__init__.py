"""Labelled questions about frames, from a table or from a published folder layout."""

from pathlib import Path

from vqagate.core.errors import DataError
from vqagate.data.datasets.example import Example, check_frames, refuse_faults
from vqagate.data.datasets.folders import Split, read_folder
from vqagate.data.datasets.table import read_table

__all__ = ["Example", "Split", "check_frames", "read_dataset"]


def read_dataset(path: Path, split: Split | None = None, variant: str | None = None) -> list[Example]:
    if path.is_dir():
        examples = read_folder(path, split or Split.VALIDATION, variant)
    elif variant or split not in {None, Split.ALL}:
        raise DataError("--split and --variant apply to EndoVis18-VQA and PitVQA folders, not to a file.")
    else:
        examples = read_table(path)
    if not examples:
        raise DataError(f"{path} holds no questions.")
    refuse_faults([f"{each.place}: no image at {each.image}." for each in examples if not each.has_image])
    return examples
