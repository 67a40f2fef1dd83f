"""An OpenAI-compatible server that answers at once, so that only the client's overhead is timed.

The model `long` reasons for 20,000 tokens first. Any model that is given tools calls `add` five times first.
"""

import json
import re
import socket

from aiohttp import web

TEXT = "She has 9 * 2 = 18 left.\n#### 18"
LONG_TOKENS, CALLS = 20_000, 5
EVENTS_IN_A_WRITE = 100


class Answer:
    """One reply, both whole and as the writes of a stream."""

    def __init__(self, text, call=None):
        tokens = re.findall(r"\s*\S+", text)
        message, deltas = {"role": "assistant", "content": text}, [{"content": token} for token in tokens]
        if call:
            message["tool_calls"] = [call]
            deltas.append({"tool_calls": [{"index": 0, **call}]})
        reason = "tool_calls" if call else "stop"
        usage = {"prompt_tokens": 100, "completion_tokens": len(tokens), "total_tokens": 100 + len(tokens)}
        choice = {"index": 0, "text": text, "message": message, "finish_reason": reason}
        self.whole = _json("chat.completion", [choice], usage=usage)
        events = [_event([{"index": 0, "delta": delta, "finish_reason": None}]) for delta in deltas]
        events += [_event([{"index": 0, "delta": {}, "finish_reason": reason}]), _event([], usage=usage)]
        events.append(b"data: [DONE]\n\n")
        # A write for each token of a long reply would make the server slower than its client.
        step = EVENTS_IN_A_WRITE if len(events) > EVENTS_IN_A_WRITE else 1
        self.writes = [b"".join(events[at : at + step]) for at in range(0, len(events), step)]


def _json(kind, choices, **more):
    return json.dumps({"id": "0", "object": kind, "created": 0, "model": "x", "choices": choices, **more}).encode()


def _event(choices, **more):
    return b"data: " + _json("chat.completion.chunk", choices, **more) + b"\n\n"


def _call(number):
    function = {"name": "add", "arguments": json.dumps({"first": number, "second": 1})}
    return {"id": f"call{number}", "type": "function", "function": function}


SHORT = Answer(TEXT)
LONG = Answer("".join(f"step {number} " for number in range(LONG_TOKENS // 2)) + f"\n{TEXT}")
CALLING = [Answer("", _call(number)) for number in range(CALLS)]


def choose(body):
    if b'"tools":' in body:
        results = [turn["content"] for turn in json.loads(body)["messages"] if turn["role"] == "tool"]
        if len(results) < CALLS:
            return CALLING[len(results)]
        # A client whose tool does not work must not get the same score.
        if results != [str(number + 1) for number in range(CALLS)]:
            return Answer("The tool failed.")
    return LONG if b'"model":"long"' in body else SHORT


async def answer(request):
    body = await request.read()
    chosen = choose(body)
    if b'"stream":true' in body:
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        for one in chosen.writes:
            await response.write(one)
        return response
    return web.Response(body=chosen.whole, content_type="application/json")


if __name__ == "__main__":
    app = web.Application()
    app.router.add_post("/v1/{route:.*}", answer)
    listener = socket.create_server(("127.0.0.1", 0), backlog=1024)
    print(listener.getsockname()[1], flush=True)
    web.run_app(app, sock=listener, print=None, access_log=None)
