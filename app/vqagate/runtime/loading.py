"""Loads a model by name, or stops with what to do."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
from transformers import AutoConfig

from vqagate.errors import SetupError
from vqagate.runtime.files import ModelFiles
from vqagate.runtime.fused import speed_up
from vqagate.runtime.hardware import GIB, choose_dtype, free_memory, limit_kernel_caches, return_freed_memory

# Room for activations and the key-value cache beside the weights.
_HEADROOM = 1.15
_TOO_LARGE = "Choose a smaller model, free some memory, or use a larger machine."

Adapt = Callable[[Any], None]


@dataclass(frozen=True)
class Loader:
    files: ModelFiles
    device: torch.device
    dtype: str = "auto"
    packs: bool = True  # a packed layer passes no gradient back
    cuda_graphs: bool = False

    def in_float32(self) -> "Loader":
        return replace(self, dtype="float32")

    @contextmanager
    def opening(
        self, name: str, auto_class: Any, adapt: Adapt | None = None, unused: tuple[str, ...] = ()
    ) -> Iterator[tuple[Any, Path]]:
        """The model and its folder. A failure inside the block is reported under the model's name too.

        `adapt` changes the model before it is packed. Weights whose names start with `unused` may be missing.
        """
        with self.locating(name, auto_class) as (folder, dtype):
            model, report = auto_class.from_pretrained(
                folder,
                dtype=dtype,
                device_map=self.device,
                local_files_only=True,
                trust_remote_code=False,
                output_loading_info=True,
            )
            # transformers fills a missing weight with random numbers, and only warns.
            if missing := sorted(key for key in report["missing_keys"] if not key.startswith(unused)):
                raise SetupError(
                    f"The model {name} has no weights for {missing[0]}. "
                    "Check that it is the right kind of model for its setting."
                )
            if adapt:
                adapt(model)
            if self.packs:
                speed_up(model)
            yield model.eval(), folder

    @contextmanager
    def locating(self, name: str, auto_class: Any) -> Iterator[tuple[Path, torch.dtype]]:
        """The model's folder and precision. Given a class, its size is checked before any download."""
        limit_kernel_caches()
        try:
            folder = self.files.on_disk(name)
            description = folder or self.files.download_description(name)
            config = AutoConfig.from_pretrained(description, local_files_only=True, trust_remote_code=False)
            dtype = choose_dtype(self.dtype, self.device, config.model_type)
            if auto_class is not None:
                self._check_fit(name, auto_class, config, dtype)
            folder = folder or self.files.download_weights(name)
            yield folder, dtype
            return_freed_memory(folder)
        except SetupError:
            raise
        except (torch.OutOfMemoryError, MemoryError) as error:
            raise SetupError(f"The model {name} is too large for this machine. {_TOO_LARGE}") from error
        except Exception as error:
            cause = str(error).partition("\n")[0][:300]
            raise SetupError(
                f"The model {name} could not be loaded: {type(error).__name__}: {cause} "
                "Check that its files are whole and that it is the right kind of model for its setting."
            ) from error

    def _check_fit(self, name: str, auto_class: Any, config: Any, dtype: torch.dtype) -> None:
        with torch.device("meta"):
            parameters = auto_class.from_config(config, trust_remote_code=False).num_parameters()
        needed, free = parameters * dtype.itemsize * _HEADROOM, free_memory(self.device)
        if needed > free:
            raise SetupError(
                f"The model {name} is too large: it needs about {needed / GIB:.1f} GiB of "
                f"{self.device.type} memory, and {free / GIB:.1f} GiB are free. {_TOO_LARGE}"
            )
