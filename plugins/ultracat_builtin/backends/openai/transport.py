"""HTTP for the `openai` back end: pacing, and sorting failures into those to retry and those that stop."""

import asyncio
import contextlib
import email.utils
import re
import time
import urllib.request
from collections.abc import Callable
from typing import Any

import aiohttp
import orjson
from yarl import URL

from ultracat import (
    PromptTooLongError,
    RateLimitError,
    RequestError,
    TransientError,
    UnreachableError,
    UserError,
)
from ultracat_builtin.backends.openai import wire

MAX_REPLY_BYTES = 2**26
_TOO_LONG = re.compile(
    r"context.{0,3}(?:length|window|size)|maximum model length|(?:prompt|input) is too long", re.IGNORECASE
)
_UNSUPPORTED = re.compile(r"unsupported.(?:parameter|value)|unrecognized request|unknown.parameter", re.IGNORECASE)


class Pacer:
    """Spaces spending evenly, since servers enforce a limit for a minute over shorter spans too."""

    def __init__(self, per_minute: float | None) -> None:
        self._seconds_each = 60 / per_minute if per_minute else 0.0
        self._free_at = 0.0
        self._turn = asyncio.Lock()

    async def spend(self, amount: float) -> None:
        if not self._seconds_each:
            return
        async with self._turn:
            # In short naps, because a refund may bring the time forward.
            while (wait := self._free_at - time.monotonic()) > 0:
                await asyncio.sleep(min(wait, 0.1))
            self._free_at = time.monotonic() + amount * self._seconds_each

    def refund(self, amount: float) -> None:
        self._free_at -= amount * self._seconds_each


class Transport:
    def __init__(
        self,
        base_url: str,
        headers: dict[str, str],
        timeout: float,
        requests_per_minute: float | None,
        tokens_per_minute: float | None,
        redact: Callable[[str], str],
    ) -> None:
        base = URL(base_url)
        self._urls = {route: (base / route).with_query(base.query) for route in ("completions", "chat/completions")}
        self._shown = base.with_user(None).with_query(None)
        self._redact = redact
        self._authorised = any(name.lower() == "authorization" for name in headers)
        self._requests = Pacer(requests_per_minute)
        self._tokens = Pacer(tokens_per_minute)
        # Looked up once: aiohttp's own trust_env does it for every request, and adds ~/.netrc's passwords.
        bypassed = base.host in ("localhost", "127.0.0.1", "::1") or urllib.request.proxy_bypass(base.host or "")
        self._proxy = None if bypassed else urllib.request.getproxies().get(base.scheme)
        self._session = aiohttp.ClientSession(
            headers={"Content-Type": "application/json", **headers},
            timeout=aiohttp.ClientTimeout(total=timeout, sock_connect=min(timeout, 20)),
            connector=aiohttp.TCPConnector(limit=0),
        )

    async def close(self) -> None:
        await self._session.close()

    async def post(self, route: str, body: dict[str, Any]) -> dict[str, Any]:
        payload = orjson.dumps(body)
        reserved = len(payload) / 4 + body.get("max_tokens", body.get("max_completion_tokens", 0))
        await self._tokens.spend(reserved)
        await self._requests.spend(1)
        response, content = await self._exchange(route, payload)
        if response.status != 200:
            raise self._failure(response, content, route, body)
        try:
            reply = orjson.loads(content)
        except orjson.JSONDecodeError:
            reply = None
        if not isinstance(reply, dict) or "choices" not in reply:
            raise TransientError(f"the server's reply is no completion: {self._message(content)}")
        if used := sum(wire.usage(reply).values()):
            self._tokens.refund(reserved - used)
        return reply

    async def _exchange(self, route: str, payload: bytes) -> tuple[aiohttp.ClientResponse, bytearray]:
        content = bytearray()
        try:
            # A redirect could carry the key to another host.
            request = self._session.post(self._urls[route], data=payload, allow_redirects=False, proxy=self._proxy)
            async with request as response:
                async for chunk in response.content.iter_any():
                    content += chunk
                    if len(content) > MAX_REPLY_BYTES:
                        raise RequestError("the reply is over the limit of 64 MiB")
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as error:
            raise UnreachableError(f"cannot reach {self._shown}: {getattr(error, 'os_error', 'timed out')}") from None
        except TimeoutError:
            raise TransientError("no reply in time (see model.timeout)") from None
        except aiohttp.ClientError as error:
            raise TransientError(f"the connection failed: {type(error).__name__}") from None
        return response, content

    def _failure(
        self, response: aiohttp.ClientResponse, content: bytearray, route: str, body: dict[str, Any]
    ) -> Exception:
        status = response.status
        message = f"HTTP {status} from {self._shown / route}: {self._message(content)}"
        raw = content[:4096].decode(errors="replace")
        if status == 429 and "insufficient_quota" not in raw:
            return RateLimitError(message, _retry_after(response))
        if status in (400, 413, 422, 500) and _TOO_LONG.search(raw):
            return PromptTooLongError(message)
        if status in (408, 409, 425) or (status >= 500 and status != 501):
            return TransientError(message, _retry_after(response))
        if status in (401, 403) and not self._authorised:
            return UserError(f"{message}\nNo key was sent. Name its variable: --set model.api_key_env=NAME")
        if status in (400, 404, 405, 422, 501) and body.get("echo"):
            return UserError(f"{message}\nIt seems that {wire.NO_LIKELIHOODS}")
        if status in (404, 405, 501) and route == "completions":
            return UserError(
                f"{message}\nThis protocol's prompts are plain text. If the server only chats, "
                "use a chat protocol, or --set model.text_as_chat=true"
            )
        if status == 400 and _UNSUPPORTED.search(raw):
            return UserError(f"{message}\nFor a reasoning model give --set model.reasoning=true")
        if status == 404 and not self._shown.path.strip("/"):
            return UserError(f"{message}\nA base URL usually ends in /v1")
        return RequestError(message) if status in (400, 413, 422) else UserError(message)

    def _message(self, content: bytearray) -> str:
        text = content[: 2**16].decode(errors="replace")
        with contextlib.suppress(ValueError, LookupError, TypeError):
            text = str(orjson.loads(text)["error"]["message"])
        # Hidden before it is shortened, or half a key could remain.
        return " ".join(self._redact(text).split())[:300]


def _retry_after(response: aiohttp.ClientResponse) -> float | None:
    value = response.headers.get("Retry-After", "")
    with contextlib.suppress(ValueError):
        return max(0.0, float(value))
    with contextlib.suppress(ValueError):
        return max(0.0, email.utils.parsedate_to_datetime(value).timestamp() - time.time())
    return None
