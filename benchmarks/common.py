"""What the benchmarks share."""

import os
import platform
import re
import time
from collections.abc import Callable
from pathlib import Path


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def machine() -> str:
    listed = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", listed.read_text()) if listed.exists() else None
    system = f"{platform.system()}, {named[1] if named else platform.machine()}"
    return f"{system}, {os.cpu_count()} cores, Python {platform.python_version()}"


def verdict(met: bool) -> str:
    return "met" if met else "MISSED"
