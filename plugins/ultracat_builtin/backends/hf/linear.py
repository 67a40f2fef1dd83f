"""Runs float32 linear layers through oneDNN, which on AMD CPUs is twice as fast as torch's default."""

import functools
import platform
from typing import Any

import torch

# Above this, a second copy of the weights (8 GB) could be what exhausts the memory.
_MOST_PARAMETERS = 2 * 10**9


def accelerate(model: Any) -> None:
    """Give each linear layer a packed copy of its weight. The original stays, as some models read it."""
    usable = model.device.type == "cpu" and model.dtype == torch.float32
    if not (usable and platform.machine() in ("x86_64", "AMD64") and torch.backends.mkldnn.is_available()):  # type: ignore[no-untyped-call]
        return
    if model.num_parameters() > _MOST_PARAMETERS:
        return
    for layer in model.modules():
        # GPT-2's Conv1D is a linear layer with its weight transposed.
        transposed = type(layer).__name__ == "Conv1D"
        if transposed or type(layer) is torch.nn.Linear:
            weight = layer.weight.data.T.contiguous() if transposed else layer.weight.data
            packed = torch.ops.mkldnn._reorder_linear_weight(weight, 256)
            layer.forward = functools.partial(_linear, packed, layer.bias)


def _linear(weight: torch.Tensor, bias: torch.Tensor | None, inputs: torch.Tensor) -> Any:
    return torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")
