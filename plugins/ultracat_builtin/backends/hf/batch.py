"""The keys, values and recurrent states of the replies in progress, and the pass that adds a token to each.

Keys and values lie in three tiers, so that each is stored and read once: the prefix of the whole batch, the rest of
each distinct prompt, which an item's samples share, and each reply.
"""

import itertools
from dataclasses import dataclass

import numpy as np
import torch

from ultracat import Ints
from ultracat_builtin.backends.hf.attention import Scoring, bias
from ultracat_builtin.backends.hf.packing import ForwardPass
from ultracat_builtin.backends.hf.prefill import Prefiller
from ultracat_builtin.backends.hf.recurrence import Mixer, State

# The replies' tier grows by at least this many tokens at a time.
GROWTH = 64


class _Rows:
    """For each layer, tensors with a row for each member of a batch. Keys and values are [row, head, slot, size]."""

    def __init__(self, samples: list[list[torch.Tensor]]) -> None:
        self.layers = [[part[:0] for part in layer] for layer in samples]
        self._rows = 0
        self._slots = 0

    def reserve(self, rows: int, slots: int = 0, spare_slots: int = 0) -> None:
        """Make room. When that takes new tensors, what is no longer needed is given up."""
        if rows <= self._rows and slots <= self._slots:
            return
        self._rows, self._slots = rows, slots + spare_slots
        for layer in self.layers:
            for index, old in enumerate(layer):
                shape = (old.shape[1], self._slots, old.shape[3]) if slots else old.shape[1:]
                layer[index] = new = old.new_zeros(self._rows, *shape)
                both = tuple(slice(min(sizes)) for sizes in zip(old.shape, new.shape, strict=True))
                new[both] = old[both]

    def move(self, source: int, target: int, slots: int | None = None) -> None:
        for part in itertools.chain(*self.layers):
            used = part if slots is None else part[:, :, :slots]
            used[target] = used[source]


