"""Tokenized requests, as an inference engine gets them, and the rules that end a reply."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ultracat import Floats, GenerationRequest, Image, Ints, Reply, ends_in_loop, until_stop

# Some tokenizers drop a reply's leading space unless it is decoded after what came before.
_LEAD_TOKENS = 4
# An open-ended reply is checked for a loop this often, and this far back.
_TOKENS_PER_CHECK, _LOOP_TOKENS = 64, 8192


def shared_length(one: Ints, other: Ints) -> int:
    length = min(len(one), len(other))
    differs = np.flatnonzero(one[:length] != other[:length])
    return int(differs[0]) if len(differs) else length


class TokenScores(NamedTuple):
    """Scores with a row for each scored token, sequence after sequence.

    `top_ids` and `top_logprobs` list the likeliest tokens at that position, best first.
    """

    logprobs: Floats
    top_ids: Ints
    top_logprobs: Floats


class ImagePrompt(NamedTuple):
    """A prompt with images. Its text and tokens hold one placeholder for each image, which the engine expands."""

    images: tuple[Image, ...]
    text: str
    tokens: Ints


@dataclass(eq=False)
class TokenizedLikelihood:
    """A likelihood request. Each sequence is the context plus one option, which begins at its entry in `starts`."""

    sequences: list[Ints]
    starts: list[int]
    prompt_cut: bool = False
    # A trace lists this many of the likeliest tokens at each position.
    top: int | None = None
    abandoned: bool = False
    image_prompt: ImagePrompt | None = None
    # These are the processor's tensors, once the image placeholders are expanded.
    inputs: dict[str, Any] = field(default_factory=dict)
    # Expanding the placeholders added this many tokens.
    image_tokens: int = 0

    @property
    def lengths(self) -> list[int]:
        return [len(tokens) - start for tokens, start in zip(self.sequences, self.starts, strict=True)]

    def reply(self, scored: TokenScores) -> Reply:
        firsts = np.cumsum([0, *self.lengths[:-1]])
        return Reply(
            logprobs=tuple(np.add.reduceat(scored.logprobs, firsts).tolist()),
            greedy=tuple(np.logical_and.reduceat(scored.logprobs >= scored.top_logprobs[:, 0], firsts).tolist()),
            prompt_cut=self.prompt_cut,
            prompt_tokens=max(self.starts) + self.image_tokens + len(scored.logprobs),
        )


@dataclass(eq=False)
class TokenizedGeneration:
    """A generation request. `tokens` is the reply so far, and `opening` is any start that the template gave it."""

    request: GenerationRequest
    prompt: Ints
    opening: str
    prompt_cut: bool
    tokens: list[int] = field(default_factory=list)
    # This is set with the last token, so that an engine which fails just then does not go on past the end.
    reply: Reply | None = None
    # This is set when nobody waits for the reply any more.
    abandoned: bool = False
    image_prompt: ImagePrompt | None = None
    inputs: dict[str, Any] = field(default_factory=dict)

    @property
    def sequence(self) -> Ints:
        """The prompt and the reply so far."""
        return np.concatenate([self.prompt, np.array(self.tokens, self.prompt.dtype)])

    def __post_init__(self) -> None:
        # An engine plans memory for a reply of this length. It raises this step by step for an open-ended one.
        self.room = self.request.max_tokens
        self.greedy = not self.request.temperature and self.request.sampling is None
        self.stop_span = 1 + max((len(stop.encode()) for stop in self.request.stop), default=0)


TokenizedRequest = TokenizedLikelihood | TokenizedGeneration


class StopChecker:
    """Decides when a reply is over."""

    def __init__(self, decode: Callable[[Sequence[int]], str], end_tokens: Collection[int]) -> None:
        self._decode = decode
        self._end_tokens = end_tokens

    def ends(self, request: GenerationRequest) -> Collection[int]:
        if request.sampling is None:
            return self._end_tokens
        return {*request.sampling.stop_token_ids, *(() if request.sampling.ignore_eos else self._end_tokens)}

    def add(self, generation: TokenizedGeneration, token: int) -> Reply | None:
        """Append a token, and return the reply if that ends it."""
        tokens, request = generation.tokens, generation.request
        tokens.append(token)
        if token in self.ends(request) or len(tokens) >= request.max_tokens or generation.abandoned:
            return self.reply(generation)
        checks_now = request.open_ended and len(tokens) % _TOKENS_PER_CHECK == 0
        if checks_now and ends_in_loop(self._decode(tokens[-_LOOP_TOKENS:]), counting=True):
            return self.reply(generation)
        recent = self._decode(tokens[-generation.stop_span :]) if request.stop else ""
        if not any(stop in f" {recent}" for stop in request.stop):
            return None
        reply = self.reply(generation)
        return None if reply.cut_off else reply

    def reply(self, generation: TokenizedGeneration) -> Reply:
        """Build the reply from the tokens generated so far."""
        tokens, request = generation.tokens, generation.request
        ended = tokens[-1] in self.ends(request)
        text, stopped = until_stop(
            generation.opening + self._text(generation, tokens[:-1] if ended else tokens), request
        )
        return Reply(
            text,
            cut_off=not (ended or stopped),
            prompt_cut=generation.prompt_cut,
            prompt_tokens=len(generation.prompt),
            completion_tokens=len(tokens),
        )

    def _text(self, generation: TokenizedGeneration, tokens: list[int]) -> str:
        lead = generation.prompt[-_LEAD_TOKENS:].tolist()
        before, whole = self._decode(lead), self._decode(lead + tokens)
        return whole[len(before) :] if whole.startswith(before) else self._decode(tokens)
