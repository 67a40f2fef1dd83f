"""The back ends on the vendors' SDKs. Every server is a mock on loopback."""

import asyncio
import contextlib
import json
import socket
from dataclasses import replace
from pathlib import Path

import pytest

import ultracat
from ultracat import (
    GenerationRequest,
    Message,
    PromptRefusedError,
    PromptTooLongError,
    RateLimitError,
    RequestError,
    Tool,
    ToolCall,
    ToolResult,
    TransientError,
    UnreachableError,
    UserError,
)
from ultracat.components.backend import Price
from ultracat.components.building import build_backend
from ultracat.components.options import Choice
from ultracat.data.records import as_json
from ultracat.store.cache import ResponseCache
from vendor_mocks import CAP, SIGNATURE, Refusal, Say, VendorServer, anthropic, gemini, responses

KEY = "sk-very-secret-key"
# For each API: a model of today, and the variables for its server and its key.
APIS = {
    anthropic: ("anthropic:claude-opus-5-5", "ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY"),
    gemini: ("gemini:gemini-3.8-flash", "GOOGLE_GEMINI_BASE_URL", "GEMINI_API_KEY"),
    responses: ("openai:gpt-5.6-pro", "OPENAI_BASE_URL", "OPENAI_API_KEY"),
}
ASKED = GenerationRequest((Message("user", "The capital of France?"),), 50)
slow = pytest.mark.slow


@pytest.fixture(autouse=True)
def no_keys(monkeypatch):
    for name in ("GOOGLE_API_KEY", *(name for _, *names in APIS.values() for name in names)):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(params=[anthropic, pytest.param(gemini, marks=slow), pytest.param(responses, marks=slow)])
def vendor(request):
    with VendorServer(request.param, typed=bool(request.node.get_closest_marker("slow"))) as server:
        yield server


def only(api):
    return pytest.mark.parametrize("vendor", [api], indirect=True)


def model_at(server, name=None, **options):
    return {"name": name or APIS[server.api][0], "base_url": server.url, **options}


def ask(server, *requests, **options):
    """Returns the last reply and the back end's notes."""
    backend = build_backend(Choice(**model_at(server, **options)))

    async def asking():
        async with contextlib.AsyncExitStack() as stack:
            stack.push_async_callback(backend.close)
            await backend.open()
            return [await backend.generate(request) for request in requests or [ASKED]][-1]

    return asyncio.run(asking()), " ".join(backend.notes())


@pytest.fixture
def capitals():
    Path("q.csv").write_text("question,answer\nThe capital of France?,Paris\nThe capital of Italy?,Rome\n")
    return "q.csv"


def test_a_run_scores_and_prices_every_kind_of_token(vendor, capitals):
    vendor.script = [Say("Paris", thought="Not Rome.")]
    run = ultracat.run(capitals, model=model_at(vendor, price="1000,5000,100,1250"), out="run")
    result, written = run.results[0], 0 if vendor.api is gemini else 30
    assert (result.score, result.errors) == (0.5, 0)
    assert (result.prompt_tokens, result.completion_tokens) == (200, 18)
    assert (result.cached_tokens, result.cache_write_tokens, result.reasoning_tokens) == (120, 2 * written, 8)
    assert run.cost == pytest.approx(2 * ((40 - written) * 1000 + 60 * 100 + written * 1250 + 9 * 5000) / 1e6)
    assert result.low < result.high
    assert any("own temperature" in note for note in run.notes)
    again = ultracat.run(capitals, model=model_at(vendor, price="1000,5000,100,1250"), out="run")
    assert (again.requests, again.cost) == (0, run.cost)


