"""Sends HTTP requests to one server, and sorts its failures into those to retry and those that stop the run."""

import asyncio
import contextlib
import email.utils
import re
import time
import urllib.request
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Mapping
from typing import Any

import aiohttp
import orjson
from aiohttp.http import HttpProcessingError
from yarl import URL

from ultracat import (
    OverloadedError,
    PromptRefusedError,
    PromptTooLongError,
    RateLimitError,
    RequestError,
    TransientError,
    UnreachableError,
    UserError,
    parse_json,
)
from ultracat_builtin.backends.remote.body_reader import BodyReader
from ultracat_builtin.backends.remote.stalls import StallGuard

# Only this much of an error's body is read.
_MESSAGE_BYTES = 2**16
_TOO_LONG = re.compile(
    r"context.{0,3}(?:length|window|size|limit)|maximum (?:model|prompt|input|allowed) length|model token limit"
    r"|(?:prompt|input|messages?)(?: is| was| are)?[ _]too[ _]long|too many input tokens|range of input length"
    r"|input token count.{0,30}exceeds|exceeds the maximum number of tokens"
    r"|tokens\) is too large to process|reduce the length of the messages"
    r"|`inputs` (?:must have less than|tokens \+ `max_new_tokens` must be)",
    re.IGNORECASE,
)
# llama.cpp says this to every request in flight when together they fill the context that they share.
_OVERLOADED = re.compile(r"context size has been exceeded|(?:space|slot) in the KV cache", re.IGNORECASE)

# This takes a failure's status, body and message, and returns a more helpful error if it knows one.
Advice = Callable[[int, str, str], Exception | None]
# This stands for the event "[DONE]".
DONE = object()


