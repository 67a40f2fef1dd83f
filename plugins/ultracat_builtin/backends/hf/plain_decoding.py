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
        self._batches = functools.cache(functools.partial(probes.generates_in_batches, model))
        config = model.config.get_text_config()
        width, layers = getattr(config, "hidden_size", 4096), getattr(config, "num_hidden_layers", 32)
        self._token_bytes = 2 * width * layers * model.dtype.itemsize

    def run(self, waiting: deque[TokenizedGeneration]) -> Progress:
        """Take the first request from `waiting`, with any that can join it, and generate."""
        batch = self._take(waiting)
        if not batch:
            return []
        # A finished row goes on with the others, and must not pass the limit or the window meanwhile.
        longest = max(map(_length, batch))
        ceiling = self._limit if _length(batch[0]) + _left(batch[0]) <= self._limit else self._window
        steps = int(min(max(map(_left, batch)), max(1, ceiling - longest)))
        if batch[0].inputs:
            steps = batch[0].request.max_tokens - len(batch[0].tokens)

        def choose(scores: torch.Tensor) -> list[int] | None:
            rows = [row for row, one in enumerate(batch) if one.reply is None]
            for row, token in zip(rows, next_tokens([batch[row] for row in rows], scores[rows]), strict=True):
                batch[row].reply = self._stop_checker.add(batch[row], token)
            return [one.tokens[-1] for one in batch] if any(one.reply is None for one in batch) else None

        seen = images.arguments(batch[0].inputs, longest, self._model)
        plain.extend(self._model, [one.sequence for one in batch], steps, choose, seen)
        return [(one, one.reply) for one in batch]

    def _take(self, waiting: deque[TokenizedGeneration]) -> list[TokenizedGeneration]:
        wanted = [one for one in waiting if not one.abandoned]
        batch = wanted[:1]
        # The nearest in length need the least padding.
        for one in sorted(wanted[1:], key=lambda other: abs(_length(other) - _length(batch[0]))):
            if self._can_share(batch[0], one):
                if not self._fits([*batch, one]):
                    break
                batch.append(one)
        waiting.clear()
        waiting.extend(one for one in wanted if one not in batch)
        return batch

    def _can_share(self, one: TokenizedGeneration, other: TokenizedGeneration) -> bool:
        if one.inputs or other.inputs:
            return False
        if (_length(one), _left(one)) == (_length(other), _left(other)):
            return self._batches(False)
        below = all(_length(work) + _left(work) <= self._limit for work in (one, other))
        above = all(_length(work) > self._limit for work in (one, other))
        return (below or above) and self._batches(_length(one) != _length(other))

    def _fits(self, batch: list[TokenizedGeneration]) -> bool:
        rows, longest, budget = len(batch), max(map(_length, batch)), self._budget
        stored = rows * (longest + max(map(_left, batch))) * self._token_bytes
        small = rows <= budget.batch_size and rows * longest <= _PASSES_IN_ONE * budget.batch_tokens
        return small and stored <= budget.cache_bytes


def _length(one: TokenizedGeneration) -> int:
    return len(one.prompt) + len(one.tokens)


def _left(one: TokenizedGeneration) -> int:
    return one.room - len(one.tokens)