@slow
def test_reasoning_calls_and_images_go_through_two_turns(vendor):
    from PIL import Image

    Image.new("RGB", (4, 4)).save("dot.png")
    question = Message("user", ("What is it?", ultracat.Image(Path("dot.png").read_bytes())))
    first = GenerationRequest((Message("system", "Be brief."), question), 50, tools=(Tool("math.add"),))
    vendor.script = [Say("", "Add them.", [("math_add", {"a": 1}), ("math_add", {})])]
    reply, _ = ask(vendor, first, system="Be kind.", reasoning_effort="low")
    assert [(call.name, call.parsed()) for call in reply.tool_calls] == [("math.add", {"a": 1}), ("math.add", {})]
    assert len({call.id for call in reply.tool_calls}) == 2
    assert (reply.text, reply.reasoning[0].text) == ("", "Add them.")
    results = Message("tool", tuple(ToolResult(call.id, "three") for call in reply.tool_calls))
    ask(vendor, replace(first, prompt=(*first.prompt, Message("assistant", reply.parts), results)))
    one, two = json.dumps(vendor.bodies[0]), json.dumps(vendor.bodies[-1])
    assert "Be kind.\\n\\nBe brief." in one and "image/png" in one and '"low"' in one.lower()
    proofs = {
        anthropic: ['"thinking": "Add them.", "signature": "sig"', '"data": "hidden"'],
        gemini: [SIGNATURE.replace("+", "-").replace("/", "_")],
        responses: ['"encrypted_content": "secret"'],
    }
    assert all(two.count(proof) == 1 for proof in proofs[vendor.api]) and two.count("three") == 2
    assert not vendor.refused


@slow
def test_calls_from_a_file_are_accepted_as_history(vendor):
    turns = Message("assistant", (ToolCall("a.1", "f", "{"),)), Message("tool", (ToolResult("a.1", "", True),))
    assert ask(vendor, replace(ASKED, prompt=(*ASKED.prompt, *turns), tools=(Tool("f"),)))[0].text == "Paris"


@pytest.mark.parametrize(
    "end, kind", [("blocked", PromptRefusedError), ("broken", TransientError), ("failed", RateLimitError)]
)
def test_a_reply_that_did_not_end_is_an_error_that_is_paid_for(vendor, end, kind):
    vendor.script = [Say(end=end)]
    with pytest.raises(kind) as raised:
        ask(vendor)
    assert raised.value.partial.text == "Paris"


def test_a_cut_off_is_reported_unless_a_stop_came_first(vendor):
    vendor.script = [Say("Paris\nQ", end="cut")]
    assert ask(vendor)[0].cut_off
    reply, _ = ask(vendor, replace(ASKED, stop=("\n",)))
    assert (reply.text, reply.cut_off) == ("Paris", False)


@pytest.mark.parametrize(
    "refusal, kind",
    [
        (Refusal("slow down", 429, {"Retry-After": "7"}), RateLimitError),
        (Refusal("quota", 429, details=[{"retryDelay": "7s"}]), RateLimitError),
        (Refusal("Overloaded", 529, {"Retry-After": "7"}), RateLimitError),
        (Refusal("oops", 500, {"Retry-After": "7"}), TransientError),
        (Refusal("prompt is too long: 210000 tokens > 200000 maximum"), PromptTooLongError),
        (Refusal("Output blocked by content filtering policy"), PromptRefusedError),
        (Refusal("Could not process image"), RequestError),
        (Refusal(f"bad key {KEY}", 401), UserError),
        (Refusal("API key not valid. Please pass a valid API key."), UserError),
        (Refusal("Your credit balance is too low"), UserError),
        (Refusal("no such model", 404), UserError),
        (Refusal("moved", 307, {"Location": "/elsewhere"}), UserError),
    ],
)
def test_a_failure_has_its_kind_and_the_sdk_does_not_ask_again(vendor, refusal, kind, monkeypatch):
    monkeypatch.setenv("MINE", KEY)
    vendor.script = [refusal]
    with pytest.raises(kind) as raised:
        ask(vendor, api_key_env="MINE")
    assert type(raised.value) is kind and KEY not in str(raised.value) and len(vendor.bodies) == 1
    assert getattr(raised.value, "retry_after", 7) == 7


@slow
def test_the_timeout_is_for_silence(vendor):
    vendor.script = [Say("Paris, of course", pause=0.1), Say(pause=2)]
    assert ask(vendor, timeout=1)[0].text == "Paris, of course"
    with pytest.raises(TransientError, match="no reply in time"):
        ask(vendor, timeout=0.2)
    with socket.socket() as unused, pytest.raises(UnreachableError):
        unused.bind(("127.0.0.1", 0))
        ask(vendor, base_url=f"http://127.0.0.1:{unused.getsockname()[1]}")


