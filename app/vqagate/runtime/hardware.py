"""What this machine can run, and in which precision."""

import ctypes
import mmap
import os
import platform
from contextlib import suppress
from pathlib import Path

import psutil
import torch

from vqagate.errors import SetupError

GIB = 1024**3
# The gpu profile's weights take about 11 GiB.
_GPU_PROFILE_BYTES = 14 * GIB
_CGROUP_LIMITS = (Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"))


def fits_gpu_profile() -> bool:
    return (
        torch.cuda.is_available() and torch.cuda.get_device_properties(0).total_memory >= _GPU_PROFILE_BYTES
    )


def device_for(profile: str) -> torch.device:
    if profile == "cpu":
        return torch.device("cpu")
    if not torch.cuda.is_available():
        raise SetupError(
            "The gpu profile needs a CUDA device, and torch sees none. "
            "Check the NVIDIA driver and that torch is a CUDA build, or set VQAGATE_PROFILE=cpu."
        )
    return torch.device("cuda")


def has_fast_bfloat16(device: torch.device) -> bool:
    """Emulated bfloat16 is several times slower than float32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return bool(torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported())


def choose_dtype(requested: str, device: torch.device, model_type: str) -> torch.dtype:
    # Gemma 3's activations overflow float16, and it then answers with empty text.
    overflows = model_type.startswith("gemma3")
    if requested == "float16" and overflows:
        raise SetupError("Gemma 3 and MedGemma fail in float16. Set VQAGATE_DTYPE to auto or float32.")
    if requested != "auto":
        return {"float32": torch.float32, "bfloat16": torch.bfloat16, "float16": torch.float16}[requested]
    if has_fast_bfloat16(device):
        return torch.bfloat16
    return torch.float16 if device.type == "cuda" and not overflows else torch.float32


def free_memory(device: torch.device) -> int:
    if device.type == "cuda":
        return torch.cuda.mem_get_info()[0]
    free: int = psutil.virtual_memory().available
    # In a container psutil reports the host, while the kernel enforces the container's limit.
    for path in _CGROUP_LIMITS:
        if path.exists() and (limit := path.read_text().strip()).isdigit():
            free = min(free, int(limit) - psutil.Process().memory_info().rss)
    return free


def limit_kernel_caches() -> None:
    """It counts only before the first model runs.

    oneDNN compiles a kernel for each shape of input, and it and torch each keep 1,024. As lengths vary, those
    grow to half a gigabyte. A quarter of them still holds every width of a decoding step.
    """
    for variable in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(variable, "256")


def return_freed_memory(folder: Path) -> None:
    """After a model has loaded from `folder`, hundreds of megabytes are resident that nothing reads again.

    glibc keeps what was freed. And the weights' files stay mapped, with each page that packing has read.
    """
    if platform.libc_ver()[0] != "glibc":
        return
    libc, files = ctypes.CDLL(None), {str(path.resolve()) for path in folder.rglob("*")}
    libc.malloc_trim(0)
    mappings = []
    with suppress(psutil.Error, OSError):
        mappings = psutil.Process().memory_maps(grouped=False)
    for mapping in mappings:
        # A page that is still needed comes back from its file, so none may have been written to.
        if mapping.path in files and not mapping.anonymous and not mapping.swap:
            start, end = (int(address, 16) for address in mapping.addr.split("-"))
            libc.madvise(ctypes.c_void_p(start), ctypes.c_size_t(end - start), mmap.MADV_DONTNEED)