class Transport:
    def __init__(
        self,
        base_url: str,
        headers: dict[str, str],
        timeout: float,
        redact: Callable[[str], str],
        streams: bool = False,
    ) -> None:
        """With `streams`, `timeout` limits each silence in a reply instead of the whole reply."""
        self._base = base = URL(base_url)
        self.shown = base.with_user(None).with_query(None)
        self._redact = redact
        self._bodies = BodyReader()
        self._urls = {"": base}
        self._authorised = any(name.lower() == "authorization" for name in headers)
        # We look the proxy up once. aiohttp's trust_env does so for every request, and adds ~/.netrc's passwords.
        bypassed = base.host in ("localhost", "127.0.0.1", "::1") or urllib.request.proxy_bypass(base.host or "")
        self._proxy = None if bypassed else urllib.request.getproxies().get(base.scheme)
        self._timeout = timeout
        self.stalls = StallGuard(timeout)
        self._between_bytes = aiohttp.ClientTimeout(sock_read=timeout, sock_connect=min(timeout, 20))
        whole_reply = aiohttp.ClientTimeout(total=timeout, sock_connect=min(timeout, 20))
        self._session = aiohttp.ClientSession(
            headers={"Content-Type": "application/json", **headers},
            timeout=self._between_bytes if streams else whole_reply,
            connector=aiohttp.TCPConnector(limit=0),
        )

    async def close(self) -> None:
        await self._session.close()

    async def fetch(self, route: str, payload: bytes | None = None, advice: Advice | None = None) -> Any:
        """POST the payload, or GET if there is none, and return the reply's JSON."""
        async with self._exchange(route, payload, advice) as response:
            content = await self._bodies.whole(response.content)
        self.stalls.note_progress()
        return self._json(content)

    async def stream(self, route: str, payload: bytes, advice: Advice, take: Callable[[Any], None]) -> Any:
        """POST the payload, and hand the JSON of each server-sent event to `take`. The timeout is for silence.

        If the server sends plain JSON instead, that is returned.
        """
        async with self.stalls.watching(), self._exchange(route, payload, advice, self._between_bytes) as response:
            if response.content_type == "text/event-stream":
                await self._read_events(response.content, take)
                return None
            async with asyncio.timeout(self._timeout):
                content = await self._bodies.whole(response.content)
        if not content.startswith((b"data:", b":")):
            return self._json(content)
        for line in content.splitlines():
            if data := _data_in(line):
                take(DONE if data == b"[DONE]" else self._json(data))
        return None

    async def _read_events(self, stream: aiohttp.StreamReader, take: Callable[[Any], None]) -> None:
        async for line in self._bodies.lines(stream):
            if not line or not (data := _data_in(line)):
                continue
            if data == b"[DONE]":
                take(DONE)
                break
            take(self._json(data))
        if not stream.is_eof():
            # The connection can be used again only if the reply has ended.
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(stream.wait_eof(), 1)

    def _json(self, content: bytearray) -> Any:
        try:
            return parse_json(content)
        except orjson.JSONDecodeError:
            raise TransientError(f"the server's reply is not JSON: {self.message(content)}") from None

    async def lines(self, route: str, payload: bytes) -> AsyncGenerator[Any, None]:
        """POST the payload, and yield the JSON on each line of the reply as it arrives, or None for a blank line."""
        async with self._exchange(route, payload, None) as response:
            async for line in self._bodies.lines(response.content):
                yield parse_json(line) if line.strip() else None

    def message(self, content: bytes | bytearray) -> str:
        text = content[:_MESSAGE_BYTES].decode(errors="replace")
        with contextlib.suppress(ValueError, LookupError, TypeError):
            parsed = orjson.loads(text)
            # Gemini puts its error in a list.
            error = (parsed[0] if isinstance(parsed, list) else parsed)["error"]
            text = str(error["message"])
            # OpenRouter passes the provider's own words on here.
            text += f": {error['metadata']['raw']}"
        # Secrets are hidden before the text is shortened, or half a key could remain.
        return " ".join(self._redact(text).split())[:300]

    @contextlib.asynccontextmanager
    async def _exchange(
        self, route: str, payload: bytes | None, advice: Advice | None, timeout: aiohttp.ClientTimeout | None = None
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        if route not in self._urls:
            self._urls[route] = (self._base / route).with_query(self._base.query)
        method = "GET" if payload is None else "POST"
        timeout = timeout or self._session.timeout
        try:
            # A redirect could carry the key to another host.
            async with self._session.request(
                method, self._urls[route], data=payload, allow_redirects=False, proxy=self._proxy, timeout=timeout
            ) as response:
                if response.status != 200:
                    raise self._failure(response, await _start_of(response), route, advice)
                yield response
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as error:
            raise UnreachableError(f"cannot reach {self.shown}: {getattr(error, 'os_error', 'timed out')}") from None
        except TimeoutError:
            raise TransientError("no reply in time (see model.timeout)") from None
        except (aiohttp.ClientError, HttpProcessingError, OSError, orjson.JSONDecodeError) as error:
            raise TransientError(f"the connection failed: {type(error).__name__}") from None

    def _failure(
        self, response: aiohttp.ClientResponse, content: bytearray, route: str, advice: Advice | None
    ) -> Exception:
        status = response.status
        message = f"HTTP {status} from {self.shown / route if route else self.shown}: {self.message(content)}"
        raw = content[:4096].decode(errors="replace")
        if status == 429 and "insufficient_quota" not in raw:
            return RateLimitError(message, retry_after(response.headers))
        if status in (400, 413, 422, 500, 502) and (error := context_error(raw, message)):
            return error
        if status in (408, 409, 425) or (status >= 500 and status != 501):
            return TransientError(message, retry_after(response.headers))
        if advice and (advised := advice(status, raw, message)):
            return advised
        if status == 413:
            return PromptRefusedError(message)
        if status in (401, 403) and not self._authorised:
            return UserError(f"{message}\nNo key was sent. Name its variable: --set model.api_key_env=NAME")
        return RequestError(message) if status in (400, 422) else UserError(message)


def context_error(raw: str, message: str) -> RequestError | None:
    """Return the error for a failure whose body says that the context is full, whatever its status."""
    if _OVERLOADED.search(raw):
        return OverloadedError(message)
    return PromptTooLongError(message) if _TOO_LONG.search(raw) else None


def _data_in(line: bytearray) -> bytearray | None:
    if line.startswith(b"data:"):
        return line[5:].strip()
    # Older releases of llama.cpp send an error as a field of its own.
    return bytearray(b'{"error":') + line[6:] + b"}" if line.startswith(b"error:") else None


async def _start_of(response: aiohttp.ClientResponse) -> bytearray:
    content = bytearray()
    while len(content) < _MESSAGE_BYTES and (chunk := await response.content.readany()):
        content += chunk
    return content


def retry_after(headers: Mapping[str, str]) -> float | None:
    value = headers.get("Retry-After", "")
    with contextlib.suppress(ValueError):
        return max(0.0, float(value))
    with contextlib.suppress(ValueError, OverflowError):
        return max(0.0, email.utils.parsedate_to_datetime(value).timestamp() - time.time())
    return None
