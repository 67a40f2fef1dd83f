"""Loopback servers for the vendors' APIs. Requests and replies must pass the SDKs' own types and documented rules."""

import base64
import functools
import json
import re
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from pydantic import TypeAdapter

CAP = 20_000
SIGNATURE = base64.b64encode(b"\xfb\xffsigned").decode()


class Refusal(Exception):
    def __init__(self, message, status=400, headers=None, **more):
        self.message, self.status, self.headers, self.more = message, status, headers or {}, more


@dataclass
class Say:
    """What the model replies. Its usage is 100 prompt tokens (60 cached, 30 written) and 9 others (4 reasoning)."""

    text: str = "Paris"
    thought: str = ""
    calls: list = field(default_factory=list)
    # One of: done, cut, blocked, broken, failed.
    end: str = "done"
    pause: float = 0.0
    # The server first sends this many keep-alive events, at 50 a second.
    pings: int = 0


def need(holds, message):
    if not holds:
        raise Refusal(message)


@functools.cache
def adapter(kind):
    return TypeAdapter(kind)


def checked(kind, given):
    """Validates lazy iterables too, and fails on any field that the type does not have."""

    def whole(value):
        if isinstance(value, dict):
            return {name: whole(one) for name, one in value.items()}
        return [whole(one) for one in value] if isinstance(value, list | Iterator) else value

    assert whole(adapter(kind).validate_python(given)) == given


def check_names(names):
    need(all(re.fullmatch(r"[A-Za-z_][\w-]{0,63}", name) for name in names), "a tool's name does not match the pattern")


