"""Linear layers with their weights laid out once for oneDNN, which is faster than torch's default on CPUs."""

import platform
from typing import Any

import torch
from torch import Tensor, nn

# Packing removes `layer.weight`, so it is used only where a test shows that the outputs stay the same.
_PROVEN = {"bert", "deberta-v2", "idefics3", "llama"}


class PackedLinear(nn.Module):
    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self._weight = torch.ops.mkldnn._reorder_linear_weight(linear.weight.detach(), None)
        self._bias = None if linear.bias is None else linear.bias.detach()

    def forward(self, hidden: Tensor) -> Tensor:
        output: Tensor = torch.ops.mkldnn._linear_pointwise(hidden, self._weight, self._bias, "none", [], "")
        return output


def pack_linear_layers(model: Any) -> None:
    """In place, for inference only."""
    if model.config.model_type not in _PROVEN or not _can_pack(model.device, model.dtype):
        return
    for parent in [module for module in model.modules() if type(module) is not nn.Linear]:
        for name, child in list(parent.named_children()):
            if type(child) is nn.Linear:
                setattr(parent, name, PackedLinear(child))


def _can_pack(device: torch.device, dtype: torch.dtype) -> bool:
    on_x86 = device.type == "cpu" and platform.machine().lower() in {"x86_64", "amd64"}
    if not (on_x86 and torch.backends.mkldnn.is_available()):
        return False
    return dtype == torch.float32 or (
        dtype == torch.bfloat16 and torch.ops.mkldnn._is_mkldnn_bf16_supported()
    )
