"""The `ultraeval` back end: a client of UltraEval's `POST /infer`."""

import asyncio
import functools
from collections.abc import AsyncIterator
from typing import Any
from urllib.parse import urlsplit

import numpy as np
import orjson
from pydantic import PrivateAttr

from ultracat import (
    GenerationRequest,
    LikelihoodRequest,
    ModelInfo,
    Prompt,
    Reply,
    RequestError,
    TransientError,
    UserError,
    before_stop,
)
from ultracat_builtin.backends.remote.batcher import Batcher
from ultracat_builtin.backends.remote.endpoint import Endpoint

# UltraEval's server keeps each request's settings for the next, so every call states them all.
_NEUTRAL = {
    "n": 1,
    "best_of": None,
    "use_beam_search": False,
    "presence_penalty": 0.0,
    "frequency_penalty": 0.0,
    "temperature": 0.0,
    "top_p": 1.0,
    "top_k": -1,
    "stop": None,
    "stop_token_ids": None,
    "ignore_eos": False,
    "max_tokens": 1,
    "logprobs": None,
    "prompt_logprobs": None,
}
# An option can change at most this many tokens at the end of its context.
_JOIN_TOKENS = 4


class UltraEval(Endpoint):
    """A server of UltraEval's protocol, which takes plain text only and has no seeds, token counts or cut-off flags."""

    _batchers: dict[bytes, Batcher] = PrivateAttr(default_factory=dict)
    _generated: bool = PrivateAttr(False)
    _spoke_protocol: bool = PrivateAttr(False)

    async def open(self) -> ModelInfo:
        self._connect(streams=False)
        return ModelInfo(chat=False, likelihood=True, concurrency=256)

    async def close(self) -> None:
        for batcher in self._batchers.values():
            batcher.close()
        await super().close()

    async def generate(self, request: GenerationRequest) -> Reply:
        self._generated = True
        settings = {"max_tokens": request.max_tokens, "temperature": request.temperature, "top_p": request.top_p}
        if request.sampling and request.temperature:
            settings |= request.sampling.in_use()
        text = await self._ask(self._text(request.prompt), {**settings, "stop": request.stop or None})
        if not isinstance(text, str):
            raise self._protocol_error("answered a request to generate with no text")
        self._spoke_protocol = True
        return Reply(before_stop(text, request.stop)[0])

    async def likelihood(self, request: LikelihoodRequest) -> Reply:
        context = self._text(request.prompt)
        texts = [context, *(context + option for option in request.options)]
        replies = await asyncio.gather(*(self._ask(text, {"prompt_logprobs": 0}) for text in texts))
        if not all(isinstance(values, list) and all(type(v) in (int, float) for v in values) for values in replies):
            raise self._protocol_error("gives no log-probabilities. Name a protocol that generates.")
        self._spoke_protocol = True
        start = options_start(replies[0], replies[1:])
        return Reply(logprobs=tuple(float(sum(values[start:])) for values in replies[1:]))

    def follows(self, control: str) -> bool:
        """UltraEval's server ignores a setting that it does not list, such as min_p."""
        return control == "top_k"

    def notes(self) -> list[str]:
        unknown = "This protocol takes no seed, counts no tokens and does not say which replies were cut off."
        return [unknown] if self._generated else []

    def _protocol_error(self, what: str) -> Exception:
        """Make the error for a malformed reply. It is transient if the server has answered properly before."""
        message = f"{self.name} {what}"
        return TransientError(message) if self._spoke_protocol else UserError(message)

    def _text(self, prompt: Prompt) -> str:
        if not isinstance(text := self.with_system(prompt), str):
            raise UserError("UltraEval's protocol takes plain text. Name a protocol without a chat template.")
        return text

    async def _ask(self, text: str, settings: dict[str, Any]) -> Any:
        parameters = orjson.dumps(_NEUTRAL | settings)
        if parameters not in self._batchers:
            self._batchers[parameters] = Batcher(functools.partial(self._send, parameters), 16, 64, 2**22)
        return await self._batchers[parameters].ask(orjson.dumps(text))

    async def _send(self, parameters: bytes, texts: list[bytes]) -> AsyncIterator[tuple[int, Any]]:
        from ultracat_builtin.backends.remote.transport import context_error

        assert self._transport is not None
        body = {"params": orjson.Fragment(parameters), "instances": list(map(orjson.Fragment, texts))}
        try:
            replies = await self._transport.fetch("" if urlsplit(self.name).path else "infer", orjson.dumps(body))
            if isinstance(replies, dict | str):
                message = self._transport.message(orjson.dumps(replies))
                if refusal := context_error(message, f"{self.name} says: {message}"):
                    raise refusal
        except RequestError as error:
            if len(texts) == 1 or isinstance(error, TransientError):
                raise
            # One text's fault, such as its length, fails the whole call, so each text is sent again alone.
            for index, text in enumerate(texts):
                try:
                    async for _, reply in self._send(parameters, [text]):
                        yield index, reply
                except RequestError as own:
                    yield index, own
            return
        if not isinstance(replies, list) or len(replies) != len(texts):
            raise self._protocol_error("did not answer with one reply for each text, as UltraEval's server does")
        for index, reply in enumerate(replies):
            yield index, reply


def options_start(context: list[float], wholes: list[list[float]]) -> int:
    """Find where the options start, which the reply does not say: at the context's end, unless a token spans it.

    Such a token shows as a value that differs from the context's own by more than the server's noise.
    """
    end = min(len(context), *(len(values) - 1 for values in wholes))
    if end < 0:
        raise RequestError("the text is too short to have a likelihood")
    gaps = np.abs(np.array([values[:end] for values in wholes]) - context[:end]).max(axis=0)
    first = max(0, end - _JOIN_TOKENS)
    differs = np.flatnonzero(gaps[first:] > max(1e-3, 3 * gaps[:first].max(initial=0)))
    return first + int(differs[0]) if len(differs) else end
