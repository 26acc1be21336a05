"""Linear layers with their weights laid out once for oneDNN, which is faster than torch's default on CPUs."""

import platform
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from vqagate.models.runtime.hardware import has_fast_bfloat16

# transformers' names of activations, and oneDNN's.
ACTIVATIONS = {None: ("none", ""), "gelu": ("gelu", "none"), "gelu_pytorch_tanh": ("gelu", "tanh")}


class PackedLinear(nn.Module):
    def __init__(self, linear: nn.Linear, activation: str | None = None) -> None:
        super().__init__()
        self._weight = torch.ops.mkldnn._reorder_linear_weight(linear.weight.detach(), None)
        self._bias = None if linear.bias is None else linear.bias.detach()
        self._activation = activation

    def forward(self, hidden: Tensor) -> Tensor:
        return product(hidden, self._weight, self._bias, self._activation)


def product(hidden: Tensor, weight: Tensor, bias: Tensor | None = None, then: str | None = None) -> Tensor:
    """`hidden @ weight.T + bias`, and then an activation."""
    activation, variant = ACTIVATIONS[then]
    output: Tensor = torch.ops.mkldnn._linear_pointwise.default(hidden, weight, bias, activation, [], variant)
    return output


@torch.no_grad()
def side_by_side(linears: Sequence[nn.Linear]) -> nn.Linear:
    """Layers that read the same input, as one."""
    widths = linears[0].in_features, sum(each.out_features for each in linears)
    joined = nn.Linear(*widths, bias=False, device="meta")
    joined.weight = nn.Parameter(torch.cat([each.weight for each in linears]))
    if linears[0].bias is not None:
        joined.bias = nn.Parameter(torch.cat([each.bias for each in linears]))
    return joined


def can_pack(device: torch.device, dtype: torch.dtype) -> bool:
    on_x86 = device.type == "cpu" and platform.machine().lower() in {"x86_64", "amd64"}
    if not (on_x86 and torch.backends.mkldnn.is_available()):
        return False
    return dtype == torch.float32 or (dtype == torch.bfloat16 and has_fast_bfloat16(device))
