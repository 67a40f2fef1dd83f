"""Runs float32 linear layers through oneDNN, which on AMD CPUs is twice as fast as torch's default."""

import contextlib
import functools
import platform
from collections.abc import Iterator
from typing import Any

import torch

from ultracat_builtin.backends.hf.patching import replaced

# Above this, a second copy of the weights (8 GB) could be what exhausts the memory.
_MOST_PARAMETERS = 2 * 10**9


@contextlib.contextmanager
def accelerated(model: Any) -> Iterator[None]:
    """Give each linear layer a packed copy of its weight. The original stays, as some models read it."""
    with contextlib.ExitStack() as undo:
        for layer in model.modules() if _suits(model) else ():
            # GPT-2's Conv1D is a linear layer with its weight transposed.
            transposed = type(layer).__name__ == "Conv1D"
            # A `forward` that is set on the instance is another library's hook, so that layer is left alone.
            if (transposed or type(layer) is torch.nn.Linear) and "forward" not in vars(layer):
                weight = layer.weight.data.T.contiguous() if transposed else layer.weight.data
                packed = torch.ops.mkldnn._reorder_linear_weight(weight, 256)
                undo.enter_context(replaced(layer, "forward", functools.partial(_linear, packed, layer.bias)))
        yield


def _suits(model: Any) -> bool:
    on_cpu = all(one.device.type == "cpu" and one.dtype == torch.float32 for one in model.parameters())
    usable = platform.machine() in ("x86_64", "AMD64") and torch.backends.mkldnn.is_available()  # type: ignore[no-untyped-call]
    return bool(on_cpu and usable and model.num_parameters() <= _MOST_PARAMETERS)


def _linear(weight: torch.Tensor, bias: torch.Tensor | None, inputs: torch.Tensor) -> Any:
    return torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")
