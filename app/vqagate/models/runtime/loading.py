"""Loads a model by name, or stops with what to do."""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Protocol, TypeVar

import torch
from torch import Tensor
from transformers import AutoConfig

from vqagate.core.backbone import FastPath
from vqagate.core.errors import SetupError
from vqagate.limits import IMAGE_TOKENS
from vqagate.models.runtime.files import ModelFiles
from vqagate.models.runtime.fused import can_speed_up, speed_up
from vqagate.models.runtime.hardware import (
    GIB,
    choose_dtype,
    free_memory,
    prepare_for_varying_shapes,
    return_freed_memory,
)
from vqagate.models.runtime.installed_code import FROM_DISK, STOCK_KERNELS, allow_only_installed_code
from vqagate.models.runtime.proof import prove, turned_off

# Room for activations and the key-value cache beside the weights.
_HEADROOM = 1.15
_TOO_LARGE = "Choose a smaller model, free some memory, or use a larger machine."
# Their vision towers overflow float16 (vllm-project/vllm#13968), so that part stays in float32.
_WIDE_VISION = {"qwen2_vl", "qwen2_5_vl"}

Adapt = Callable[[Any], None]


class Provable(Protocol):
    """A model with what it needs to run."""

    model: Any
    layer_proofs: list[FastPath]

    def trial(self) -> Tensor:
        """Its outputs for fixed inputs of our own, [..., outputs]."""


_Built = TypeVar("_Built", bound=Provable)


@dataclass(frozen=True)
class Loader:
    files: ModelFiles
    device: torch.device
    dtype: str = "auto"
    fast_paths: bool = True
    cuda_graphs: bool = False
    max_image_tokens: int = IMAGE_TOKENS

    def in_float32(self) -> "Loader":
        return replace(self, dtype="float32")

    def load(
        self,
        name: str,
        auto_class: Any,
        build: Callable[[Any, Path], _Built],
        adapt: Adapt | None = None,
        unused: tuple[str, ...] = (),
    ) -> _Built:
        """`build(model, folder)`, on the faster layers if they prove to equal the stock ones."""
        with self.opening(name, auto_class, adapt, unused) as (model, folder):
            built = build(model, folder)
            if not can_speed_up(model):
                return built
            proof = self._speed_up(built) if self.fast_paths else turned_off("fused-layers")
        if proof.state == "failed":
            # The stock layers were freed as they were replaced, so that both never had to fit.
            del built, model
            gc.collect()
            with self.opening(name, auto_class, adapt, unused) as (model, folder):
                built = build(model, folder)
        built.layer_proofs.append(proof)
        return built

    @staticmethod
    def _speed_up(built: Provable) -> FastPath:
        def faster() -> Tensor:
            speed_up(built.model)
            return built.trial()

        dtype = built.model.dtype
        return prove("fused-layers", faster, built.trial(), dtype)

    @contextmanager
    def opening(
        self, name: str, auto_class: Any, adapt: Adapt | None = None, unused: tuple[str, ...] = ()
    ) -> Iterator[tuple[Any, Path]]:
        """The stock model and its folder. A failure inside the block is reported under the model's name too.

        `adapt` changes the model. Weights whose names start with `unused` may be missing.
        """
        with self.locating(name, auto_class) as (folder, dtype):
            options = {"dtype": dtype, "device_map": self.device, **FROM_DISK, **STOCK_KERNELS}
            model, report = auto_class.from_pretrained(folder, output_loading_info=True, **options)
            # transformers fills a missing weight with random numbers, and only warns.
            if missing := sorted(key for key in report["missing_keys"] if not key.startswith(unused)):
                raise SetupError(
                    f"The model {name} has no weights for {missing[0]}. "
                    "Check that it is the right kind of model for its setting."
                )
            _widen_vision(model, dtype)
            if adapt:
                adapt(model)
            yield model.eval(), folder

    @contextmanager
    def locating(self, name: str, auto_class: Any) -> Iterator[tuple[Path, torch.dtype]]:
        """The model's folder and precision. Given a class, its size is checked before any download."""
        allow_only_installed_code()
        prepare_for_varying_shapes()
        with self.explaining(name):
            folder = self.files.on_disk(name)
            description = folder or self.files.on_hub(name).download_description()
            config = AutoConfig.from_pretrained(description, **FROM_DISK)
            dtype = choose_dtype(self.dtype, self.device, config.model_type)
            if auto_class is not None:
                self._check_fit(name, auto_class, config, dtype)
            folder = folder or self.files.on_hub(name).download_weights()
            yield folder, dtype
            return_freed_memory(folder)

    @contextmanager
    def explaining(self, name: str) -> Iterator[None]:
        try:
            yield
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
            outline = auto_class.from_config(config, dtype=dtype, trust_remote_code=False, **STOCK_KERNELS)
        _widen_vision(outline, dtype)
        needed, free = _HEADROOM * sum(each.nbytes for each in outline.parameters()), free_memory(self.device)
        if needed > free:
            raise SetupError(
                f"The model {name} is too large: it needs about {needed / GIB:.1f} GiB of "
                f"{self.device.type} memory, and {free / GIB:.1f} GiB are free. {_TOO_LARGE}"
            )


def _widen_vision(model: Any, dtype: torch.dtype) -> None:
    """transformers converts the pixels on their way in, and the image's tokens on their way out."""
    if dtype == torch.float16 and model.config.model_type in _WIDE_VISION:
        model.get_encoder(modality="image").float()
