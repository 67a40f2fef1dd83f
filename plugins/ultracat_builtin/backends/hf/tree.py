"""A prefix tree of token sequences, laid out depth first, so that each shared token is computed once."""

from collections.abc import Sequence

import numpy as np

from ultracat import Bools, Ints
from ultracat_builtin.backends.local.tokenized import shared_length


class PrefixTree:
    """Node `n` holds `tokens[n]` at position `depths[n]`; its descendants are the nodes up to `ends[n]`."""

    def __init__(self, sequences: Sequence[Ints], keep_from: Sequence[int]) -> None:
        """`nodes[s]` are the nodes of sequence `s` from position `keep_from[s]` on."""
        order = sorted(range(len(sequences)), key=lambda index: sequences[index].astype(">i4").tobytes())
        previous = [sequences[0][:0], *(sequences[index] for index in order)]
        shared = [shared_length(previous[turn], sequences[index]) for turn, index in enumerate(order)]
        size = sum(map(len, sequences)) - sum(shared)
        self.first = sequences[order[0]]
        self.last = sequences[order[-1]]
        self.tokens: Ints = np.empty(size, np.int64)
        self.depths: Ints = np.empty(size, np.int64)
        self.ends: Ints = np.full(size, size)
        self.nodes: list[Ints] = [self.tokens[:0]] * len(sequences)
        path = np.empty(max(map(len, sequences)), np.int64)
        count = 0
        for turn, (index, fork) in enumerate(zip(order, shared, strict=True)):
            sequence = sequences[index]
            self.ends[path[fork : len(previous[turn])]] = count
            added = np.arange(count, count + len(sequence) - fork)
            self.tokens[added] = sequence[fork:]
            self.depths[added] = np.arange(fork, len(sequence))
            path[fork : len(sequence)] = added
            self.nodes[index] = path[keep_from[index] : len(sequence)].copy()
            count += len(added)

    def __len__(self) -> int:
        return len(self.tokens)

    def forks(self) -> Bools:
        """Tell for each node whether it has more than one child."""
        has_child = self.ends[:-1] > np.arange(1, len(self))
        return np.append(has_child & (self.ends[1:] < self.ends[:-1]), False)

    def slots(self, start: int, node: int) -> Ints:
        """Return the cache slots of `node` and its ancestors during a pass that begins at node `start`.

        The ancestors of `start` lie at their own depths, and the nodes of the pass follow them.
        """
        inherited = np.arange(self.depths[start : node + 1].min())
        within = np.flatnonzero(self.ends[start : node + 1] > node)
        return np.concatenate([inherited, self.depths[start] + within])

    def visible(self, first: int, stop: int) -> Bools:
        """Return the attention mask of the nodes from `first` up to `stop`.

        It has a row for each node. Its columns are the ancestors of `first`, followed by the nodes of the range.
        """
        nodes = np.arange(first, stop)
        before = np.arange(self.depths[first]) < np.minimum.accumulate(self.depths[first:stop])[:, None]
        within = (nodes <= nodes[:, None]) & (nodes[:, None] < self.ends[first:stop])
        return np.concatenate([before, within], axis=1)
