"""Runs a prefix tree through the model, a token budget at a time."""

import math
from collections.abc import Iterator
from typing import Protocol

import numpy as np
import torch

from ultracat import Bools, Ints
from ultracat_builtin.backends.hf.attention import Scoring, bias
from ultracat_builtin.backends.hf.budget import MOST_LOGITS, MOST_MASK_ENTRIES, Budget
from ultracat_builtin.backends.hf.packing import ForwardPass, PackedModel
from ultracat_builtin.backends.hf.recurrence import Mixer, State, Stretches
from ultracat_builtin.backends.hf.tree import PrefixTree
from ultracat_builtin.backends.local.tokenized import shared_length

# Attention runs on blocks of this many tokens. Small blocks skip more masked keys, but a GPU prefers few calls.
_BLOCK_CPU, _BLOCK_GPU = 96, 1024
# Of the recurrent states that earlier trees left on the path, this many are kept.
_OLD_STATES = 8


class Keeper(Protocol):
    """Receives the keys, values and states at the end of each prompt, so that a reply can go on from there.

    `index` is the place of the prompt's last node in `read`.
    """

    # All prompts share this many first tokens, whose keys and values are left out.
    prefix_length: int

    def keep_pair(self, layer: int, index: int, pair: list[torch.Tensor]) -> None: ...

    def keep_state(self, mixer: Mixer, index: int, state: State) -> None: ...


