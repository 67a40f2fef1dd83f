"""Runs a transformers model on packed tokens.

All tokens of a pass go through the model as one row with no padding. Only attention and the recurrent layers mix
tokens, so only they must know which sequence each token belongs to. Both are handed to the pass that is running.
"""

import contextlib
import functools
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
import transformers

from ultracat_builtin.backends.hf.attention import Scoring
from ultracat_builtin.backends.hf.patching import attention_set, replaced
from ultracat_builtin.backends.hf.recurrence import Mixer, mixers_of

_IMPLEMENTATION = "ultracat_packed"
# Any other tensor changes what attention computes, as biases and chosen keys do.
_HARMLESS = ("position_ids", "cache_position", "logits_to_keep")


class ForwardPass(ABC):
    """One run of the model. It computes what mixes tokens, and holds the keys, values and states for that."""

    def __init__(self) -> None:
        self.layers = 0

    @abstractmethod
    def attend(self, layer: int, query: torch.Tensor, pair: list[torch.Tensor], scoring: Scoring) -> torch.Tensor:
        """`query` and the result are [key head, heads for each, token, size]; `pair` is key and value."""

    @abstractmethod
    def mix(self, mixer: Mixer, hidden: torch.Tensor) -> torch.Tensor:
        """Run a recurrent layer. `hidden` and the result are [token, size]."""


_running: ContextVar[ForwardPass] = ContextVar("running")


class PackedModel:
    def __init__(self, model: Any) -> None:
        self.model = model
        self.device: torch.device = model.device
        self.mixers = mixers_of(model)

    @contextlib.contextmanager
    def switched(self) -> Iterator[None]:
        """Switch the model to packed tokens. Meanwhile it can be called only through `forward` below."""
        with contextlib.ExitStack() as undo:
            if self.has_attention_interface():
                undo.enter_context(attention_set(self.model, _IMPLEMENTATION))
            for mixer in self.mixers:
                undo.enter_context(replaced(mixer.module, "forward", functools.partial(_mix, mixer)))
            yield

    def has_attention_interface(self) -> bool:
        return bool(self.model._can_set_attn_implementation())

    def forward(self, tokens: Any, positions: Any, read: Any, current: ForwardPass) -> torch.Tensor:
        """Run the model, and return the logits at the indices in `read`. No others are computed."""
        ids, places = (torch.as_tensor(values, device=self.device)[None] for values in (tokens, positions))
        token = _running.set(current)
        try:
            # A numpy index suits the last layer on any device, where a tensor would be moved to the first GPU.
            output = self.model(input_ids=ids, position_ids=places, use_cache=False, logits_to_keep=np.asarray(read))
        finally:
            _running.reset(token)
        logits: torch.Tensor = output.logits[0]
        if len(logits) != len(read):
            raise NotImplementedError("this model computes the logits of every token")
        return logits


def chosen_keys(config: Any) -> int | None:
    """Return how many keys each query chooses, if the model's attention is sparse."""
    return getattr(config, "index_topk", None) or getattr(config, "indexer_budget", None)


@dataclass(frozen=True)
class _Window:
    """This takes the place of a layer's mask, since some models pass on their sliding window in no other way."""

    size: int


def _mask(*, local_size: int | None = None, use_vmap: bool = False, **_: Any) -> _Window | None:
    if use_vmap:
        raise NotImplementedError("this model has masks of its own")
    return _Window(local_size) if local_size else None


def _attention(
    module: Any,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attention_mask: torch.Tensor | _Window | None,
    *,
    scaling: float | None = None,
    softcap: float | None = None,
    s_aux: torch.Tensor | None = None,
    **options: Any,
) -> tuple[torch.Tensor, None]:
    if chosen_keys(getattr(module, "config", None)) and options.pop("indices", None) is not None:
        # A packed sequence is never longer than the number of chosen keys, so each query would choose them all.
        attention_mask = None
    unusual = any(torch.is_tensor(value) and name not in _HARMLESS for name, value in options.items())
    if unusual or not isinstance(attention_mask, _Window | None):
        raise NotImplementedError("this model's attention is not plain")
    current = _running.get()
    layer = current.layers
    current.layers += 1
    scale = query.shape[-1] ** -0.5 if scaling is None else scaling
    scoring = Scoring(scale, attention_mask.size if attention_mask else None, softcap, s_aux)
    output = current.attend(layer, torch.unflatten(query[0], 0, (key.shape[1], -1)), [key[0], value[0]], scoring)
    return output.flatten(0, 1).transpose(0, 1)[None].contiguous(), None


def _mix(mixer: Mixer, hidden_states: torch.Tensor, *others: Any, **options: Any) -> torch.Tensor:
    given = [*others, *(value for name, value in options.items() if name not in _HARMLESS)]
    if any(map(torch.is_tensor, given)):
        raise NotImplementedError("this model's recurrent layers take more than their tokens")
    hidden = hidden_states[0]
    mixer.find_state(hidden)
    return _running.get().mix(mixer, hidden)[None]


transformers.AttentionInterface.register(_IMPLEMENTATION, _attention)
transformers.AttentionMaskInterface.register(_IMPLEMENTATION, _mask)
