"""One check's result."""

from collections.abc import Callable
from dataclasses import dataclass

from vqagate.core.errors import VqagateError


@dataclass(frozen=True)
class Check:
    name: str
    ok: bool
    detail: str  # of a failure, the cause and then its cure


def attempt(name: str, check: Callable[[], str]) -> Check:
    """`check` says what it found, or raises."""
    try:
        return Check(name, True, check())
    except VqagateError as error:
        return Check(name, False, str(error))
    except Exception as error:
        # Safe to quote: every frame and question here is our own.
        cause = str(error).partition("\n")[0][:300]
        cure = "Install the versions in constraints.txt, and try VQAGATE_FAST_PATHS=false."
        return Check(name, False, f"{type(error).__name__}: {cause} {cure}")
