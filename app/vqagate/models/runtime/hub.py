"""Downloads a model's files, from the Hugging Face hub or a mirror of it."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from huggingface_hub import hf_hub_download, snapshot_download
from huggingface_hub.errors import (
    HfHubHTTPError,
    HFValidationError,
    RepositoryNotFoundError,
)

from vqagate.core.errors import SetupError

SMALL_FILES = ["*.json", "*.txt", "*.model", "*.jinja"]
WEIGHT_NAMES = ("model.safetensors", "pytorch_model.bin")
_OTHER_RUNTIMES = ["onnx/*", "openvino/*", "original/*", "coreml/*"]
# What transformers and sentence-transformers ask for by name, beside config.json.
_USUAL_FILES = (
    *("generation_config.json", "preprocessor_config.json", "processor_config.json"),
    *("video_preprocessor_config.json", "chat_template.json", "chat_template.jinja"),
    *("tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", "added_tokens.json"),
    *("vocab.json", "vocab.txt", "merges.txt"),
    *("tokenizer.model", "spm.model", "spiece.model", "sentencepiece.bpe.model"),
    *("modules.json", "sentence_bert_config.json", "config_sentence_transformers.json"),
)


@dataclass(frozen=True)
class HubModel:
    name: str
    cache: Path | None
    own_folder: Path  # where the operator can put its files instead

    def snapshot(self, local_files_only: bool) -> Path:
        return Path(
            snapshot_download(
                self.name,
                cache_dir=self.cache,
                allow_patterns=SMALL_FILES,
                ignore_patterns=_OTHER_RUNTIMES,
                local_files_only=local_files_only,
            )
        )

    def download_description(self) -> Path:
        """Everything but the weights: enough to tell whether the model will fit."""
        with self._explaining():
            try:
                folder = self.snapshot(local_files_only=False)
                # Without a listing, the hub's client hands back whatever an earlier download left.
                if (folder.parents[1] / "trees" / f"{folder.name}.json").is_file():
                    return folder
            except OSError as error:
                if _refusal(error) is None:
                    raise
            # Some mirrors serve files but cannot list them, and that is enough for `from_pretrained`.
            folder = self._download("config.json").parent
            for file in _USUAL_FILES:
                self._download_if_there(file)
            for module in _modules(folder):
                self._download_if_there(f"{module}/config.json")
            return folder

    def download_weights(self) -> Path:
        """The model's own come last, so that having them shows that the download is whole."""
        folder = self.download_description()
        with self._explaining():
            for module in _modules(folder):
                if "Dense" in module:
                    self._download_weights_in(f"{module}/")
            if not self._download_weights_in(""):
                raise SetupError(f"{self.name} has neither {' nor '.join(WEIGHT_NAMES)} (HTTP 404).")
        return folder

    def _download_weights_in(self, place: str) -> bool:
        for name in WEIGHT_NAMES:
            if self._download_if_there(place + name):
                return True
            if index := self._download_if_there(f"{place}{name}.index.json"):
                for shard in shards(index):
                    self._download(place + shard)
                return True
        return False

    def _download(self, file: str) -> Path:
        return Path(hf_hub_download(self.name, file, cache_dir=self.cache))

    def _download_if_there(self, file: str) -> Path | None:
        try:
            return self._download(file)
        except OSError as error:
            if (refusal := _refusal(error)) is not None and refusal.response.status_code == 404:
                return None
            raise

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        name, by_hand = self.name, f"put its files in {self.own_folder}"
        try:
            yield
        except SetupError:
            raise
        except HFValidationError as error:
            raise SetupError(f"{name} is neither a model's folder nor a hub name like org/model.") from error
        except Exception as error:
            refusal, cause = _refusal(error), type(error.__cause__ or error).__name__
            status = None if refusal is None else refusal.response.status_code
            if refusal is not None:
                cause = f"HTTP {status} for {refusal.response.request.url.path}"
            is_unknown = type(refusal) is RepositoryNotFoundError  # and not its subclass, for a gated one
            if is_unknown or status == 404:
                advice = f"was not found. Check the name, set HF_TOKEN if it is private, or {by_hand}"
            elif status in {401, 403}:
                advice = (
                    f"is gated, or access to it was refused. Check the name, accept its terms at "
                    f"https://huggingface.co/{name} and set HF_TOKEN, or {by_hand}"
                )
            else:
                advice = (
                    "is not on disk and could not be downloaded. Check the network, the free disk space "
                    f"and that the models folder is writable, or {by_hand}"
                )
            raise SetupError(f"The model {name} {advice}. The cause: {cause}.") from error


def shards(index: Path) -> list[str]:
    return sorted(set(json.loads(index.read_bytes())["weight_map"].values()))


def _modules(folder: Path) -> list[str]:
    """The subfolders of a sentence-transformers model."""
    listing = folder / "modules.json"
    modules = json.loads(listing.read_bytes()) if listing.is_file() else []
    return [each["path"] for each in modules if each["path"]]


def _refusal(error: Exception) -> HfHubHTTPError | None:
    """The hub's client wraps a refusal in "not found locally", so the cause counts as well."""
    return next((each for each in (error, error.__cause__) if isinstance(each, HfHubHTTPError)), None)
