"""From a model's name to a folder of its files. The network is used only for what is not on disk."""

import hashlib
import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from huggingface_hub.errors import HFValidationError, IncompleteSnapshotError, LocalEntryNotFoundError

from vqagate.core.errors import SetupError
from vqagate.data.fields import reading
from vqagate.models.runtime.hub import SMALL_FILES, WEIGHT_NAMES, HubModel, shards

TUNED_MANIFEST = "vqagate.json"
# A model whose config has one of these keys cannot read its input without one of these files.
_READERS = (
    ({"vision_config", "image_size", "patch_size"}, ("preprocessor_config.json", "processor_config.json")),
    ({"text_config", "vocab_size"}, ("tokenizer.json", "vocab.*", "*.model")),
)


class ModelFiles:
    def __init__(self, models_dir: Path) -> None:
        self._models_dir = models_dir
        # Outside a checkout there is no models folder, and the user's own Hugging Face cache serves.
        self._cache = models_dir / "hub" if models_dir.is_dir() else None

    def folder_holding(self, name: str, file: str) -> Path | None:
        given = Path(name).expanduser()
        folders = [given, self._models_dir / name]
        if len(given.parts) == 2 and not given.is_absolute():
            folders.append(self._models_dir / given.name)
        for folder in folders:
            with reading(folder):
                if (folder / file).is_file():
                    return folder
        return None

    def on_disk(self, name: str) -> Path | None:
        if folder := self.folder_holding(name, "config.json"):
            return folder
        if Path(name).expanduser().is_dir():
            raise SetupError(
                f"The folder {name} holds no config.json and no {TUNED_MANIFEST}. Name the folder of one "
                "model's files, or let `vqagate finetune` finish there."
            )
        for cache in dict.fromkeys([self._cache, None]):
            with suppress(LocalEntryNotFoundError, IncompleteSnapshotError, HFValidationError):
                folder = replace(self.on_hub(name), cache=cache).snapshot(local_files_only=True)
                if (folder / "config.json").is_file() and _has_weights(folder) and _has_readers(folder):
                    return folder
        return None

    def fetched(self, name: str) -> Path:
        return self.on_disk(name) or self.on_hub(name).download_weights()

    def on_hub(self, name: str) -> HubModel:
        return HubModel(name, self._cache, self._models_dir / Path(name).name)


def weights_digest(folder: Path) -> str:
    """Of the weights that get loaded, whatever else was downloaded beside them."""
    patterns = ("model*.safetensors", "*.bin", "*.safetensors")
    return fingerprint(folder, [pattern for pattern in patterns if any(folder.glob(pattern))][:1])


def fingerprint(
    folder: Path, patterns: Sequence[str] = (*SMALL_FILES, "*.safetensors", "pytorch_model*.bin")
) -> str:
    """A digest of a model's weights, configs and tokenizer, wherever the folder lies."""
    digest = hashlib.sha256()
    for path in sorted({path for pattern in patterns for path in folder.glob(pattern)}):
        with path.open("rb") as file:
            digest.update(path.name.encode() + hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:16]


def _has_weights(folder: Path) -> bool:
    """False after a download that was interrupted."""
    for name in WEIGHT_NAMES:
        index = folder / f"{name}.index.json"
        if all((folder / shard).is_file() for shard in (shards(index) if index.is_file() else [name])):
            return True
    return False


def _has_readers(folder: Path) -> bool:
    """False where another program fetched only the model, and not its processor or its tokenizer."""
    keys = json.loads((folder / "config.json").read_bytes()).keys()
    return all(any(any(folder.glob(it)) for it in files) for signs, files in _READERS if signs & keys)
