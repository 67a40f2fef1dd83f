"""Streamed replies and tool calls in the `openai` back end."""

import asyncio
import json

import pytest
from aiohttp import web

import ultracat
from fake_server import chunk, failure, streamed
from support import solver, sums
from ultracat import (
    GenerationRequest,
    Message,
    PromptTooLongError,
    Reasoning,
    Tool,
    ToolCall,
    ToolResult,
    TransientError,
    UserError,
)
from ultracat_builtin.backends.openai.backend import OpenAI
from ultracat_builtin.backends.remote.tool_names import ToolNames

USAGE = {"choices": [], "usage": {"prompt_tokens": 10, "completion_tokens": 3}}
END = (chunk("stop"), USAGE, "[DONE]")
QUESTION = (Message("user", "?"),)
TOOLS = (Tool("math.add"), Tool("now"))


def generate(server, response, prompt=QUESTION, tools=(), **options):
    async def ask():
        backend = OpenAI(name="fake", base_url=server.url, **options)
        await backend.open()
        try:
            return await backend.generate(GenerationRequest(prompt, 1000, tools=tools))
        finally:
            await backend.close()

    server.answer = lambda prompt: response
    return asyncio.run(ask())


def call(name=None, arguments=None, **more):
    return chunk(tool_calls=[{"function": {"name": name, "arguments": arguments}, **more}])


def test_text_and_reasoning_are_put_together_wherever_the_bytes_are_split(server):
    events = [chunk(reasoning_content="Hm, "), chunk(reasoning_content="yes"), chunk(content="数"), chunk(content="7")]
    lines = "".join(f"data:{json.dumps(one, ensure_ascii=False)}\r\n\r\n" for one in [*events, *END[:2]])
    raw = f": alive\r\n\r\n{lines}".encode()
    reply = generate(server, streamed(*(raw[at : at + 2] for at in range(0, len(raw), 2))))
    assert (reply.text, reply.reasoning, reply.completion_tokens) == ("数7", (Reasoning("Hm, yes"),), 3)
    assert generate(server, web.Response(body=raw, content_type="text/plain")) == reply


def test_the_timeout_is_for_silence(server):
    slow = streamed(*[chunk(content="a"), b": alive\n\n"] * 8, *END, pause=0.05)
    assert generate(server, slow, timeout=0.6).text == "a" * 8
    for quiet in (streamed(chunk(content="a"), then="stall"), streamed(*[b":\n"] * 999, *END, pause=0.005)):
        with pytest.raises(TransientError, match="in time"):
            generate(server, quiet, timeout=0.05)


@pytest.mark.parametrize(
    ("tail", "then"),
    [([], None), ([], "reset"), (["[DONE]"], None), ([b'data: {"cho'], None), ([chunk("error")], "reset"),
     ([{"error": {"message": "lost"}}, *END[:1]], None), ([b'error: {"message": "lost"}\n'], None), (["[1]"], None)],
)  # fmt: skip
def test_a_stream_that_breaks_off_is_no_answer(server, tail, then):
    with pytest.raises(TransientError):
        generate(server, streamed(chunk(content="It is 4"), *tail, then=then))


def test_a_finished_reply_survives_a_broken_connection(server):
    assert generate(server, streamed(chunk(content="42"), chunk("stop"), then="reset")).text == "42"


def test_a_refusal_inside_a_stream_is_a_refusal(server):
    with pytest.raises(PromptTooLongError):
        generate(server, streamed({"error": {"message": "The prompt is too long", "code": 400}}, "[DONE]"))


def test_what_broke_off_is_paid_for_and_the_budget_ends_the_retries(server):
    broken = streamed(*[chunk(content="word")] * 400)
    server.answer = lambda prompt: broken if len(server.bodies) == 1 else streamed(chunk(content="1000"), *END)
    settings = {**server.settings, "price": (0, 1000), "max_tokens": 500}
    run = ultracat.run(sums(1, protocol={"chat": True}), **settings)
    assert (run.results[0].score, run.cost) == (1, pytest.approx(0.403))
    server.answer = lambda prompt: broken
    run = ultracat.run(sums(1, protocol={"chat": True}), **settings, budget=1.4)
    assert (run.budget_reached, run.requests, run.cost) == (True, 3, pytest.approx(1.2))


@pytest.mark.parametrize(
    ("field", "response"),
    [("stream", lambda: failure(400, "Your organization must be verified to stream this model.")),
     ("stream_options", lambda: failure(422, "body.stream_options: Extra inputs are not permitted")),
     ("stream", lambda: failure(400, "Bad request")),
     ("stream", lambda: streamed(chunk(content="1"), "[DONE]"))],
)  # fmt: skip
def test_a_server_that_cannot_stream_still_works(server, field, response):
    server.answer = lambda prompt: response() if field in server.bodies[-1] else solver()(prompt)
    run = ultracat.run(sums(10, protocol={"chat": True}), **server.settings, concurrency=1)
    assert run.results[0].score == 0.7 and len(server.bodies) <= 12
    assert any("stream" in note for note in run.notes)
    assert ("stream" in server.bodies[-1]) == (field == "stream_options")


