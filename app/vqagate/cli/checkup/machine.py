"""The device, the precision and the store."""

import sqlite3
from contextlib import closing
from importlib.metadata import version

import torch

from vqagate.config.settings import Settings
from vqagate.core.errors import SetupError
from vqagate.models.runtime.gpu import describe_gpu, device_for, why_gpu_is_unused
from vqagate.models.runtime.hardware import GIB, choose_dtype, free_memory, has_fast_bfloat16
from vqagate.server.housekeeping import open_trail

_OLDEST_SQLITE = (3, 27)  # for VACUUM INTO, which a backup uses
_SIDE = 256
_ROUNDINGS_ALLOWED = 20


def check_device(settings: Settings, profile_is_named: bool) -> str:
    if not profile_is_named and (cause := why_gpu_is_unused()):
        raise SetupError(f"The GPU is not used. {cause} To stay on the CPU, set VQAGATE_PROFILE=cpu.")
    device = device_for(settings.profile or "cpu")
    described = describe_gpu() if device.type == "cuda" else f"The CPU, {torch.get_num_threads()} threads"
    libraries = ", ".join(f"{name} {version(name)}" for name in ("torch", "transformers"))
    return f"{described}; {free_memory(device) / GIB:.1f} GiB free; {libraries}; {settings.profile} profile."


def check_precision(settings: Settings) -> str:
    device = device_for(settings.profile or "cpu")
    wanted: dict[str, str] = {"VQAGATE_ALIGNER_DTYPE": settings.aligner_dtype}
    wanted |= {} if settings.backbone_url else {"VQAGATE_DTYPE": settings.dtype}
    chosen = {setting: choose_dtype(name, device, "") for setting, name in wanted.items()}
    first, second = torch.randn(2, _SIDE, _SIDE, generator=torch.Generator().manual_seed(0)).double()
    exact = first @ second
    for setting, dtype in chosen.items():
        is_emulated = {torch.bfloat16: not has_fast_bfloat16(device), torch.float16: device.type == "cpu"}
        if is_emulated.get(dtype):
            raise SetupError(f"This hardware only emulates {dtype}, which is slow. Set {setting}=auto.")
        product = (first.to(device, dtype) @ second.to(device, dtype)).cpu()
        if not (product - exact).norm() / exact.norm() <= _ROUNDINGS_ALLOWED * torch.finfo(dtype).eps:
            raise SetupError(f"It multiplies wrongly in {dtype}. Check the driver, or change {setting}.")
    found = ", ".join(f"{str(dtype).removeprefix('torch.')} ({setting})" for setting, dtype in chosen.items())
    return f"The device multiplies natively and rightly in {found}."


def check_store(settings: Settings) -> str:
    with closing(open_trail(settings)) as trail:
        trail.try_writing()
    if settings.database_url:
        return "PostgreSQL takes writes."
    if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
        raise SetupError(
            "The store needs SQLite 3.27. Use a newer Python build, or set VQAGATE_DATABASE_URL."
        )
    return f"SQLite {sqlite3.sqlite_version} in {settings.data_dir} takes writes."
