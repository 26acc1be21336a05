"""From a model's name to a folder of its files. The network is used only for what is not on disk."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from huggingface_hub import list_repo_files, snapshot_download
from huggingface_hub.errors import (
    GatedRepoError,
    HfHubHTTPError,
    HFValidationError,
    IncompleteSnapshotError,
    LocalEntryNotFoundError,
    RepositoryNotFoundError,
)

from vqagate.errors import SetupError

TUNED_MANIFEST = "vqagate.json"
_SMALL_FILES = ["*.json", "*.txt", "*.model", "*.jinja"]
_OTHER_RUNTIMES = ["onnx/*", "openvino/*", "original/*", "coreml/*"]
_WEIGHT_NAMES = ("model.safetensors", "pytorch_model.bin")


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
        return next((folder for folder in folders if (folder / file).is_file()), None)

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
                folder = self._snapshot(name, cache, _SMALL_FILES, local_files_only=True)
                if _has_weights(folder):
                    return folder
        return None

    def fetched(self, name: str) -> Path:
        return self.on_disk(name) or self.download_weights(name)

    def download_description(self, name: str) -> Path:
        """Everything but the weights: enough to tell whether the model will fit."""
        with self._explaining(name):
            return self._snapshot(name, self._cache, _SMALL_FILES)

    def download_weights(self, name: str) -> Path:
        with self._explaining(name):
            has_safetensors = any(file.startswith(_WEIGHT_NAMES[0]) for file in list_repo_files(name))
            weights = "*model*.safetensors" if has_safetensors else "*pytorch_model*.bin"
            return self._snapshot(name, self._cache, [*_SMALL_FILES, weights])

    def _snapshot(
        self, name: str, cache: Path | None, files: list[str], local_files_only: bool = False
    ) -> Path:
        return Path(
            snapshot_download(
                name,
                cache_dir=cache,
                allow_patterns=files,
                ignore_patterns=_OTHER_RUNTIMES,
                local_files_only=local_files_only,
            )
        )

    @contextmanager
    def _explaining(self, name: str) -> Iterator[None]:
        by_hand = f"put its files in {self._models_dir / Path(name).name}"
        try:
            yield
        except HFValidationError as error:
            raise SetupError(f"{name} is neither a model's folder nor a hub name like org/model.") from error
        except Exception as error:
            # The hub client wraps a refusal in "not found locally", so look at the cause as well.
            refusal = next((e for e in (error, error.__cause__) if isinstance(e, HfHubHTTPError)), None)
            if isinstance(refusal, RepositoryNotFoundError) and not isinstance(refusal, GatedRepoError):
                advice = f"was not found. Check the name, set HF_TOKEN if it is private, or {by_hand}"
            elif refusal is not None and refusal.response.status_code in {401, 403}:
                advice = (
                    f"is gated, or access to it was refused. Check the name, accept its terms at "
                    f"https://huggingface.co/{name} and set HF_TOKEN, or {by_hand}"
                )
            else:
                advice = (
                    f"is not on disk and could not be downloaded ({type(error).__name__}). Check the "
                    f"network, the free disk space and that the models folder is writable, or {by_hand}"
                )
            raise SetupError(f"The model {name} {advice}.") from error


def weights_digest(folder: Path) -> str:
    """Of the weights that get loaded, whatever else was downloaded beside them."""
    return fingerprint(folder, ["model*.safetensors" if any(folder.glob("model*.safetensors")) else "*.bin"])


def fingerprint(
    folder: Path, patterns: Sequence[str] = (*_SMALL_FILES, "*.safetensors", "pytorch_model*.bin")
) -> str:
    """A digest of a model's weights, configs and tokenizer, wherever the folder lies."""
    digest = hashlib.sha256()
    for path in sorted({path for pattern in patterns for path in folder.glob(pattern)}):
        with path.open("rb") as file:
            digest.update(path.name.encode() + hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:16]


def _has_weights(folder: Path) -> bool:
    """False after a download that was interrupted."""
    for name in _WEIGHT_NAMES:
        index = folder / f"{name}.index.json"
        shards = json.loads(index.read_bytes())["weight_map"].values() if index.is_file() else [name]
        if all((folder / shard).is_file() for shard in shards):
            return True
    return False
