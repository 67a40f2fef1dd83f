"""Recurrent layers on the packed path: state-space layers, linear attention and short convolutions.

Such a layer, a mixer, sums up all earlier tokens in a state of fixed size. It runs as transformers wrote it, on one
unbranched stretch of a prefix tree at a time, and each branch starts from a copy of the state at its fork.
"""

import contextlib
import inspect
import itertools
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
import transformers

from ultracat import Bools
from ultracat_builtin.backends.hf.patching import replaced
from ultracat_builtin.backends.hf.recurrent_kernels import quickened
from ultracat_builtin.backends.hf.tree import PrefixTree

# Each tensor of a state has a row for each sequence.
State = list[torch.Tensor]

_CACHE_ARGUMENTS = ("cache", "cache_params", "past_key_values")
_STATE_KINDS = ("conv_states", "recurrent_states")
# A mixer gets at most this many stretches at a time, since each needs its own copy of a state.
_MOST_STRETCHES = 32


class Mixer:
    def __init__(self, number: int, module: Any, argument: str, config: Any) -> None:
        self.number = number
        self.module = module
        # This is the state before the first token.
        self.initial: State = []
        self._forward = module.forward
        self._argument = argument
        self._config = config
        self._cache: Any = None
        self._places: list[tuple[str, int]] = []

    def find_state(self, hidden: torch.Tensor) -> None:
        """Learn the state's shapes from what the layer leaves in an empty cache."""
        if self.initial:
            return
        self._cache = transformers.DynamicCache(config=self._config)
        self._forward(hidden[None], **{self._argument: self._cache})
        layer = self._cache.layers[self.module.layer_idx]
        self._places = [
            (kind, at) for kind in _STATE_KINDS for at, part in getattr(layer, kind).items() if part is not None
        ]
        self.initial = [torch.zeros_like(getattr(layer, kind)[at]) for kind, at in self._places]

    def run(self, hidden: torch.Tensor, state: State) -> torch.Tensor:
        """Run the layer on [row, token, size], and advance `state` in place."""
        layer = self._cache.layers[self.module.layer_idx]
        tensors = {kind: dict(getattr(layer, kind)) for kind in _STATE_KINDS}
        for (kind, at), part in zip(self._places, state, strict=True):
            tensors[kind][at] = part
        with contextlib.ExitStack() as undo:
            for kind in _STATE_KINDS:
                undo.enter_context(replaced(layer, kind, tensors[kind]))
            if hidden.is_cpu:
                undo.enter_context(quickened(self.module))
            output: torch.Tensor = self._forward(hidden, **{self._argument: self._cache})
        for (kind, at), part in zip(self._places, state, strict=True):
            if tensors[kind][at] is not part:
                part.copy_(tensors[kind][at])
        return output

    def whole(self, hidden: torch.Tensor) -> torch.Tensor:
        """Run the layer on whole sequences, as the model does when it has no cache."""
        output: torch.Tensor = self._forward(hidden)
        return output


def mixers_of(model: Any) -> list[Mixer]:
    """Find the recurrent layers. Each has a convolution over tokens, and a place in the model's cache."""
    mixers: list[Mixer] = []
    for module in model.modules():
        if hasattr(module, "layer_idx") and any(isinstance(child, torch.nn.Conv1d) for child in module.children()):
            parameters = inspect.signature(type(module).forward).parameters
            if argument := next((name for name in _CACHE_ARGUMENTS if name in parameters), None):
                mixers.append(Mixer(len(mixers), module, argument, model.config))
    return mixers


@dataclass(frozen=True)
class _Stretch:
    """Consecutive tokens of a pass, each the only child of the one before."""

    first: int
    length: int
    # This is the last node of the stretch before it. Nodes before the pass have no number, but a depth.
    parent: int | None
    depth: int
    keeps_state: bool

    @property
    def last(self) -> int:
        return self.first + self.length - 1


class Stretches:
    """The order in which a mixer runs the nodes of one pass. Nodes are counted from the start of the pass."""

    def __init__(self, tree: PrefixTree, start: int, stop: int, kept: Bools) -> None:
        """`kept` marks the nodes of the pass after which the state is needed. It must include the forks."""
        depths = tree.depths[start:stop]
        is_leaf = tree.ends[start:stop] == np.arange(start, stop) + 1
        bounds = [0, *(np.flatnonzero(kept | is_leaf) + 1).tolist()]
        # In depth-first order, a stretch follows the latest one that ended at its depth.
        ending_at: dict[int, tuple[int, int]] = {}
        by_level: dict[tuple[int, int], list[_Stretch]] = defaultdict(list)
        leaves: list[_Stretch] = []
        for first, end in itertools.pairwise(bounds):
            depth = int(depths[first])
            parent, level = ending_at.get(depth, (None, 0))
            stretch = _Stretch(first, end - first, parent, depth, bool(kept[end - 1]))
            ending_at[depth + stretch.length] = stretch.last, level + 1
            (by_level[level, stretch.length] if stretch.keeps_state else leaves).append(stretch)
        # Padding would spoil a state that is kept, so such stretches run together only if they are equally long.
        groups = [*(by_level[key] for key in sorted(by_level)), *_of_similar_length(leaves)]
        self._batches = [
            group[at : at + _MOST_STRETCHES] for group in groups for at in range(0, len(group), _MOST_STRETCHES)
        ]

    def run(
        self, mixer: Mixer, hidden: torch.Tensor, earlier: dict[int, State]
    ) -> tuple[torch.Tensor, dict[int, State]]:
        """Return the mixer's output, and its state after each kept node. `earlier` has the states above, by depth."""
        output = torch.empty_like(hidden)
        states: dict[int, State] = {}
        for batch in self._batches:
            before = [earlier[one.depth] if one.parent is None else states[one.parent] for one in batch]
            state = [torch.cat(parts) for parts in zip(*before, strict=True)]
            rows = [hidden[one.first : one.last + 1] for one in batch]
            mixed = mixer.run(torch.nn.utils.rnn.pad_sequence(rows, batch_first=True), state)
            for row, one in enumerate(batch):
                output[one.first : one.last + 1] = mixed[row, : one.length]
                if one.keeps_state:
                    states[one.last] = [part[row : row + 1] for part in state]
        return output, states


def _of_similar_length(stretches: list[_Stretch]) -> Iterator[list[_Stretch]]:
    group: list[_Stretch] = []
    for one in sorted(stretches, key=lambda stretch: -stretch.length):
        if group and group[0].length - one.length > max(4, group[0].length // 5):
            yield group
            group = []
        group.append(one)
    if group:
        yield group
