"""Handlers for the fake server that go wrong in the ways that servers and proxies do."""

import asyncio
import functools
import socket
import struct
import zlib

from aiohttp import web

from fake_server import completion, failure

_WRONG = completion("It is 7.").body


def _raw(content, then):
    """`content` goes on the wire as it is. Then the connection does a "stall", a "close" or a "reset"."""

    async def handler(request):
        transport = request.transport
        transport.write(content)
        if then == "stall":
            await asyncio.sleep(600)
        if then == "reset":
            transport.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            transport.abort()
        transport.close()
        return web.Response()

    return handler


def _whole(make):
    async def handler(request):
        return make()

    return handler


def _json(value):
    return _whole(lambda: web.json_response(value))


def endless(status=200):
    async def handler(request):
        response = web.StreamResponse(status=status)
        await response.prepare(request)
        try:
            while True:
                await response.write(b"x" * 2**18)
        except ConnectionError:
            return response

    return handler


@functools.cache
def _bomb():
    """4 GiB of zeros in 4 MiB."""
    packer = zlib.compressobj(wbits=31)
    first, again = (packer.compress(bytes(2**22)) + packer.flush(zlib.Z_FULL_FLUSH) for _ in range(2))
    return first + again * 1023


_OK = b"HTTP/1.1 200 OK\r\n"
_HALF = _OK + b"Content-Length: %d\r\n\r\n%b" % (len(_WRONG), _WRONG[:40])

STALLS = {"a stall before the reply": _raw(b"", "stall"), "a stall within the reply": _raw(_HALF, "stall")}
# Asking again cures each of these.
PASSING = {
    "a reset before the reply": _raw(b"", "reset"),
    "a reset within the reply": _raw(_HALF, "reset"),
    "a close within the reply": _raw(_HALF, "close"),
    "no HTTP": _raw(b"\x00\xff\x16 hello\r\n\r\n", "close"),
    "a broken chunk": _raw(_OK + b"Transfer-Encoding: chunked\r\n\r\n2\r\n{}\r\nzz\r\n", "close"),
    "broken gzip": _raw(_OK + b"Content-Encoding: gzip\r\nContent-Length: 8\r\n\r\nnot gzip", "close"),
    "an endless header": _raw(_OK + b"X: " + b"x" * 2**17, "close"),
    "HTML": _whole(lambda: web.Response(text="<html>Sign in</html>", content_type="text/html")),
    "no body": _whole(web.Response),
    "cut JSON": _whole(lambda: web.Response(body=_WRONG[:-20])),
    "no UTF-8": _whole(lambda: web.Response(body=_WRONG.replace(b"7", b"\xff"))),
    "deep JSON": _whole(lambda: web.Response(body=b"[" * 10**5 + b"]" * 10**5)),
    "null": _json(None),
    "a list": _json([1]),
    "an error with status 200": _json({"error": {"message": "overloaded"}}),
    "no choices": _json({"choices": []}),
    "choices that are text": _json({"choices": "It is 7."}),
    "a text that is a number": _json({"choices": [{"text": 7}]}),
    "an empty message that claims to be finished": _json({"choices": [{"message": {}, "finish_reason": "stop"}]}),
    "an empty message": _json({"choices": [{"message": {}}]}),
    "HTTP 429": _whole(lambda: failure(429)),
    "HTTP 500": _whole(lambda: failure(500)),
    "HTTP 503 with a senseless date": _whole(
        lambda: failure(503, **{"Retry-After": "1 Jan 99999999999999999999 00:00:00"})
    ),
    "HTTP 502 without end": endless(502),
}
TOO_LARGE = {
    "an endless reply": endless(),
    "a gzip bomb": _whole(lambda: web.Response(body=_bomb(), headers={"Content-Encoding": "gzip"})),
}
