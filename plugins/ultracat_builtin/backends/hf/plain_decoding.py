"""Generation on the plain path: batches for the model's own `generate`, with our own sampling and stop rules."""

import functools
from collections import deque
from typing import Any

import torch

from ultracat_builtin.backends.hf import images, plain, probes
from ultracat_builtin.backends.hf.budget import Budget
from ultracat_builtin.backends.hf.decoding import Progress
from ultracat_builtin.backends.hf.sampling import next_tokens
from ultracat_builtin.backends.local.tokenized import StopChecker, TokenizedGeneration

# `generate` takes all prompts of a batch in one pass, which may be this many times the usual size.
_PASSES_IN_ONE = 16


class PlainDecoder:
    def __init__(self, model: Any, stop_checker: StopChecker, budget: Budget, limit: float, window: float) -> None:
        """Past `limit` the model changes its masks or positions, for all rows of a batch at once."""
        self._model = model
        self._stop_checker = stop_checker
        self._budget = budget
        self._limit = limit
        self._window = window
        self._can_batch = functools.cache(functools.partial(probes.generates_in_batches, model))
        config = model.config.get_text_config()
        width, layers = getattr(config, "hidden_size", 4096), getattr(config, "num_hidden_layers", 32)
        self._token_bytes = 2 * width * layers * model.dtype.itemsize

    def run(self, waiting: deque[TokenizedGeneration]) -> Progress:
        """Take the first request from `waiting`, with any that can join it, and generate.

        Rows are padded on the left where that changes nothing. Elsewhere all start at the shortest prompt's end, and
        the others are fed the rest of their prompts a token at a time.
        """
        wanted = [one for one in waiting if not one.abandoned]
        waiting.clear()
        if not wanted:
            return []
        first, *others = wanted
        others = [] if first.inputs else [one for one in others if not one.inputs]
        padded = bool(others) and not self._crosses_limit(first) and self._can_batch(padded=True)
        batch = [first]
        # The nearest in length waste the least.
        for one in sorted(others, key=lambda other: abs(_length(other) - _length(first))):
            if self._can_share(first, one, padded) and self._fits([*batch, one]):
                batch.append(one)
        waiting.extend(one for one in wanted if one not in batch)
        self._generate(batch, padded)
        return [(one, one.reply) for one in batch]

    def _generate(self, batch: list[TokenizedGeneration], padded: bool) -> None:
        shortest, longest = min(map(_length, batch)), max(map(_length, batch))
        start = longest if padded else shortest
        unread = [deque(one.sequence[start:].tolist()) for one in batch]
        steps = max(len(tokens) + _left(one) for one, tokens in zip(batch, unread, strict=True))
        if padded:
            # A finished row goes on with the others, and must not pass the limit or the window meanwhile.
            ceiling = self._limit if longest <= self._limit else self._window
            steps = int(min(steps, max(1, min(ceiling, self._window) - longest)))
        elif batch[0].inputs:
            steps = batch[0].request.max_tokens - len(batch[0].tokens)

        def choose(scores: torch.Tensor) -> list[int] | None:
            rows = [row for row, one in enumerate(batch) if one.reply is None and not unread[row]]
            for row, token in zip(rows, next_tokens([batch[row] for row in rows], scores[rows]), strict=True):
                batch[row].reply = self._stop_checker.add(batch[row], token)
            if all(one.reply is not None for one in batch):
                return None
            return [tokens.popleft() if tokens else one.tokens[-1] for one, tokens in zip(batch, unread, strict=True)]

        seen = images.arguments(batch[0].inputs, longest, self._model)
        plain.extend(self._model, [one.sequence[:start] for one in batch], steps, choose, seen)

    def _crosses_limit(self, one: TokenizedGeneration) -> bool:
        return _length(one) <= self._limit < _length(one) + _left(one)

    def _can_share(self, first: TokenizedGeneration, other: TokenizedGeneration, padded: bool) -> bool:
        if (_length(first) <= self._limit) != (_length(other) <= self._limit):
            return False
        if padded:
            return not self._crosses_limit(other)
        return abs(_length(first) - _length(other)) <= _left(first) and self._can_batch(padded=False)

    def _fits(self, batch: list[TokenizedGeneration]) -> bool:
        rows, longest, budget = len(batch), max(map(_length, batch)), self._budget
        stored = rows * (longest + max(map(_left, batch))) * self._token_bytes
        small = rows <= budget.batch_size and rows * longest <= _PASSES_IN_ONE * budget.batch_tokens
        return small and stored <= budget.cache_bytes


def _length(one: TokenizedGeneration) -> int:
    return len(one.prompt) + len(one.tokens)


def _left(one: TokenizedGeneration) -> int:
    return one.room - len(one.tokens)
