"""Whether this machine's GPU can be used, and if not, why."""

import re
import subprocess

import torch

from vqagate.core.errors import SetupError
from vqagate.models.runtime.hardware import GIB

# The gpu profile's weights take about 11 GiB, and 13 on a card without bfloat16.
_PROFILE_BYTES = 14 * GIB
# By CUDA's major version, from NVIDIA's table of minor version compatibility.
_OLDEST_DRIVER = {"12": 525, "13": 580}
_SMI_SECONDS = 10


def device_for(profile: str) -> torch.device:
    if profile == "cpu":
        return torch.device("cpu")
    if obstacle := _obstacle():
        raise SetupError(f"The gpu profile cannot start. {obstacle} Or set VQAGATE_PROFILE=cpu.")
    return torch.device("cuda")


def can_use_gpu() -> bool:
    return torch.cuda.is_available() and _obstacle() is None


def fits_gpu_profile() -> bool:
    return can_use_gpu() and _memory() >= _PROFILE_BYTES


def why_gpu_is_unused() -> str | None:
    """None on a machine that has no NVIDIA GPU, or whose GPU suits the gpu profile."""
    if can_use_gpu():
        if _memory() >= _PROFILE_BYTES:
            return None
        return (
            f"The GPU has {_memory() / GIB:.1f} GiB, and the gpu profile needs {_PROFILE_BYTES // GIB}. "
            "To use it, set VQAGATE_PROFILE=gpu and name smaller models."
        )
    has_a_gpu = torch.cuda.is_available() or _card_and_driver() or "too old" in _torch_s_complaint()
    return _obstacle() if has_a_gpu else None


def describe_gpu() -> str:
    major, minor = torch.cuda.get_device_capability()
    _, driver = _card_and_driver() or ("", "unknown")
    card = f"{torch.cuda.get_device_name()} (sm_{major}{minor}, {_memory() / GIB:.1f} GiB)"
    return f"{card}, driver {driver}, CUDA {torch.version.cuda}"


def _obstacle() -> str | None:
    cuda = torch.version.cuda
    if torch.cuda.is_available():
        # torch counts a card that it has no kernels for as available, and fails at the first operation.
        major, minor = torch.cuda.get_device_capability()
        oldest = min(map(int, re.findall(r"sm_(\d+)", " ".join(torch.cuda.get_arch_list()))), default=0)
        if 10 * major + minor >= oldest:
            return None
        return (
            f"The GPU is sm_{major}{minor}, and this torch needs sm_{oldest} or later. "
            "Use a newer GPU, or install a torch that is built for an older CUDA."
        )
    if cuda is None:
        return "This torch is built for CPUs only. Install a CUDA build, as docker/compose.gpu.yml does."
    needed = _OLDEST_DRIVER.get(cuda.partition(".")[0], 0)
    card, driver = _card_and_driver() or ("", "")
    if driver and int(driver.partition(".")[0]) < needed:
        return (
            f"The {card} has NVIDIA driver {driver}, and this torch (CUDA {cuda}) needs {needed} or later. "
            "Upgrade the driver, or install a torch that is built for an older CUDA."
        )
    return (
        f"torch sees no CUDA device: {_torch_s_complaint()}. Check that the NVIDIA driver is "
        f"{f'{needed} or later' if needed else f'recent enough for CUDA {cuda}'}, that a container was given "
        "the GPU, and CUDA_VISIBLE_DEVICES."
    )


def _memory() -> int:
    return int(torch.cuda.get_device_properties(0).total_memory)


def _torch_s_complaint() -> str:
    """`is_available` gives its reason once at most, as a warning. `init` raises it every time."""
    try:
        torch.cuda.init()  # type: ignore[no-untyped-call, unused-ignore]
    except (RuntimeError, AssertionError) as error:
        return str(error).partition(". ")[0].rstrip(".")[:200]
    return "it gives no reason"


def _card_and_driver() -> tuple[str, str] | None:
    command = ["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"]
    try:
        listed = subprocess.run(command, capture_output=True, text=True, timeout=_SMI_SECONDS).stdout
    except (OSError, subprocess.TimeoutExpired):
        return None
    found = re.match(r"(.+), (\d+[\d.]*)", listed)
    return (found[1], found[2]) if found else None
