"""What this machine can run, and in which precision."""

import ctypes
import mmap
import os
import platform
from contextlib import suppress
from pathlib import Path

import psutil
import torch

from vqagate.core.errors import SetupError

GIB = 1024**3
# Their activations pass float16's range, and they then answer with empty text or padding.
_OVERFLOW_FLOAT16 = ("gemma3", "gemma4")
_CGROUP_LIMITS = (Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"))


def has_fast_bfloat16(device: torch.device) -> bool:
    """Emulated bfloat16 is several times slower than float32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return any(map(torch.cpu.get_capabilities().get, ("avx512_bf16", "amx_tile")))


def choose_dtype(requested: str, device: torch.device, model_type: str) -> torch.dtype:
    overflows = model_type.startswith(_OVERFLOW_FLOAT16)
    if requested == "float16" and overflows:
        raise SetupError("Gemma and MedGemma fail in float16. Set VQAGATE_DTYPE to auto or float32.")
    if requested != "auto":
        return {"float32": torch.float32, "bfloat16": torch.bfloat16, "float16": torch.float16}[requested]
    if has_fast_bfloat16(device):
        return torch.bfloat16
    return torch.float16 if device.type == "cuda" and not overflows else torch.float32


def free_memory(device: torch.device) -> int:
    if device.type == "cuda":
        # What torch holds in reserve, after an earlier model's trials, is free for this one.
        torch.cuda.empty_cache()
        return torch.cuda.mem_get_info()[0]
    free: int = psutil.virtual_memory().available
    # In a container psutil reports the host, while the kernel enforces the container's limit.
    for path in _CGROUP_LIMITS:
        if path.exists() and (limit := path.read_text().strip()).isdigit():
            free = min(free, int(limit) - psutil.Process().memory_info().rss)
    return free


def prepare_for_varying_shapes() -> None:
    """Prompts, trees and batches change their shape at every step. Call it before the first model runs.

    oneDNN compiles a kernel for each shape of input, and it and torch each keep 1,024. As lengths vary, those
    grow to half a gigabyte. A quarter of them still holds every width of a decoding step.
    """
    for variable in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(variable, "256")
    # From an H100 on, torch prefers cuDNN's attention, which takes tenths of a second to plan each new shape.
    torch.backends.cuda.enable_cudnn_sdp(False)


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
