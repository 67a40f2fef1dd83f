"""Paces the calls to the API, and explains what its refusals usually mean."""

import asyncio
import functools
import re
import time
from typing import Any

import orjson

from ultracat import PromptRefusedError, RequestError, TransientError, UserError
from ultracat_builtin.backends.openai import wire
from ultracat_builtin.backends.openai.streams import Stream
from ultracat_builtin.backends.remote.transport import Advice, Transport, context_error

_UNSUPPORTED = re.compile(r"unsupported.(?:parameter|value)|unrecognized request|unknown.parameter", re.IGNORECASE)
_FOR_REASONING = re.compile(r"max_tokens|temperature|top_p|\bstop\b")
_FILTERED = re.compile(r"content.(?:filter|policy)|ResponsibleAIPolicy|flagged", re.IGNORECASE)
_NO_TOOLS = re.compile(
    r"enable-auto-tool-choice|requires --jinja|(?:not|n't|endpoints found that) support (?:tool|function)"
    r"|(?:tools|tool use|function calling)\W* (?:is|are) not (?:supported|enabled)",
    re.IGNORECASE,
)
_IMAGE = re.compile(rb'"url":"data:[^"]*+"')
_IMAGE_TOKENS = 1000
_NO_IMAGES = re.compile(
    r"not (?:a )?multi-?modal|at most 0 image|unknown variant .image_url|takes no images"
    r"|(?:not|n't) support (?:image|vision|multi-?modal)(?! (?:format|type|size))"
    r"|image(?:s|_url| inputs?)\W* (?:is|are) (?:not|only) supported",
    re.IGNORECASE,
)


class Pacer:
    """Spreads requests or tokens evenly, since servers enforce a per-minute limit over shorter spans too."""

    def __init__(self, per_minute: float | None) -> None:
        self._seconds_each = 60 / per_minute if per_minute else 0.0
        self._free_at = 0.0
        self._turn = asyncio.Lock()

    async def spend(self, amount: float) -> None:
        if not self._seconds_each:
            return
        async with self._turn:
            # The sleeps are short, because a refund may end the wait early.
            while (wait := self._free_at - time.monotonic()) > 0:
                await asyncio.sleep(min(wait, 0.1))
            self._free_at = time.monotonic() + amount * self._seconds_each

    def refund(self, amount: float) -> None:
        self._free_at -= amount * self._seconds_each


class Api:
    def __init__(
        self, transport: Transport, requests_per_minute: float | None, tokens_per_minute: float | None
    ) -> None:
        self.transport = transport
        # It turns false if the server's streams do not say why a reply ended.
        self.streams = True
        self._stream_has_finished = False
        self._requests = Pacer(requests_per_minute)
        self._tokens = Pacer(tokens_per_minute)

    async def post(self, route: str, body: dict[str, Any]) -> dict[str, Any]:
        payload = orjson.dumps(body)
        text, images = _IMAGE.subn(b"", payload)
        reserved = len(text) / 4 + images * _IMAGE_TOKENS + body.get("max_tokens", body.get("max_completion_tokens", 0))
        await self._tokens.spend(reserved)
        await self._requests.spend(1)
        advice = functools.partial(self._advice, route, body)
        try:
            if body.get("stream"):
                reply = await self._streamed(route, payload, advice)
            else:
                reply = self._checked(await self.transport.fetch(route, payload, advice))
        except RequestError as error:
            if "tools" in body and _NO_TOOLS.search(str(error)):
                raise UserError(f"{error}\nThe questions come with tools, and this server takes none.") from None
            raise
        if used := sum(wire.usage(reply).values()):
            self._tokens.refund(reserved - used)
        return reply

    async def _streamed(self, route: str, payload: bytes, advice: Advice) -> dict[str, Any]:
        """Only a finish reason shows that a reply is whole. After it, a broken connection loses only the counts."""
        stream = Stream(self.transport.stalls.note_progress)
        try:
            try:
                if (plain := await self.transport.stream(route, payload, advice, stream.take)) is not None:
                    return self._checked(plain)
            except TransientError:
                if not (stream.finish_reason or stream.failure):
                    raise
            reply = self._checked(stream.failure or stream.whole())
            if not stream.finish_reason:
                self.streams &= self._stream_has_finished or not stream.said_done
                raise TransientError("the stream broke off before the reply's end")
        except RequestError as error:
            error.partial = stream.partial()
            raise
        self._stream_has_finished = True
        return reply

    def _checked(self, reply: Any) -> dict[str, Any]:
        """A gateway, or a server that streams, may send status 200 before the request fails."""
        if (failure := _failure_in(reply)) is None:
            return dict(reply)
        raw = failure[:4096].decode(errors="replace")
        message = f"the server's reply is no completion: {self.transport.message(failure)}"
        if error := context_error(raw, message):
            raise error
        if _FILTERED.search(message):
            raise PromptRefusedError(message)
        raise RequestError(message) if re.search(r'"code":(?:400|422)\b', raw) else TransientError(message)

    def _advice(self, route: str, body: dict[str, Any], status: int, raw: str, message: str) -> Exception | None:
        if "model_not_found" in raw:
            return None
        if status in (400, 403) and _FILTERED.search(raw):
            return PromptRefusedError(message)
        if _NO_IMAGES.search(raw):
            return UserError(f"{message}\nIt seems that this model takes no images.")
        if status in (400, 404, 405, 422, 501) and body.get("echo"):
            return UserError(f"{message}\nIt seems that {wire.NO_LIKELIHOODS}")
        if status in (404, 405, 501) and route == "completions":
            return UserError(
                f"{message}\nThis protocol's prompts are plain text. If the server only chats, "
                "use a chat protocol, or --set model.text_as_chat=true"
            )
        if status == 400 and _UNSUPPORTED.search(raw):
            if "max_tokens" in body and _FOR_REASONING.search(raw):
                return UserError(f"{message}\nFor a reasoning model give --set model.reasoning=true")
            return UserError(f"{message}\nTo leave a field out, give --set model.extra_body.FIELD=null")
        if status == 404 and not self.transport.shown.path.strip("/"):
            return UserError(f"{message}\nA base URL usually ends in /v1")
        return None


def _failure_in(reply: Any) -> bytes | None:
    """Return the error that a reply holds, as JSON. It leaves out the model's text, which may speak of anything."""
    if not isinstance(reply, dict):
        return orjson.dumps(reply)
    choices = reply.get("choices")
    for holder in (reply, *(choices if isinstance(choices, list) else ())):
        if isinstance(holder, dict) and holder.get("error"):
            return orjson.dumps({"error": holder["error"]})
    return None if choices else orjson.dumps(reply)
