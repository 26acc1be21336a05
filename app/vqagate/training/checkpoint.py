"""A training's whole state after a round, in one safetensors file that is replaced atomically."""

from dataclasses import dataclass, field
from pathlib import Path

from pydantic import BaseModel, JsonValue
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from vqagate.core.errors import DataError
from vqagate.core.files import staged

CHECKPOINT_FILE = "checkpoint.safetensors"


class Progress(BaseModel):
    plan: dict[str, JsonValue]
    history: list[dict[str, float]] = []
    best_round: int = 0
    stopped_at: int | None = None  # the last round before the final ones
    merged_after: int | None = None  # the last round in which `compact`'s members left cases out
    seconds: float = 0


@dataclass
class Checkpoint:
    progress: Progress
    groups: dict[str, dict[str, Tensor]] = field(default_factory=dict)

    def save(self, folder: Path) -> None:
        tensors = {
            f"{group}/{name}": value.detach().cpu().contiguous()
            for group, named in self.groups.items()
            for name, value in named.items()
        }
        # Not `save`, which would hold the optimizer's state in memory a second time.
        with staged(path := folder / CHECKPOINT_FILE, replace=True) as partial:
            try:
                save_file(tensors, partial, {"progress": self.progress.model_dump_json()})
            except SafetensorError as error:
                raise DataError(f"{path} cannot be written: {error}.") from None

    @classmethod
    def load(cls, folder: Path) -> "Checkpoint":
        path = folder / CHECKPOINT_FILE
        try:
            with safe_open(path, "pt") as file:
                checkpoint = cls(Progress.model_validate_json(file.metadata()["progress"]))
                for key in file.keys():  # noqa: SIM118 (it is no dict)
                    group, _, name = key.partition("/")
                    checkpoint.groups.setdefault(group, {})[name] = file.get_tensor(key).clone()
        except (SafetensorError, ValueError, LookupError, TypeError):
            raise DataError(f"{path} is damaged. Delete the folder to train from the start.") from None
        return checkpoint