class Prefiller:
    """Runs prefix trees.

    Between passes it keeps the keys, values and recurrent states of one path from the root, which is all that a
    depth-first walk needs.
    """

    def __init__(self, packed: PackedModel, budget: Budget) -> None:
        self.packed = packed
        # These are each layer's keys and values, as [head, slot, size].
        self.stores: list[list[torch.Tensor]] = []
        # These are each mixer's states at the path's forks, by the number of tokens before them.
        self.states: list[dict[int, State]] = [{} for _ in packed.mixers]
        self.tokens_computed = 0
        # This many query heads share a key head, and each has its own copy of a mask.
        self.heads = 1
        self._budget = budget
        self._most_read = max(1, MOST_LOGITS // packed.model.get_input_embeddings().weight.shape[0])
        self._path: Ints = np.empty(0, np.int32)

    def walk(
        self, tree: PrefixTree, read: Ints, keeper: Keeper | None = None
    ) -> Iterator[tuple[int, int, torch.Tensor]]:
        """Run the tree. After each pass, yield the range of `read` that it covered, and the logits of those nodes.

        `read` is a sorted list of the nodes whose logits are needed.
        """
        start = min(shared_length(self._path, tree.first), int(read[0]))
        self._path = self._path[:0]
        # Mixers keep their state after these nodes.
        kept = tree.forks()
        if keeper is not None:
            kept[read] = True
        if self.states:
            start = self._rewind(tree, start, kept)
        while start < len(tree):
            stop = self._end_of_pass(tree, read, start)
            low, high = np.searchsorted(read, (start, stop)).tolist()
            current = _TreePass(self, tree, start, stop, kept)
            if keeper is not None:
                current.hand_over(keeper, dict(enumerate(read[low:high].tolist(), low)))
            wanted = read[low:high] - start if high > low else [0]
            logits = self.packed.forward(tree.tokens[start:stop], tree.depths[start:stop], wanted, current)
            self.tokens_computed += stop - start
            if stop == len(tree):
                self._path = tree.last
            yield low, high, logits[: high - low]
            start = stop

    def release(self) -> None:
        """Forget the path, and free its memory."""
        self._path = self._path[:0]
        self.stores = [[part[:, :0].clone() for part in pair] for pair in self.stores]
        self.states = [{} for _ in self.states]

    def _rewind(self, tree: PrefixTree, shared: int, kept: Bools) -> int:
        """Return the depth to start from. A mixer can go on only from a state, and needs one at each fork."""
        shared = int(tree.depths[len(tree.first) :].min(initial=shared))
        usable = sorted(depth for depth in self.states[0] if depth <= shared)[-_OLD_STATES:] if shared else []
        self.states = [{depth: states[depth] for depth in usable} for states in self.states]
        start = max(usable, default=0)
        # The next tree will probably branch off at the same depth, or extend this one, so those states are kept.
        kept[[start - 1, shared - 1, -1]] = True
        return start

    def _end_of_pass(self, tree: PrefixTree, read: Ints, start: int) -> int:
        left = len(tree) - start
        size = math.ceil(left / math.ceil(left / self._budget.batch_tokens))
        if self.stores:
            keys = int(tree.depths[start : start + size].max()) + _BLOCK_GPU
            size = min(size, max(1, MOST_MASK_ENTRIES // (keys * self.heads)))
        one_too_many = int(np.searchsorted(read, start)) + self._most_read
        return min(start + size, int(read[one_too_many]) if one_too_many < len(read) else len(tree))

    def store(self, layer: int, pair: list[torch.Tensor], at: int) -> list[torch.Tensor]:
        if layer == len(self.stores):
            self.stores.append([part[:, :0] for part in pair])
        stores, stop = self.stores[layer], at + pair[0].shape[1]
        for index, part in enumerate(pair):
            if stores[index].shape[1] < stop:
                larger = part.new_empty(part.shape[0], stop + stop // 4, part.shape[2])
                larger[:, :at] = stores[index][:, :at]
                stores[index] = larger
            stores[index][:, at:stop] = part
        return stores


class _Slots:
    """Ascending places in a store. Layers may lie on several devices, so each device gets its own index."""

    def __init__(self, slots: Ints) -> None:
        self._slots = slots
        self._in_order = len(slots) > 0 and slots[-1] - slots[0] == len(slots) - 1
        self._indices: dict[torch.device, torch.Tensor] = {}

    def of(self, store: torch.Tensor) -> torch.Tensor:
        if self._in_order:
            return store[:, self._slots[0] : self._slots[-1] + 1]
        if store.device not in self._indices:
            self._indices[store.device] = torch.as_tensor(self._slots, device=store.device)
        return store.index_select(1, self._indices[store.device])


class _Block:
    """Consecutive nodes, with the keys that any of them attends to."""

    def __init__(self, tree: PrefixTree, start: int, first: int, stop: int) -> None:
        self.tokens = slice(first - start, stop - start)
        own = tree.depths[start] + np.arange(first - start, stop - start)
        self._slots = np.concatenate([tree.slots(start, first)[:-1], own])
        self._visible = tree.visible(first, stop)
        self._depths = tree.depths[first:stop]
        self._views: dict[tuple[int | None, int, torch.device], tuple[_Slots, torch.Tensor]] = {}

    def view(self, window: int | None, query: torch.Tensor) -> tuple[_Slots, torch.Tensor]:
        """Return the keys that a layer with this window reads, and its mask."""
        heads = query.shape[1]
        key = window, heads, query.device
        if key not in self._views:
            too_old = max(0, int(self._depths.min()) - window + 1) if window else 0
            visible = self._visible[:, too_old:]
            if window:
                positions = np.concatenate([np.arange(too_old, self._depths[0]), self._depths])
                visible = visible & (self._depths[:, None] - window < positions)
            self._views[key] = _Slots(self._slots[too_old:]), bias(torch.as_tensor(visible), query).repeat(heads, 1, 1)
        return self._views[key]


class _TreePass(ForwardPass):
    def __init__(self, prefiller: Prefiller, tree: PrefixTree, start: int, stop: int, kept: Bools) -> None:
        super().__init__()
        self._prefiller = prefiller
        self._tree = tree
        self._start = start
        self._stop = stop
        self._blocks: list[_Block] = []
        self._base = int(tree.depths[start])
        # The path to the last node of the pass leaves the stored path at this depth.
        self._fork = int(tree.depths[start:stop].min())
        path = tree.slots(start, stop - 1)[self._fork :]
        self._path = _Slots(path) if path[-1] != self._fork + len(path) - 1 else None
        self._keeper: Keeper | None = None
        self._handed: dict[int, tuple[int, _Slots]] = {}
        if prefiller.states:
            ends = kept[start:stop].copy()
            ends[-1] = True
            self._stretches = Stretches(tree, start, stop, ends)
            self._kept_nodes = [node for node in (path - self._base).tolist() if ends[node]]
            # A state that only carried the last pass over to this one is of no further use.
            self._spent = None if start == 0 or kept[start - 1] else int(tree.depths[start - 1]) + 1

    def hand_over(self, keeper: Keeper, nodes: dict[int, int]) -> None:
        self._keeper = keeper
        for index, node in nodes.items():
            slots = self._tree.slots(self._start, node)[keeper.prefix_length :]
            self._handed[index] = node - self._start, _Slots(slots)

    def attend(self, layer: int, query: torch.Tensor, pair: list[torch.Tensor], scoring: Scoring) -> torch.Tensor:
        if not self._blocks:
            size, start, stop = _BLOCK_CPU if query.is_cpu else _BLOCK_GPU, self._start, self._stop
            self._blocks = [_Block(self._tree, start, at, min(at + size, stop)) for at in range(start, stop, size)]
        self._prefiller.heads = max(self._prefiller.heads, query.shape[1])
        stores = self._prefiller.store(layer, pair, self._base)
        outputs = []
        for block in self._blocks:
            slots, mask = block.view(scoring.window, query)
            outputs.append(scoring.attend(query[:, :, block.tokens], slots.of(stores[0]), slots.of(stores[1]), mask))
        if self._keeper is not None:
            for index, (_, slots) in self._handed.items():
                self._keeper.keep_pair(layer, index, [slots.of(store) for store in stores])
        if self._path is not None:
            for store in stores:
                path = self._path.of(store).clone()
                store[:, self._fork : self._fork + path.shape[1]] = path
        return torch.cat(outputs, dim=2)

    def mix(self, mixer: Mixer, hidden: torch.Tensor) -> torch.Tensor:
        earlier = self._prefiller.states[mixer.number]
        output, states = self._stretches.run(mixer, hidden, {0: mixer.initial} | earlier)
        if self._keeper is not None:
            for index, (node, _) in self._handed.items():
                self._keeper.keep_state(mixer, index, states[node])
        on_path = {depth: state for depth, state in earlier.items() if depth <= self._fork and depth != self._spent}
        for node in self._kept_nodes:
            on_path[int(self._tree.depths[self._start + node]) + 1] = [part.clone() for part in states[node]]
        self._prefiller.states[mixer.number] = on_path
        return output
