"""An attention function for transformers that leaves keys, values and masks to the pass that is running.

All tokens of a pass go through the model as one row with no padding. Only attention knows which
sequence each belongs to.
"""

from abc import ABC, abstractmethod
from typing import Any

import torch
import transformers

IMPLEMENTATION = "ultracat_packed"
# Attention that computes something else when given these.
_UNSUPPORTED = ("softcap", "s_aux", "position_bias", "head_mask", "alibi")


class Pass(ABC):
    def __init__(self) -> None:
        self.layers = 0
        self.windows: set[int] = set()

    @abstractmethod
    def attend(
        self, layer: int, query: torch.Tensor, pair: list[torch.Tensor], scale: float, window: int | None
    ) -> torch.Tensor:
        """`query` and the result are [key head, heads for each, token, size]; `pair` is key and value."""


def _attention(
    module: Any,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attention_mask: torch.Tensor | None,
    *,
    ultracat_pass: Pass,
    scaling: float | None = None,
    sliding_window: int | None = None,
    **options: Any,
) -> tuple[torch.Tensor, None]:
    if attention_mask is not None or any(options.get(name) is not None for name in _UNSUPPORTED):
        raise NotImplementedError("this model's attention is not plain")
    layer = ultracat_pass.layers
    ultracat_pass.layers += 1
    if sliding_window:
        ultracat_pass.windows.add(sliding_window)
    scale = query.shape[-1] ** -0.5 if scaling is None else scaling
    grouped = torch.unflatten(query[0], 0, (key.shape[1], -1))
    output = ultracat_pass.attend(layer, grouped, [key[0], value[0]], scale, sliding_window)
    return output.flatten(0, 1).transpose(0, 1)[None].contiguous(), None


def bias(visible: torch.Tensor, like: torch.Tensor) -> torch.Tensor:
    """A mask to add to attention scores."""
    return like.new_zeros(visible.shape).masked_fill_(~visible.to(like.device), -torch.inf)


def forward(model: Any, tokens: Any, positions: Any, read: Any, current: Pass) -> torch.Tensor:
    """The float32 logits after the tokens at `read`. No others are computed."""
    ids, places, kept = (torch.as_tensor(values, device=model.device) for values in (tokens, positions, read))
    output = model(
        input_ids=ids[None],
        position_ids=places[None],
        use_cache=False,
        logits_to_keep=kept,
        ultracat_pass=current,
    )
    logits: torch.Tensor = output.logits[0].float()
    return logits


transformers.AttentionInterface.register(IMPLEMENTATION, _attention)
