"""A Python function as the model."""

import functools
import json
from pathlib import Path

import pytest

import ultracat
from support import number_in, solver, sums
from ultracat import UserError


def run(model, *benchmarks, **settings):
    return ultracat.run(*benchmarks or [sums(20)], model=model, progress=False, **settings)


def test_any_kind_of_callable_is_a_model():
    async def waits(prompt):
        return solver()(prompt)

    class Instance:
        async def __call__(self, prompt):
            return solver()(prompt)

    for model in (
        solver(),
        waits,
        Instance(),
        functools.partial(lambda prompt, knows: solver(knows)(prompt), knows=lambda n: n < 14),
    ):
        assert run(model).results[0].score == 0.7


def test_a_function_gets_what_its_parameters_name_and_stops_are_applied_for_it():
    seen = []

    def model(messages, max_tokens, stop):
        seen.append(([message["role"] for message in messages], max_tokens, stop))
        return f"{number_in(messages[-1]) + 1000}\nQuestion: 5"

    chat = {"chat": True, "shots": 1, "max_tokens": 7, "stop": "Question:"}
    assert run({"name": model, "system": "Be brief."}, **chat).results[0].score == 1
    assert seen[0] == (["system", "user", "assistant", "user"], 7, ("Question:",))
    with pytest.raises(UserError, match="`messages`"):
        run(solver(), **chat)


@pytest.mark.parametrize("model", [lambda prompt: 1 / 0, lambda prompt: None])
def test_a_failure_is_an_error_and_no_wrong_answer(model):
    [result] = run(model).results
    assert (result.score, result.errors, result.complete) == (None, 20, False)


def replying(prompt, reply):
    return reply


class Replier:
    def __init__(self, reply):
        self.reply, self.calls = reply, 0

    def __call__(self, prompt):
        self.calls += 1
        return self.reply


@pytest.mark.parametrize(
    "make",
    [
        lambda reply: eval(f"lambda prompt: '{reply}'"),
        lambda reply: eval("lambda prompt: REPLY", {"REPLY": reply}),
        lambda reply: lambda prompt: reply,
        lambda reply: lambda prompt, default=reply: default,
        lambda reply: functools.partial(replying, reply=reply),
        lambda reply: functools.partial(lambda prompt, inner: inner(prompt), inner=Replier(reply)),
        Replier,
    ],
)
def test_another_function_of_the_same_name_does_not_resume_the_run(make):
    run(first := make("1000"), out="run")
    assert run(first, out="run").resumed == run(make("1000"), out="run").resumed == 20
    with pytest.raises(UserError, match=r"model\.code was"):
        run(make("1001"), out="run")


def test_a_stop_inside_reasoning_ends_nothing():
    reply = "<think>Question: hard</think>1000 Question: 5"
    settings = {"chat": True, "stop": "Question:"}
    assert run(lambda prompt: reply, sums(1), **settings).results[0].score == 1
    Path("outputs.jsonl").write_text(json.dumps({"id": 0, "output": reply}))
    assert ultracat.score(sums(1), "outputs.jsonl", **settings).scores == [1]


def test_functions_judge_and_duel():
    def judge(messages):
        return "[[10]]"

    assert run(solver(), metrics="judge_rating", judge=judge).results[0].score == 1
    assert ultracat.duel(sums(), solver(lambda n: False), solver(), progress=False).difference > 0.5


def test_a_function_cannot_be_named_in_a_file():
    with pytest.raises(UserError, match="from Python"):
        run("function:os.system")
