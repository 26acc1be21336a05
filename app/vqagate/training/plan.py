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
    rounds: int  # at most; 0 leaves it to `passes`
    patience: int
    validation_frames: int
    measured_rows: int
    # For `compact`, which trains for a set time.
    passes: int = 0  # over the frames
    least_rounds: int = 0
    tuned_blocks: int = 0  # the image encoder's last ones
    encoder_learning_rate: float = 0.0
    weight_decay: float = 0.05


RECIPES: dict[Architecture, Recipe] = {
    "compact": Recipe(_DINO, None, 252, 1, 1.5e-3, 12, 600, 0, 0, 0, 3000, 2, 3, 6, 4e-5, 0.4),
    "surgicalgpt": Recipe(_VIT, _GPT2, 196, 2, 1e-3, 2, 200, 40, 5, 50, 600),
    "pitvqa": Recipe(_VIT, _GPT2, 196, 2, 5e-4, 4, 400, 40, 5, 100, 600),
    # Its image encoder only tells unfamiliar frames. A second view would double the backbone's own encoding.
    "lora": Recipe(_DINO, None, 196, 1, 3e-4, 4, 64, 40, 3, 24, 100),
}


@dataclass(frozen=True)
class Plan:
    datasets: tuple[Path, ...]
    architecture: Architecture
    recipe: Recipe
    question_encoder: str = QUESTION_ENCODER
    system_prompt: str = ""
    hold_out: tuple[str, ...] = ()
    validate_on: tuple[str, ...] = ()
    ignore_splits: bool = False  # the data sets' own
    independent_frames: bool = False  # a frame of no case may then stand for one
    variant: str | None = None
    case_pattern: str | None = None
    limit: int | None = None
    paraphrases: Path | None = None  # None trains on the data set's own wording alone
    boxes: tuple[Path, ...] = ()
    mirror: bool = True
    seed: int = 0
    max_minutes: float | None = None

    @property
    def is_generative(self) -> bool:
        """It writes its answers, where `compact` chooses among those that it has seen."""
        return self.architecture != "compact"
