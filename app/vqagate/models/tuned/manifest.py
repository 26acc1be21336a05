"""`vqagate.json`: what a fine-tuned folder holds, what it builds on, and how it was made."""

import json
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field, JsonValue, ValidationError

from vqagate.core.errors import SetupError
from vqagate.data.fields import reading
from vqagate.models.runtime.files import TUNED_MANIFEST

FORMAT_VERSION = 3
WEIGHTS_FILE = "weights.safetensors"
RANGE_FILE = "range.safetensors"
REPERTOIRE_FILE, SELECTOR_FILE = "repertoire.json", "selector.json"  # from format 2
TOKENIZER_FILE = "tokenizer.json"  # of `compact` in format 1

Architecture = Literal["compact", "surgicalgpt", "pitvqa", "lora"]


class Base(BaseModel):
    """A pretrained model that the folder names and does not copy."""

    name: str
    weights: str  # a digest, because what was learnt fits only these very weights


class Design(BaseModel):
    """All that is needed to build the network again."""

    architecture: Architecture
    image_encoder: Base
    question_encoder: Base | None  # from format 3, only of `surgicalgpt` and `pitvqa`
    language_model: Base | None  # `compact` has none
    grid: tuple[int, int]  # rows and columns of patches
    system_prompt: str = ""
    # In format 2, the encoder's layers that `compact` reads, counted from 1.
    layers: list[int] = Field([], exclude_if=lambda layers: not layers)
    members: int = Field(0, exclude_if=lambda members: not members)  # of `compact`, from format 2
    # How many of the encoder's last blocks were tuned; from format 3.
    tuned_blocks: int = Field(0, exclude_if=lambda blocks: not blocks)


class Cases(BaseModel):
    trained: list[str]
    validation: list[str]  # they chose when to stop
    held_out: list[str]


class Accuracy(BaseModel):
    """Of greedy answers, by the clinical label, on cases whose rows never changed a weight."""

    cases: list[str]
    rows: int
    overall: float
    by_type: dict[str, float]


class Manifest(BaseModel):
    format_version: int = FORMAT_VERSION
    design: Design
    cases: Cases
    # The other names of the trained and the validation cases, such as those of a patient's videos.
    seen_aliases: list[str] = Field([], exclude_if=lambda aliases: not aliases)
    training: dict[str, JsonValue]
    history: list[dict[str, float]] = []
    accuracy: Accuracy | None = None


def read_manifest(folder: Path) -> Manifest:
    path = folder / TUNED_MANIFEST
    try:
        with reading(folder):
            fields = json.loads(path.read_bytes())
        if fields["format_version"] > FORMAT_VERSION:
            raise SetupError(
                f"{folder} has a format newer than this vqagate reads ({FORMAT_VERSION}). Upgrade it."
            )
        return Manifest.model_validate(fields)
    except (ValueError, LookupError, TypeError, ValidationError):
        raise SetupError(f"{path} is damaged. Copy the whole folder again.") from None
