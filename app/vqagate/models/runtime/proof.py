"""A fast path is used only after it has given the plain path's numbers, on the model that is loaded."""

from collections.abc import Callable

import torch
from torch import Tensor

from vqagate.core.backbone import FastPath, FastPathName

# Two right ways to compute round differently. SmolVLM's logits differ by up to a third of these.
_TOLERANCE = {torch.float32: 1e-3, torch.float16: 0.03, torch.bfloat16: 0.15}


def prove(name: FastPathName, trial: Callable[[], Tensor], plain: Tensor, dtype: torch.dtype) -> FastPath:
    """`trial` runs the fast path on the inputs that gave `plain`, which is [..., outputs]."""
    try:
        error = _largest_error(trial(), plain)
    except Exception as failure:
        # Safe to quote: a trial's inputs are our own.
        cause = str(failure).partition("\n")[0][:200]
        return FastPath(name, "failed", f"It raised {type(failure).__name__}: {cause}")
    detail = f"It differs from the plain path by {error:.1e}, where {_TOLERANCE[dtype]:g} is allowed."
    return FastPath(name, "on" if error <= _TOLERANCE[dtype] else "failed", detail)  # NaN fails


def turned_off(name: FastPathName, setting: str = "VQAGATE_FAST_PATHS") -> FastPath:
    return FastPath(name, "off", f"{setting} turns it off.")


def _largest_error(fast: Tensor, plain: Tensor) -> float:
    """Of any one row, as a share of the outputs' spread. A mean would hide a fault in a few positions."""
    if fast.shape != plain.shape:
        raise ValueError(f"its outputs are {tuple(fast.shape)}, not {tuple(plain.shape)}")
    errors = (fast.double() - plain.double()).square().mean(dim=-1).sqrt()
    return float(errors.max() / plain.double().std().clamp(min=1e-12))