def test_a_key_goes_only_to_the_server_that_was_named_with_it(vendor, capitals, monkeypatch):
    for _, _, variable in APIS.values():
        monkeypatch.setenv(variable, f"{KEY}-{variable}")
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", KEY)
    monkeypatch.setenv("OPENAI_ORG_ID", KEY)
    monkeypatch.setenv("GOOGLE_GENAI_USE_VERTEXAI", "true")
    for prefix in ("ANTHROPIC", "OPENAI"):
        monkeypatch.setenv(f"{prefix}_CUSTOM_HEADERS", f"X-Gateway: {KEY}")
    ask(vendor)
    assert KEY not in str(vendor.headers) and not {"authorization", "x-goog-api-key"} & set(vendor.headers[0])
    name, url_variable, key_variable = APIS[vendor.api]
    monkeypatch.setenv(url_variable, vendor.url)
    vendor.script = [Refusal(f"what is {KEY}-{key_variable}?"), Say()]
    assert ultracat.run(capitals, model=name, out="run").results[0].errors == 1
    assert [value.split()[-1] for value in vendor.headers[-1].values() if KEY in value] == [f"{KEY}-{key_variable}"]
    assert not [path for path in Path().rglob("*") if path.is_file() and KEY.encode() in path.read_bytes()]


def test_a_limit_is_lowered_to_the_cap_unless_the_user_set_it(vendor):
    long = replace(ASKED, max_tokens=30_000)
    reply, notes = ask(vendor, long, long)
    assert reply.text == "Paris" and len(vendor.refused) == 1 and f"at most {CAP:,} tokens" in notes
    with pytest.raises(UserError, match="max_tokens"):
        ask(vendor, replace(long, _users_settings=frozenset({"max_tokens"})))


@only(anthropic)
def test_earlier_claude_models_get_what_they_take(vendor):
    request = replace(ASKED, temperature=0.6, top_p=0.95, stop=("\n\n", "Q:"), seed=1)
    reply, notes = ask(vendor, request, name="anthropic:claude-haiku-4-5")
    body = vendor.bodies[-1]
    assert (body["temperature"], body["stop_sequences"], body["max_tokens"]) == (0.6, ["Q:"], 50)
    assert "top_p" in notes and not reply.sampled
    ask(vendor, request, name="anthropic:claude-haiku-4-5", thinking_budget=2000)
    assert (vendor.bodies[-1]["thinking"]["budget_tokens"], vendor.bodies[-1]["max_tokens"]) == (2000, 2050)
    assert not vendor.refused
    assert ask(vendor, name="anthropic:claude-opus-4-5", reasoning_effort="low")[0].text == "Paris"
    with pytest.raises(UserError, match=r"model\.thinking_budget"):
        ask(vendor, thinking_budget=2000)


@only(anthropic)
def test_a_model_of_unknown_name_that_refuses_a_temperature_is_not_called_exact(vendor, capitals):
    run = ultracat.run(capitals, model=model_at(vendor, "anthropic:alias"), concurrency=1)
    assert len(vendor.refused) == 1 and run.results[0].low < run.results[0].score < run.results[0].high
    exact = ultracat.run(capitals, model=model_at(vendor, "anthropic:claude-haiku-4-5")).results[0]
    assert exact.low == exact.high == 0.5
    with pytest.raises(UserError, match="temperature"):
        ultracat.run(capitals, model=model_at(vendor, "anthropic:alias"), temperature=0.3)


@slow
@only(gemini)
def test_gemini_blocked_prompts_malformed_calls_and_settings(vendor):
    vendor.script = [Say(end="prompt blocked"), Say("", end="malformed"), Say()]
    with pytest.raises(PromptRefusedError):
        ask(vendor)
    assert [call.parsed() for call in ask(vendor, replace(ASKED, tools=(Tool("f"),)))[0].tool_calls] == [None]
    reply, _ = ask(vendor, name="gemini:gemini-2.5-flash", reasoning_effort="none", base_url=f"{vendor.url}/v1beta")
    config = vendor.bodies[-1]["generationConfig"]
    assert (config["temperature"], list(config["thinkingConfig"].values()), reply.sampled) == (0, [0], False)
    assert vendor.paths[-1].startswith("/v1beta/models/")
    with pytest.raises(UserError, match=r"model\.reasoning_effort"):
        ask(vendor, name="gemini:gemini-2.5-flash", reasoning_effort="low")


