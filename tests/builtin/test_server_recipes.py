"""The manual's server recipes, and refused fields, against mocks with each server's rules and error texts."""

import json
import re
import shlex

import pytest
from aiohttp import web

import ultracat
from fake_server import chunk, failure, streamed
from support import ROOT, cli, number_in, slow, solver, sums
from ultracat import UserError
from ultracat_builtin.backends.openai.adapter import Adapter

KEY = "not-a-real-key"
GREEDY = {"chat": True, "stop": ["\n"]}
SAMPLED = {"chat": True, "temperature": 0.6, "top_p": 0.95, "max_tokens": 30_000}
STANDARD = {"model", "messages", "stream", "stream_options", "temperature", "top_p", "stop", "seed", "max_tokens"}
STANDARD |= {"max_completion_tokens"}


def vllm(body):
    limit = body.get("max_tokens", 0)
    if limit > 8192:
        return failure(400, f"max_tokens={limit} cannot be greater than max_model_len=max_total_tokens=8192.")
    if limit > 8182:
        return failure(400, "This model's maximum context length is 8192 tokens and your request has 10 input tokens")
    return None


def sglang(body):
    message = None
    if body.get("top_k") == 0:
        message = "top_k must be -1 (disable) or at least 1, got 0."
    elif body.get("max_tokens", 0) > 8182:
        message = "Requested token count exceeds the model's maximum context length of 8192 tokens."
    return message and streamed({"error": {"object": "error", "message": message, "code": 400}}, "[DONE]")


def lenient(body):
    return None


def ollama(body):
    # It would not refuse, but write without any limit.
    return None if "max_tokens" in body else failure(418)


def openrouter(body):
    assert body["provider"] == {"only": ["deepinfra"]}
    if refusal := gpt_4o({"max_tokens": body["max_tokens"]}):
        error = {"code": 400, "message": "Provider returned error", "metadata": {"raw": refusal.text}}
        return web.json_response({"error": error}, status=400)
    return None


def gpt_4o(body):
    if strays := sorted(body.keys() - STANDARD):
        return failure(400, f"Unrecognized request arguments supplied: {', '.join(strays)}")
    if (limit := body.get("max_tokens", 0)) > 16384:
        return failure(400, f"max_tokens is too large: {limit}. This model supports at most 16384 completion tokens.")
    return None


def azure_o3(body):
    if "max_tokens" in body:
        start = "Unsupported parameter: 'max_tokens' is not supported with this model."
        return failure(400, f"{start} Use 'max_completion_tokens' instead.")
    if name := min(body.keys() & {"temperature", "top_p", "stop"}, default=None):
        return failure(400, f"Unsupported parameter: '{name}' is not supported with this model.")
    return gpt_4o(body)


def claude(body):
    if not all(stop.strip() for stop in body.get("stop", ())):
        return failure(400, "stop_sequences: each stop sequence must contain non-whitespace")
    if "temperature" in body and "top_p" in body:
        return failure(400, "`temperature` and `top_p` cannot both be specified for this model. Please use only one.")
    return None


def newest_claude(body):
    if name := min(body.keys() & {"temperature", "top_p"}, default=None):
        return failure(400, f"`{name}` is deprecated for this model.")
    return claude(body)


def in_a_list(message):
    return web.json_response([{"error": {"code": 400, "message": message, "status": "INVALID_ARGUMENT"}}], status=400)


def gemini(body):
    lines = [
        f'Invalid JSON payload received. Unknown name "{name}": Cannot find field.'
        for name in body
        if name == "seed" or name not in STANDARD
    ]
    return in_a_list("\n".join(lines)) if lines else None


def serve(server, rules):
    """Returns the list of refusals. Unless a stop is sent, a wrong number follows the answer."""
    refusals = []

    def answer(prompt):
        body = server.bodies[-1]
        if (refusal := rules(body)) is not None:
            refusals.append(refusal)
            return refusal
        more = "\n5" if "stop" not in body and server.has_stops else ""
        usage = {"choices": [], "usage": {"prompt_tokens": 10, "completion_tokens": 3}}
        pieces = (chunk(content=piece) for piece in (solver()(prompt), more))
        return streamed(b": PROCESSING\n\n", *pieces, chunk("stop"), usage, "[DONE]")

    server.answer, server.has_stops = answer, False
    return refusals


def recipes():
    page = (ROOT / "docs/reference/models.md").read_text().replace("\\\n", " ")
    text = page.partition("\n## Server recipes\n")[2].partition("\n## ")[0]
    return {name: shlex.split(line) for name, line in re.findall(r"(?s)### (\S+)\n.*?    ultracat ([^\n]*)", text)}


RULES = {
    "vLLM": [vllm],
    "SGLang": [sglang],
    "llama.cpp": [lenient],
    "Ollama": [ollama],
    "OpenRouter": [openrouter],
    "Azure": [gpt_4o, azure_o3],
    "Claude": [claude, newest_claude],
    "Gemini": [gemini],
}


