"""Generation on the packed path: one continuous batch, which requests join and leave."""

import itertools
from collections import Counter, deque
from collections.abc import Iterator

import numpy as np
import torch

from ultracat import Ints, Reply
from ultracat_builtin.backends.hf.batch import GROWTH, BatchMemory
from ultracat_builtin.backends.hf.budget import Budget
from ultracat_builtin.backends.hf.prefill import Prefiller
from ultracat_builtin.backends.hf.sampling import next_tokens
from ultracat_builtin.backends.hf.tree import PrefixTree
from ultracat_builtin.backends.local.tokenized import StopChecker, TokenizedGeneration, shared_length

# A shorter prefix saves less than its own tier costs, and would keep other prompts out of the batch.
_SHORTEST_PREFIX = 48
# Attention pads each prompt's rows to the most that any has. This many times the batch size may result.
_MOST_PADDING = 4

# A reply of None means that the request has used up its room. It goes on once it is given more.
Progress = list[tuple[TokenizedGeneration, Reply | None]]


class Decoder:
    """Generates the replies to the requests in `waiting`, which may grow meanwhile, as long as they share a prefix."""

    def __init__(
        self, waiting: deque[TokenizedGeneration], prefiller: Prefiller, stop_checker: StopChecker, budget: Budget
    ) -> None:
        self._waiting = waiting
        self._prefiller = prefiller
        self._stop_checker = stop_checker
        self._budget = budget
        self._token_bytes = sum(
            part.shape[0] * part.shape[2] * part.itemsize for part in itertools.chain(*prefiller.stores)
        )
        self._state_bytes = sum(part.nbytes for mixer in prefiller.packed.mixers for part in mixer.initial)
        ahead = [one.prompt for one in itertools.islice(waiting, budget.batch_size)]
        length = min(min(shared_length(ahead[0], prompt), len(prompt) - 1) for prompt in ahead)
        self._prefix: Ints = ahead[0][: length if length >= _SHORTEST_PREFIX else 0]
        self._memory = BatchMemory(prefiller, len(self._prefix))
        self._active: list[TokenizedGeneration] = []
        self._admitted = 0
        # Once a lack of room has kept a request out, there is no use in trying again before a row leaves.
        self._full = False

    def run(self) -> Iterator[Progress]:
        while True:
            if newcomers := self._admit():
                yield from self._prefill(newcomers)
            elif not self._active:
                return
            elif self._began_too_soon():
                self._waiting.extendleft(reversed(self._active))
                return
            else:
                current = self._memory.step()
                tokens = [one.tokens[-1] for one in self._active]
                rows = np.arange(len(tokens))
                yield self._advance(0, self._prefiller.packed.forward(tokens, current.positions, rows, current))

    def _began_too_soon(self) -> bool:
        """Tell whether the first few requests chose a prefix that now keeps others out. The batch then starts again."""
        few = self._admitted < self._budget.batch_size // 4
        return few and bool(self._waiting) and not self._extends_prefix(self._waiting[0])

    def _extends_prefix(self, one: TokenizedGeneration) -> bool:
        return len(one.prompt) > len(self._prefix) == shared_length(self._prefix, one.prompt)

    def _admit(self) -> list[TokenizedGeneration]:
        waiting, size = self._waiting, self._budget.batch_size
        # Waiting for a few free rows keeps the passes over new prompts large enough to be efficient.
        if self._full or not waiting or size - len(self._active) < max(1, size // 8):
            return []
        memory = self._memory
        newcomers: list[TokenizedGeneration] = []
        prompts = Counter({key: memory.prompt_of.count(number) for key, number in memory.numbers.items()})
        # Each tier is as long as its longest member may become.
        longest_prompt = max(memory.prompt_lengths, default=0)
        stored = zip(self._active, memory.reply_lengths, strict=True)
        longest_reply = max((length + one.room - len(one.tokens) for one, length in stored), default=0)
        while waiting and self._extends_prefix(one := waiting[0]):
            if one.abandoned:
                waiting.popleft()
                continue
            rows, sequence = len(self._active) + len(newcomers) + 1, one.sequence
            prompts[sequence.tobytes()] += 1
            longest_prompt = max(longest_prompt, len(sequence) - len(self._prefix))
            longest_reply = max(longest_reply, one.room - len(one.tokens))
            tokens = len(prompts) * (longest_prompt + GROWTH) + rows * (longest_reply + GROWTH)
            needed = tokens * self._token_bytes + rows * self._state_bytes
            is_uneven = len(prompts) * max(prompts.values()) > _MOST_PADDING * size
            if rows > size or is_uneven or (rows > 1 and needed > self._budget.cache_bytes):
                self._full = True
                break
            newcomers.append(waiting.popleft())
        return newcomers

    def _prefill(self, newcomers: list[TokenizedGeneration]) -> Iterator[Progress]:
        first_row = len(self._active)
        self._active += newcomers
        self._admitted += len(newcomers)
        sequences = [one.sequence for one in newcomers]
        tree = PrefixTree(sequences, [len(sequence) - 1 for sequence in sequences])
        read, ends = np.unique(np.concatenate(tree.nodes), return_inverse=True)
        self._memory.add(sequences, ends)
        parts = []
        for _, _, logits in self._prefiller.walk(tree, read, self._memory):
            parts.append(logits)
            yield []
        yield self._advance(first_row, torch.cat(parts)[ends.tolist()])

    def _advance(self, first_row: int, logits: torch.Tensor) -> Progress:
        """Give each row from `first_row` on its next token. The last row moves into a finished one's place."""
        progress: Progress = []
        for row, token in reversed(list(enumerate(next_tokens(self._active[first_row:], logits), first_row))):
            one = self._active[row]
            one.reply = self._stop_checker.add(one, token)
            if one.reply is not None or len(one.tokens) >= one.room:
                progress.append((one, one.reply))
                self._memory.remove(row)
                self._full = False
                self._active[row] = self._active[-1]
                self._active.pop()
        return progress