@slow
@only(responses)
def test_responses_are_chosen_by_name_or_by_option(vendor):
    for name in ("gpt-5-pro", "o3-pro-2025-06-10", "gpt-5.1-codex-max", "codex-mini-latest"):
        assert ask(vendor, name=f"openai:{name}")[0].text == "Paris"
    ask(vendor, replace(ASKED, max_tokens=1), name="openai:gpt-4o", api="responses", base_url=f"{vendor.url}?v=1")
    assert (vendor.bodies[-1]["temperature"], vendor.paths[-1], vendor.refused) == (0, "/v1/responses?v=1", [])
    vendor.script = [Refusal("Your organization must be verified to generate reasoning summaries."), Say()]
    assert "summary" in ask(vendor)[1]


def before_mark(body):
    """Returns the texts of a request up to its mark for caching, or None."""
    texts = []
    for message in body.get("messages") or body["input"]:
        for part in message["content"] if isinstance(message["content"], list) else [{"text": message["content"]}]:
            texts.append(part["text"])
            if {"cache_control", "prompt_cache_breakpoint"} & set(part):
                return "".join(texts)
    return None


@pytest.mark.parametrize("vendor", [anthropic, pytest.param(responses, marks=slow)], indirect=True)
@pytest.mark.parametrize("chat", [False, True])
def test_shared_shots_are_marked_and_drawn_ones_are_not(vendor, chat):
    settings = {"model": model_at(vendor), "limit": 4, "chat": chat, "shots": 3, "subjects": ["sums"]}
    ultracat.run("demo:few-shot-letter", shot_strategy="fixed_shots", **settings)
    (shared,) = set(map(before_mark, vendor.bodies))
    assert shared.count("Answer:") == 3 and len(vendor.bodies) == 4
    vendor.bodies.clear()
    ultracat.run("demo:few-shot-letter", shot_strategy="similar_shots", **settings)
    assert None in map(before_mark, vendor.bodies)


def test_the_end_of_the_shots_is_in_no_cache_key_and_no_record():
    marked, cache = replace(ASKED, _shots_end=1), ResponseCache(Path("cache"), "model")
    assert cache.key(marked) == cache.key(ASKED) and bytes(as_json(marked)) == bytes(as_json(ASKED))
    cache.close()


@slow
def test_it_serves_as_the_judge(vendor, capitals):
    vendor.script = [Say("[[correct]]", thought="[[incorrect]]")]
    run = ultracat.run(capitals, model=lambda prompt: "Paris", judge=model_at(vendor), metrics=["judge_correct"])
    assert (run.results[0].score, run.judge.prompt_tokens) == (1, 200)


@only(anthropic)
def test_a_budget_and_a_preview_allow_for_writes_to_the_cache(vendor, capitals):
    assert Price.model_validate("3,15").of(1e6, 0, 5e5, 5e5) == 3
    model = model_at(vendor, price="1,0,0,1000000")
    preview = ultracat.preview(capitals, model=model)
    assert preview.highest_cost == pytest.approx(1e6 * preview.lowest_cost)
    assert ultracat.run(capitals, model=model, budget=1).budget_reached and not vendor.bodies


@slow
def test_pings_keep_a_request_open_only_so_long(vendor, monkeypatch):
    monkeypatch.setattr("ultracat_builtin.backends.remote.stalls._PATIENCE_WITH_PINGS", 2)
    vendor.script = [Say(), Say("Paris, of course it is, as you know", pause=0.3), Say(pings=150)]
    ask(vendor)
    assert ask(vendor, timeout=0.9)[0].text.endswith("as you know")
    with pytest.raises(TransientError, match="no reply in time"):
        ask(vendor, timeout=0.5)
