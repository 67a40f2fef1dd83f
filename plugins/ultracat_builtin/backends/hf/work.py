"""Requests in tokens, as the model's thread sees them."""

import random
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field

import torch

from ultracat import GenerationRequest, Ints, Reply
from ultracat_builtin.backends.stops import before_stop

# Some tokenizers drop a reply's leading space unless it is decoded after what came before.
_LEAD_TOKENS = 4


@dataclass(eq=False)
class Scoring:
    """Each sequence is the context with one option, which starts at its place in `starts`."""

    sequences: list[Ints]
    starts: list[int]
    prompt_cut: bool

    def reply(self, logprobs: Sequence[float]) -> Reply:
        options = sum(len(tokens) - start for tokens, start in zip(self.sequences, self.starts, strict=True))
        tokens = max(self.starts) + options
        return Reply(logprobs=tuple(logprobs), prompt_cut=self.prompt_cut, prompt_tokens=tokens)


@dataclass(eq=False)
class Generation:
    request: GenerationRequest
    prompt: Ints
    opening: str
    prompt_cut: bool
    tokens: list[int] = field(default_factory=list)

    def __post_init__(self) -> None:
        # Its own generator, so that the reply does not depend on the rest of the batch.
        self._random = random.Random(self.request.seed)
        self.stop_span = 1 + max((len(stop.encode()) for stop in self.request.stop), default=0)

    def sample(self, logits: torch.Tensor) -> int:
        chances = (logits.double().cpu() / self.request.temperature).softmax(-1)
        if self.request.top_p < 1:
            ranked, order = chances.sort(descending=True)
            chances[order[ranked.cumsum(0) - ranked >= self.request.top_p]] = 0
        cumulative = chances.cumsum(0)
        return int(torch.searchsorted(cumulative, self._random.random() * cumulative[-1], right=True))


class Finisher:
    """Decides when a reply is over."""

    def __init__(self, decode: Callable[[Sequence[int]], str], end_tokens: Collection[int]) -> None:
        self._decode = decode
        self._end_tokens = end_tokens

    def add(self, generation: Generation, token: int) -> Reply | None:
        """Append a token, and return the reply if that ends it."""
        tokens, request = generation.tokens, generation.request
        tokens.append(token)
        ended, full = token in self._end_tokens, len(tokens) >= request.max_tokens
        if not (ended or full):
            recent = self._decode(tokens[-generation.stop_span :]) if request.stop else ""
            if not any(stop in f" {recent}" for stop in request.stop):
                return None
        text, stopped = before_stop(self._text(generation, tokens[:-1] if ended else tokens), request.stop)
        if not (ended or full or stopped):
            return None
        return Reply(
            generation.opening + text,
            cut_off=not (ended or stopped),
            prompt_cut=generation.prompt_cut,
            prompt_tokens=len(generation.prompt),
            completion_tokens=len(tokens),
        )

    def _text(self, generation: Generation, tokens: list[int]) -> str:
        lead = generation.prompt[-_LEAD_TOKENS:].tolist()
        before, whole = self._decode(lead), self._decode(lead + tokens)
        return whole[len(before) :] if whole.startswith(before) else self._decode(tokens)
