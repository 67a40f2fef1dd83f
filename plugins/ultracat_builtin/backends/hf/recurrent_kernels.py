"""Quicker settings and functions for recurrent layers on a CPU, where transformers has no fused kernels."""

import contextlib
import functools
import sys
import threading
from collections.abc import Iterator
from typing import Any

import torch
from transformers.activations import ACT2FN

from ultracat_builtin.backends.hf.patching import replaced

# A scan pads each sequence to whole chunks, and its work for each token grows with the chunk.
_CHUNK = 32
# Two models of one family, as in a duel, have a thread each but share their source module.
_patching = threading.Lock()


@contextlib.contextmanager
def quickened(module: Any) -> Iterator[None]:
    """Run a layer with smaller chunks and quicker single steps. The probes check that its results stay the same."""
    source = sys.modules[type(module).__module__]
    with _patching, contextlib.ExitStack() as undo:
        if hasattr(module, "chunk_size"):
            undo.enter_context(replaced(module, "chunk_size", min(module.chunk_size, _CHUNK)))
        if scan := getattr(source, "torch_chunk_gated_delta_rule", None):
            smaller = functools.partial(scan, chunk_size=_CHUNK)
            undo.enter_context(replaced(source, "torch_chunk_gated_delta_rule", smaller))
            undo.enter_context(replaced(source, "torch_recurrent_gated_delta_rule", _delta_step))
        if hasattr(source, "causal_conv1d_update"):
            undo.enter_context(replaced(source, "causal_conv1d_update", _convolution_step))
        yield


def _convolution_step(
    hidden: torch.Tensor,
    state: torch.Tensor,
    weight: torch.Tensor,
    bias: torch.Tensor | None = None,
    activation: str | None = None,
) -> torch.Tensor:
    """One token of a depthwise convolution. Setting up torch's general one takes longer than these few products."""
    state.copy_(torch.cat([state[..., 1:], hidden], dim=-1))
    output = (state[..., -weight.shape[1] :] * weight).sum(-1)
    output = output if bias is None else output + bias
    return (ACT2FN[activation](output) if activation else output)[..., None].to(hidden.dtype)


def _delta_step(
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    g: torch.Tensor,
    beta: torch.Tensor,
    initial_state: torch.Tensor,
    use_qk_l2norm_in_kernel: bool = False,
    **_: Any,
) -> tuple[torch.Tensor, torch.Tensor]:
    """One token of the gated delta rule (Yang et al. 2024), without the five copies of the state that torch would make.

    The token's tensors are [row, 1, head, size], and the state is [row, head, key size, value size].
    """
    rows, heads = value.shape[0], value.shape[2]
    pair = torch.stack([key[:, 0], query[:, 0]], dim=2).float().repeat_interleave(heads // key.shape[2], dim=1)
    if use_qk_l2norm_in_kernel:
        pair = pair * (pair.square().sum(-1, keepdim=True) + 1e-6).rsqrt()
    keys, queries = pair.flatten(0, 1).chunk(2, dim=1)
    state = initial_state.view(rows * heads, *initial_state.shape[2:])
    decay, rate = g.float().exp().reshape(-1, 1, 1), beta.float().reshape(-1, 1, 1)
    # One reading of the old state serves both the key and the query.
    recalled, answer = (pair.flatten(0, 1) @ state).mul_(decay).chunk(2, dim=1)
    change = (value.reshape(rows * heads, 1, -1) - recalled) * rate
    state.mul_(decay).addcmul_(keys.mT, change)
    output = (answer + (queries * keys).sum(-1, keepdim=True) * change) * key.shape[-1] ** -0.5
    return output.view(value.shape).to(query.dtype), initial_state