def anthropic(path, body, say, typed):
    need(path == "/v1/messages" and body["stream"], "no such route")
    if typed:
        from anthropic.types import message_create_params

        sampling = ("temperature", "top_p", "top_k")
        checked(message_create_params.MessageCreateParamsStreaming, {k: body[k] for k in body if k not in sampling})
    thinking = body.get("thinking", {})
    thinks = thinking.get("type") in ("enabled", "adaptive")
    limit = body["max_tokens"]
    need(limit <= CAP, f"max_tokens: {limit} > {CAP}, which is the maximum allowed number of output tokens")
    need(not {"temperature", "top_p"} <= set(body), "`temperature` and `top_p` cannot both be specified")
    need("temperature" not in body or not thinks, "`temperature` may only be set to 1 when thinking is enabled")
    if not re.search(r"-4-[56]", body["model"]):
        need("temperature" not in body, "`temperature` is deprecated for this model.")
        need("budget_tokens" not in thinking, '"thinking.type.enabled" is not supported for this model.')
    need(thinking.get("type") != "adaptive" or "4-5" not in body["model"], "adaptive thinking is not supported")
    need(1024 <= thinking.get("budget_tokens", 1024) < max(limit, 1025), "budget_tokens must be below max_tokens")
    need(all(stop.strip() for stop in body.get("stop_sequences", ())), "each stop sequence must contain non-whitespace")
    need(body["messages"][-1]["role"] == "user", "This model does not support assistant message prefill.")
    blocks = [block for message in body["messages"] for block in message["content"]]
    need(all(block["text"].strip() for block in blocks if block["type"] == "text"), "text blocks must be non-empty")
    check_names(tool["name"] for tool in body.get("tools", ()))

    content = []
    if say.thought:
        deltas = [{"type": "thinking_delta", "thinking": say.thought}, {"type": "signature_delta", "signature": "sig"}]
        content += [({"type": "thinking", "thinking": "", "signature": ""}, deltas)]
        content += [({"type": "redacted_thinking", "data": "hidden"}, [])]
    content += [({"type": "text", "text": ""}, [{"type": "text_delta", "text": one} for one in say.text])]
    for at, (name, arguments) in enumerate(say.calls):
        deltas = [{"type": "input_json_delta", "partial_json": one} for one in json.dumps(arguments)]
        content += [({"type": "tool_use", "id": f"toolu_{at}", "name": name, "input": {}}, deltas)]
    usage = {"input_tokens": 10, "cache_read_input_tokens": 60, "cache_creation_input_tokens": 30, "output_tokens": 1}
    start = {"id": "m", "type": "message", "role": "assistant", "model": body["model"], "content": [], "usage": usage}
    events = [{"type": "message_start", "message": start}]
    for index, (block, deltas) in enumerate(content):
        events += [{"type": "content_block_start", "index": index, "content_block": block}]
        events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
        events += [{"type": "content_block_stop", "index": index}]
    if reason := {"done": "end_turn", "cut": "max_tokens", "blocked": "refusal"}.get(say.end):
        usage = {"output_tokens": 9, "output_tokens_details": {"thinking_tokens": 4}}
        events += [{"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage}]
        events += [{"type": "message_stop"}]
    if typed:
        from anthropic.types import RawMessageStreamEvent

        adapter(list[RawMessageStreamEvent]).validate_python(events)
    if say.end == "failed":
        events += [{"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}]
    return events


def gemini(path, body, say, typed):
    from google.genai import types

    route = re.fullmatch(r"/v1(?:beta)?/models/(.+):streamGenerateContent\?alt=sse", path)
    need(route, "no such route")
    assert set(body) <= {"contents", "systemInstruction", "tools", "generationConfig"}
    config = types.GenerationConfig.model_validate(body["generationConfig"])
    contents = [types.Content.model_validate_json(json.dumps(one)) for one in body["contents"]]
    tools = [types.Tool.model_validate(one) for one in body.get("tools", ())]
    need(
        (limit := config.max_output_tokens) <= CAP,
        f"it has a maxOutputTokens value of {limit} but the supported range is from 1 (inclusive) to {CAP + 1} "
        "(exclusive).",
    )
    need(len(config.stop_sequences or ()) <= 5, "the number of stop_sequences must not exceed 5")
    level = config.thinking_config and config.thinking_config.thinking_level
    need(not (level and "2.5" in route[1]), "Thinking level is not supported for this model.")
    check_names(one.name for tool in tools for one in tool.function_declarations)
    for content in contents:
        need(content.role in ("user", "model") and content.parts, "contents.parts must not be empty")
        calls = [part for part in content.parts if part.function_call]
        need(not calls or calls[0].thought_signature, "Function call is missing a thought_signature")

    parts = [{"text": say.thought, "thought": True}] if say.thought else []
    parts += [{"text": one} for one in say.text]
    calls = [{"functionCall": {"name": name, "args": arguments}} for name, arguments in say.calls]
    if say.thought:
        calls = calls or [{"text": ""}]
        calls[0]["thoughtSignature"] = SIGNATURE
    events = [{"candidates": [{"content": {"role": "model", "parts": [part]}}]} for part in parts + calls]
    reasons = {"done": "STOP", "cut": "MAX_TOKENS", "blocked": "SAFETY", "malformed": "MALFORMED_FUNCTION_CALL"}
    if reason := reasons.get(say.end):
        usage = {"promptTokenCount": 100, "cachedContentTokenCount": 60}
        usage |= {"candidatesTokenCount": 5, "thoughtsTokenCount": 4}
        events += [{"candidates": [{"finishReason": reason}], "usageMetadata": usage}]
    if say.end == "prompt blocked":
        events = [{"promptFeedback": {"blockReason": "PROHIBITED_CONTENT"}}]
    for event in events:
        types.GenerateContentResponse.model_validate_json(json.dumps(event))
    if say.end == "failed":
        events += [{"error": {"code": 503, "message": "The model is overloaded.", "status": "UNAVAILABLE"}}]
    return events


def responses(path, body, say, typed):
    need(path.startswith("/v1/responses") and body["stream"], "no such route")
    if typed:
        from openai.types.responses import response_create_params

        checked(response_create_params.ResponseCreateParamsStreaming, body)
    need(body["store"] is False, "the test would be stored")
    need("temperature" not in body or "4o" in body["model"], "Unsupported parameter: 'temperature'")
    limit = body["max_output_tokens"]
    need(16 <= limit <= CAP, f"Invalid 'max_output_tokens'. Expected a value <= {CAP}, but got {limit} instead.")
    check_names(tool["name"] for tool in body.get("tools", ()))

    output = []
    if say.thought:
        summary = [{"type": "summary_text", "text": say.thought}]
        output += [{"type": "reasoning", "id": "rs_1", "summary": summary, "encrypted_content": "secret"}]
    text = [{"type": "output_text", "text": say.text, "annotations": []}]
    output += [{"type": "message", "id": "m", "role": "assistant", "status": "completed", "content": text}]
    for at, (name, arguments) in enumerate(say.calls):
        output += [{"type": "function_call", "call_id": f"call_{at}", "name": name, "arguments": json.dumps(arguments)}]
    place = {"item_id": "m", "output_index": 0, "content_index": 0, "logprobs": []}
    events = [{"type": "response.output_text.delta", "delta": one, **place} for one in say.text]
    usage = {"input_tokens": 100, "output_tokens": 9, "total_tokens": 109}
    usage["input_tokens_details"] = {"cached_tokens": 60, "cache_write_tokens": 30}
    usage["output_tokens_details"] = {"reasoning_tokens": 4}
    response = {"id": "r", "object": "response", "created_at": 0, "model": body["model"], "output": output}
    response |= {"parallel_tool_calls": True, "tool_choice": "auto", "tools": [], "usage": usage}
    endings = {
        "done": {"status": "completed"},
        "cut": {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}},
        "blocked": {"status": "incomplete", "incomplete_details": {"reason": "content_filter"}},
        "failed": {"status": "failed", "error": {"code": "rate_limit_exceeded", "message": "Slow down"}},
    }
    if ending := endings.get(say.end):
        events += [{"type": f"response.{ending['status']}", "response": response | ending}]
    events = [event | {"sequence_number": at} for at, event in enumerate(events)]
    if typed:
        from openai.types.responses import ResponseStreamEvent

        adapter(list[ResponseStreamEvent]).validate_python(events)
    return events


class VendorServer(ThreadingHTTPServer):
    """`script` holds the next replies or refusals, and its last entry repeats. `typed` adds the slower type checks."""

    request_queue_size = 64

    def __init__(self, api, typed):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.api, self.typed, self.script = api, typed, [Say()]
        self.bodies, self.headers, self.paths, self.refused = [], [], [], []
        self.url = f"http://127.0.0.1:{self.server_port}" + ("/v1" if api is responses else "")
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        server = self.server
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        server.bodies.append(body)
        server.paths.append(self.path)
        server.headers.append({name.lower(): value for name, value in self.headers.items()})
        say = server.script.pop(0) if len(server.script) > 1 else server.script[0]
        try:
            if isinstance(say, Refusal):
                raise say
            events = server.api(self.path, body, say, server.typed)
        except Refusal as refusal:
            server.refused.append(refusal.message)
            self._start(refusal.status, {"Content-Type": "application/json", **refusal.headers})
            self.wfile.write(json.dumps({"error": {"message": refusal.message, **refusal.more}}).encode())
            return
        self._start(200, {"Content-Type": "text/event-stream"})
        ping = {"anthropic": 'event: ping\ndata: {"type": "ping"}', "responses": 'data: {"type": "keepalive"}'}
        for _ in range(say.pings):
            self.wfile.write(f"{ping.get(server.api.__name__, 'data: {}')}\n\n".encode())
            time.sleep(0.02)
        for event in events:
            time.sleep(say.pause)
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())

    def _start(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