@pytest.mark.parametrize("protocol", [slow(GREEDY), SAMPLED], ids=["greedy", "sampled"])
@pytest.mark.parametrize(("name", "rules"), [(name, rules) for name in RULES for rules in RULES[name]])
def test_a_recipe_works(server, monkeypatch, name, rules, protocol):
    refusals, words = serve(server, rules), recipes()[name]
    server.has_stops = "stop" in protocol
    at = words.index("--base-url") + 1
    is_hosted, words[at], words[1] = words[at].startswith("https"), server.url, sums(10, protocol=protocol)
    for variable in re.findall(r"api_key_env=(\w+)", " ".join(words)):
        monkeypatch.setenv(variable, KEY)
    run = json.loads(cli(*words, "--json", "--concurrency", 1, in_process=True).stdout)
    assert (run["results"][0]["score"], run["results"][0]["completion_tokens"]) == (0.7, 30)
    assert server.headers[0].get("Authorization") == (f"Bearer {KEY}" if is_hosted else None)
    assert len(refusals) <= 6
    assert any("The server refused" in note for note in run["notes"]) == bool(refusals)


def test_every_recipe_has_rules():
    assert recipes().keys() == RULES.keys()


def test_only_the_first_request_is_refused(server, monkeypatch):
    # A busy machine can take longer to refuse than a local server is given.
    monkeypatch.setattr("ultracat_builtin.backends.openai.backend.Adapter", lambda fields, **_: Adapter(fields, 2.0))
    refusals = serve(server, claude)
    run = ultracat.run(sums(40, protocol=SAMPLED), **server.settings)
    assert (run.results[0].score, len(refusals)) == (0.7, 1)
    assert {(body["temperature"], body.get("top_p")) for body in server.bodies[1:]} == {(0.6, None)}
    assert any("its own top_p" in note for note in run.notes)


def test_a_result_without_its_temperature_is_not_exact_even_from_the_cache(server):
    serve(server, newest_claude)
    settings = {**server.settings, "trust_model_name": True}
    runs = [ultracat.run(sums(10, protocol={"chat": True}), **settings, out=out) for out in ("a", "a", "b")]
    assert [run.requests for run in runs] == [10, 0, 0]
    assert all(run.results[0].low < 0.7 < run.results[0].high for run in runs)
    assert any("its own temperature" in note for note in runs[0].notes)


@pytest.mark.parametrize(
    ("rules", "setting", "value"),
    [(newest_claude, "temperature", 0), (newest_claude, "temperature", 0.6), (claude, "top_p", 0.9),
     (gpt_4o, "max_tokens", 30_000), (vllm, "max_tokens", 9000), (sglang, "max_tokens", 9000),
     (gemini, "model.extra_body.seed", 1), (gemini, "top_k", 5), (gpt_4o, "model.reasoning_effort", "low")],
)  # fmt: skip
def test_a_setting_of_the_users_stops_the_run_at_once(server, rules, setting, value):
    serve(server, rules)
    with pytest.raises(UserError, match=f"does not take {setting} "):
        ultracat.run(sums(40, protocol=SAMPLED), **server.settings, **{setting: value})
    assert len(server.bodies) <= 3


def test_the_result_says_what_a_judges_server_refused(server):
    server.answer = lambda prompt: (
        newest_claude(server.bodies[-1]) if "temperature" in server.bodies[-1] else "[[CORRECT]]"
    )
    judge = {"name": "openai:judge", "base_url": server.url}
    run = ultracat.run(sums(2), model=lambda prompt: "7", judge=judge, metrics="judge_correct")
    assert run.results[0].score == 1
    assert any(note.startswith("The judge: The server refused temperature") for note in run.notes)


def test_ollama_gets_a_reasoning_models_limit(server):
    serve(server, ollama)
    ultracat.run(sums(1, protocol=GREEDY), **server.settings, max_tokens=100, **{"model.reasoning": True})
    assert server.bodies[0]["max_tokens"] == 100 + 16384


def test_a_refusal_that_quotes_one_prompt_changes_nothing_for_the_others(server):
    refusal = "We cannot read 'stop the stream at this temperature'"
    server.answer = lambda prompt: failure(400, refusal) if number_in(prompt) == 3 else solver()(prompt)
    run = ultracat.run(sums(10, protocol=GREEDY), **server.settings, temperature=0, concurrency=1)
    assert run.results[0].errors == 1 and not any("The server refused" in note for note in run.notes)
    assert server.bodies[-1].keys() == server.bodies[0].keys()


def test_geminis_too_long_drops_shots(server):
    too_long = "The input token count (34000) exceeds the maximum number of tokens allowed (32768)."
    server.answer = lambda prompt: in_a_list(too_long) if prompt.count("Question") > 2 else solver()(prompt)
    [result] = ultracat.run(sums(10), **server.settings, shots=3).results
    assert (result.score, result.shortened) == (0.7, 10)


def test_a_refusal_of_every_item_does_not_advise_the_same_command(server):
    server.answer = lambda prompt: in_a_list("User location is not allowed.")
    said = cli("run", sums(3), *server.flags, status=1, in_process=True).stderr
    assert ": User location is not allowed." in said and "would fail again" in said and "To go on" not in said
