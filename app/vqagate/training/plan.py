"""What a training is asked to do, and each architecture's defaults."""

from dataclasses import dataclass
from pathlib import Path

from vqagate.models.tuned.manifest import Architecture

QUESTION_ENCODER = "sentence-transformers/all-mpnet-base-v2"
_DINO, _VIT, _GPT2 = "facebook/dinov2-small", "google/vit-base-patch16-224", "openai-community/gpt2"


@dataclass(frozen=True)
class Recipe:
    """Training goes in rounds, and each ends with a validation and a checkpoint."""

    image_encoder: str
    language_model: str | None
    patches: int
    views: int  # of each frame: itself, then mirrored and recoloured ones
    learning_rate: float
    frames_per_step: int
    frames_per_round: int
    rounds: int
    patience: int
    validation_frames: int
    measured_rows: int
    least_final_rounds: int = 1


RECIPES: dict[Architecture, Recipe] = {
    "compact": Recipe(_DINO, None, 448, 2, 2e-3, 16, 800, 20, 4, 500, 3000, least_final_rounds=6),
    "surgicalgpt": Recipe(_VIT, _GPT2, 196, 2, 1e-3, 2, 200, 40, 5, 50, 600),
    "pitvqa": Recipe(_VIT, _GPT2, 196, 2, 5e-4, 4, 400, 40, 5, 100, 600),
    # Its image encoder only tells unfamiliar frames. A second view would double the backbone's own encoding.
    "lora": Recipe(_DINO, None, 196, 1, 3e-4, 4, 64, 40, 3, 24, 100),
}


@dataclass(frozen=True)
class Plan:
    dataset: Path
    architecture: Architecture
    recipe: Recipe
    question_encoder: str = QUESTION_ENCODER
    system_prompt: str = ""
    hold_out: tuple[str, ...] = ()
    validate_on: tuple[str, ...] = ()
    variant: str | None = None
    limit: int | None = None
    paraphrases: Path | None = None  # None trains on the data set's own wording alone
    boxes: Path | None = None
    mirror: bool = True
    seed: int = 0
    max_minutes: float | None = None