@pytest.mark.parametrize(
    "events",
    [[call("math_add", "", index=0, id="a"), call("now", "{", index=1, id="b"), call(None, '{"x": ', index=0),
      call(None, "1}", index=0), call("now", "}", index=1)],
     [call("math_add", '{"x": ', id="a"), call(None, "1}"), call("now", "{}", id="b")],
     [call("math_add", '{"x": 1}', index=0, id="a"), call("now", {}, index=0, id="b")],
     [call("math_add", {"x": 1}, id=""), call("now", "{}", id="")]],
    ids=["interleaved", "no index", "one index", "no ids"],
)  # fmt: skip
def test_calls_are_put_together(server, events):
    reply = generate(server, streamed(*events, *END), tools=TOOLS)
    assert [(one.name, one.parsed()) for one in reply.tool_calls] == [("math.add", {"x": 1}), ("now", {})]
    assert (reply.text, reply.cut_off, len({one.id for one in reply.tool_calls})) == ("", False, 2)
    assert [tool["function"]["name"] for tool in server.bodies[0]["tools"]] == ["math_add", "now"]


@pytest.mark.parametrize(
    ("thoughts", "sent_back"),
    [([{"reasoning_content": "Add"}], {"reasoning_content": "Add"}),
     ([{"reasoning": "Add"}], {"reasoning": "Add"}),
     ([{"reasoning_details": [{"type": "reasoning.text", "index": 0, **piece}]}
       for piece in ({"text": "A", "signature": None}, {"text": "dd"}, {"signature": "s"})],
      {"reasoning_details": [{"type": "reasoning.text", "index": 0, "text": "Add", "signature": "s"}]})],
)  # fmt: skip
def test_the_next_turn_holds_the_calls_their_signatures_and_the_reasoning(server, thoughts, sent_back):
    extra = {"extra_content": {"google": {"thought_signature": "c2ln"}}}
    events = [*(chunk(**one) for one in thoughts), call("math_add", '{"x": 1}', id="a", **extra)]
    reply = generate(server, streamed(*events, call("now", "{bad", id="b"), *END), tools=TOOLS)
    assert reply.tool_calls[1].parsed() is None
    results = Message("tool", (ToolResult("a", "2"), ToolResult("b", "Bad JSON", is_error=True)))
    generate(server, "2", (*QUESTION, Message("assistant", reply.parts), results), TOOLS)
    calls = [
        {"id": "a", "type": "function", "function": {"name": "math_add", "arguments": '{"x": 1}'}, **extra},
        {"id": "b", "type": "function", "function": {"name": "now", "arguments": "{}"}},
    ]
    assert server.bodies[-1]["messages"][1:] == [
        {"role": "assistant", "content": None, "tool_calls": calls, **sent_back},
        {"role": "tool", "tool_call_id": "a", "content": "2"},
        {"role": "tool", "tool_call_id": "b", "content": "Bad JSON"},
    ]


@pytest.mark.parametrize(
    ("status", "message"),
    [(400, '"auto" tool choice requires --enable-auto-tool-choice and --tool-call-parser to be set'),
     (400, "registry.ollama.ai/library/gemma3:4b does not support tools"), (500, "tools param requires --jinja flag")],
)  # fmt: skip
def test_a_server_that_takes_no_tools_stops_the_run(server, status, message):
    with pytest.raises(UserError, match="takes none"):
        generate(server, failure(status, message), tools=TOOLS)


def test_names_that_would_clash_stay_apart():
    given = ["a.b", "a_b", "a b", "1st", "天气", "时间", "x" * 70, "x" * 71]
    earlier = Message("assistant", (ToolCall("1", "", "?"), ToolCall("2", "a:b", "{}")))
    names = ToolNames(GenerationRequest((earlier,), 9, tools=tuple(map(Tool, given))))
    sent = [names.sent(name) for name in [*given, "", "a:b"]]
    assert [names.original(name) for name in sent] == [*given, "", "a:b"]
    assert sent[1] == "a_b" and all(name.isascii() and name.isidentifier() and len(name) <= 64 for name in sent)


@pytest.mark.parametrize("ping", [{"type": "ping"}, chunk(role="assistant", content="")])
def test_pings_that_are_events_do_not_keep_a_request_open_for_ever(server, ping):
    with pytest.raises(TransientError, match="in time"):
        generate(server, streamed(*[ping] * 400, chunk(content="a"), *END, pause=0.005), timeout=0.08)


def test_a_request_may_wait_in_a_queue_while_another_is_answered(server, monkeypatch):
    monkeypatch.setattr("ultracat_builtin.backends.remote.stalls._PATIENCE_WITH_PINGS", 1)
    served = streamed(*[chunk(content="a")] * 60, *END, pause=0.02)
    queued = streamed(*[b": wait\n\n"] * 60, chunk(content="b"), *END, pause=0.02)
    server.answer = lambda prompt: queued if prompt == "queued" else served

    async def ask():
        backend = OpenAI(name="fake", base_url=server.url, timeout=0.5)
        await backend.open()
        requests = (GenerationRequest((Message("user", text),), 1000) for text in ("served", "queued"))
        try:
            return await asyncio.gather(*map(backend.generate, requests))
        finally:
            await backend.close()

    assert [reply.text for reply in asyncio.run(ask())] == ["a" * 60, "b"]