class BatchMemory:
    """Rows are numbered without gaps: when one leaves, the last takes its place. The same holds for prompts."""

    def __init__(self, prefiller: Prefiller, prefix: int) -> None:
        self.prefix_length = prefix
        self._prefiller = prefiller
        pairs = [[part[None, :, :0].clone() for part in pair] for pair in prefiller.stores]
        self.prefix: list[list[torch.Tensor]] = []
        self.prompts, self.replies = _Rows(pairs), _Rows(pairs)
        self.states = _Rows([mixer.initial for mixer in prefiller.packed.mixers])
        # These three lists have an entry for each row. A prompt's length leaves out the prefix.
        self.prompt_of: list[int] = []
        self.prompt_lengths: list[int] = []
        self.reply_lengths: list[int] = []
        # Each distinct prompt has a number, which is its row in `prompts`. The keys are the prompts' tokens.
        self.numbers: dict[bytes, int] = {}
        self._arriving: list[list[int]] = []

    def add(self, sequences: list[Ints], ends: Ints) -> None:
        """Add a row for each sequence. `ends` tells under which index the prefiller will hand over its end."""
        self._arriving = [[] for _ in range(ends.max() + 1)]
        for sequence, end in zip(sequences, ends.tolist(), strict=True):
            self._arriving[end].append(len(self.prompt_of))
            self.prompt_of.append(self.numbers.setdefault(sequence.tobytes(), len(self.numbers)))
            self.prompt_lengths.append(len(sequence) - self.prefix_length)
            self.reply_lengths.append(0)
        self.prompts.reserve(len(self.numbers), max(self.prompt_lengths), GROWTH)
        self.states.reserve(len(self.prompt_of))

    def keep_pair(self, layer: int, index: int, pair: list[torch.Tensor]) -> None:
        if layer == len(self.prefix):
            self.prefix.append([part[None, :, : self.prefix_length].clone() for part in self._prefiller.stores[layer]])
        for stored, part in zip(self.prompts.layers[layer], pair, strict=True):
            stored[self.prompt_of[self._arriving[index][0]], :, : part.shape[1]] = part

    def keep_state(self, mixer: Mixer, index: int, state: State) -> None:
        for stored, part in zip(self.states.layers[mixer.number], state, strict=True):
            for row in self._arriving[index]:
                stored[row] = part[0]

    def step(self) -> "DecodePass":
        """Return the pass that stores one more token in each row."""
        self.reply_lengths = [length + 1 for length in self.reply_lengths]
        longest = max(self.reply_lengths)
        self.replies.reserve(len(self.prompt_of), longest, max(GROWTH, longest // 8))
        return DecodePass(self)

    def remove(self, row: int) -> None:
        prompt, last = self.prompt_of[row], len(self.prompt_of) - 1
        if row < last:
            self.states.move(last, row)
            if self.reply_lengths[last]:
                self.replies.move(last, row, self.reply_lengths[last])
        for column in (self.prompt_of, self.prompt_lengths, self.reply_lengths):
            column[row] = column[last]
            column.pop()
        if prompt not in self.prompt_of:
            last = len(self.numbers) - 1
            if prompt < last:
                self.prompts.move(last, prompt)
            self.prompt_of = [prompt if number == last else number for number in self.prompt_of]
            self.numbers = {
                key: prompt if number == last else number for key, number in self.numbers.items() if number != prompt
            }


@dataclass(frozen=True)
class _Tier:
    """The part of a tier that a pass reads. Each of its entries serves one or more rows of the batch."""

    layers: list[list[torch.Tensor]]
    entries: int
    slots: slice
    # These are the rows of each entry, padded to one number, and each row's place among them all.
    # They are None where the rows are in that order already.
    rows: torch.Tensor | None
    places: torch.Tensor | None

    def multiply(self, given: torch.Tensor, layer: int, values: bool) -> torch.Tensor:
        """Multiply [row, key head, head, n] by each row's keys, or else by its values."""
        stored = self.layers[layer][values][: self.entries, :, self.slots]
        if self.rows is not None:
            given = given.index_select(0, self.rows)
        grouped = torch.unflatten(given, 0, (self.entries, -1)).transpose(1, 2).flatten(2, 3)
        product = grouped.to(stored.dtype) @ stored if values else grouped @ stored.float().mT
        product = torch.unflatten(product, 2, (-1, given.shape[2])).transpose(1, 2).flatten(0, 1)
        return product if self.places is None else product.index_select(0, self.places)


class DecodePass(ForwardPass):
    """A forward pass that feeds one new token to each row of the batch."""

    def __init__(self, memory: BatchMemory) -> None:
        super().__init__()
        self._memory = memory
        self._rows = len(memory.prompt_of)
        self._lengths = np.array([[memory.prefix_length] * self._rows, memory.prompt_lengths, memory.reply_lengths])
        self.positions = self._lengths.sum(0) - 1
        self._views: dict[tuple[int | None, torch.device], tuple[list[_Tier], torch.Tensor]] = {}
        self._newest: dict[torch.device, torch.Tensor] = {}

    def attend(self, layer: int, query: torch.Tensor, pair: list[torch.Tensor], scoring: Scoring) -> torch.Tensor:
        device = query.device
        if device not in self._newest:
            self._newest[device] = torch.as_tensor(
                np.stack([np.arange(self._rows), self._lengths[2] - 1]), device=device
            )
        if (scoring.window, device) not in self._views:
            self._views[scoring.window, device] = self._view(scoring.window, query.float())
        rows, slots = self._newest[device]
        for stored, new in zip(self._memory.replies.layers[layer], pair, strict=True):
            stored[rows, :, slots] = new.transpose(0, 1)
        tiers, mask = self._views[scoring.window, device]
        # Some models' products are so large that half precision would change the weights. Fused kernels avoid it too.
        query = scoring.scaled(query.float()).permute(2, 0, 1, 3).contiguous()
        products = torch.cat([tier.multiply(query, layer, values=False) for tier in tiers], dim=-1)
        weights = scoring.weights(products[..., None, :], mask)[..., 0, :]
        parts = torch.split(weights, [tier.slots.stop - tier.slots.start for tier in tiers], dim=-1)
        first, *others = (tier.multiply(part, layer, values=True) for tier, part in zip(tiers, parts, strict=True))
        return sum(others, first).permute(1, 2, 0, 3)

    def mix(self, mixer: Mixer, hidden: torch.Tensor) -> torch.Tensor:
        state = [part[: self._rows] for part in self._memory.states.layers[mixer.number]]
        return mixer.run(hidden[:, None], state)[:, 0]

    def _view(self, window: int | None, like: torch.Tensor) -> tuple[list[_Tier], torch.Tensor]:
        """Return the tiers that a layer with this window reads, and one mask over them all."""
        memory, device = self._memory, like.device
        stores = (memory.prefix, memory.prompts.layers, memory.replies.layers)
        entries = (np.zeros(self._rows, int), np.array(memory.prompt_of), np.arange(self._rows))
        oldest = self.positions - window + 1 if window else 0
        firsts = np.clip(oldest - (self._lengths.cumsum(0) - self._lengths), 0, self._lengths)
        tiers, masks = [], []
        for layers, entry, first, length in zip(stores, entries, firsts, self._lengths, strict=True):
            if (reads := first < length).any():
                span = slice(int(first[reads].min()), int(length[reads].max()))
                tiers.append(_Tier(layers, int(entry.max()) + 1, span, *_grouping(entry, device)))
                slots = torch.arange(span.start, span.stop, device=device)
                low, high = torch.as_tensor(np.stack([first, length]), device=device)[..., None]
                masks.append((low <= slots) & (slots < high))
        return tiers, bias(torch.cat(masks, dim=1), like)[:, None, None, None]


def _grouping(entry: Ints, device: torch.device) -> tuple[torch.Tensor | None, torch.Tensor | None]:
    """Given each row's entry, return `rows` and `places` of a tier."""
    counts, order = np.bincount(entry), np.argsort(entry, kind="stable")
    places = np.empty_like(entry)
    places[order] = entry[order] * counts.max() + np.arange(len(entry)) - (counts.cumsum() - counts)[entry[order]]
    rows = np.zeros(len(counts) * counts.max(), int)
    rows[places] = np.arange(len(entry))
    if np.array_equal(rows, np.arange(len(entry))):
        return None, None
    return torch.as_tensor(rows, device=device), torch.as_tensor(places, device=device)
