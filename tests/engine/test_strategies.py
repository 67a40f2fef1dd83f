"""Strategies compose, and none of them gets at the key."""

import dataclasses

import pytest

import ultracat
from support import Script, number_in, rows_of, solver, sums, write_benchmark
from ultracat import LikelihoodRequest, Reply, UserError

QUESTIONS = [
    ("How many legs do three spiders and two ants have in all?", "a"),
    ("how many legs do 3 wolves have", "b"),
    ("How many legs do three spiders and two ants have, in all ?", "c"),
    ("Q7. How many legs do three spidres and two ants have in all?", "d"),
    ("And how many eyes?", "a"),
    ("What is the capital of Peru?", "e"),
    ("Which river flows through the capital of Egypt?", "f"),
    ("How many wings do two bees have?", "g"),
]


def last_text(prompt):
    return prompt if isinstance(prompt, str) else prompt[-1].content


@pytest.mark.parametrize("strategy", ["fixed_shots", "random_shots", "similar_shots"])
def test_no_shot_repeats_the_question_or_is_a_part_of_its_problem(strategy):
    rows = [{"question": text, "answer": 100 + at, "part": part} for at, (text, part) in enumerate(QUESTIONS)]
    benchmark = write_benchmark(rows, fields={"text": "question", "answers": "answer", "problem_id": "part"})
    Script(lambda prompt: "1").run(benchmark, shots=7, shot_strategy=strategy, out="run")
    assert {at for at in range(8) if str(100 + at) in rows_of("run")["0"]["prompt"]} == {1, 5, 6, 7}


def test_the_most_similar_shot_stands_last():
    benchmark = write_benchmark([{"question": text, "answer": 1} for text, _ in QUESTIONS])
    Script(lambda prompt: "1").run(benchmark, shots=2, shot_strategy="similar_shots", out="run")
    assert "Egypt" in rows_of("run")["5"]["prompt"].split("\n\n")[-2]


def test_all_that_a_strategy_is_handed_is_free_of_the_key_and_of_scores():
    seen = []

    class Prying(ultracat.Strategy):
        async def solve(self, task, ask, setting):
            step = await ask(task)
            everything = range(len(setting.candidates(task.question)))
            seen.append((task, step, setting.candidates(task.question), setting.examples(task.question, everything)))
            return step

    class Plugin:
        @ultracat.hookimpl
        def ultracat_strategies(self, register):
            register("prying", Prying)

    ultracat.add_plugin(Plugin(), "prying")
    Script(lambda prompt: "1").run(sums(6), shots=5, strategies="prying")
    for handed in seen:
        assert str(1000 + number_in(handed[0].question.text)) not in repr(handed).replace("+ 1000", "")
        assert "score" not in repr(dataclasses.asdict(handed[1]))
    assert len(seen) == 6


@pytest.mark.parametrize("chat", [True, False])
def test_only_the_answer_after_the_reasoning_is_graded(chat):
    def answer(prompt):
        return " Perhaps 5." if last_text(prompt).endswith("step by step.") else solver()(prompt)

    script = Script(answer, chat=True)
    assert script.run(sums(10), strategies="chain_of_thought", chat=chat, out="run").results[0].score == 0.7
    assert all("Perhaps 5." in str(row["prompt"]) and len(row["steps"]) == 2 for row in rows_of("run").values())


def test_reasoning_before_likelihoods():
    def answer(request):
        return Reply(logprobs=(-1.0,) * len(request.options)) if isinstance(request, LikelihoodRequest) else " Hm."

    Script(answer).run("demo", limit=3, strategies="chain_of_thought", out="run")
    assert all(row["prompt"].endswith("step by step. Hm.\nTherefore, the answer is") for row in rows_of("run").values())
    with pytest.raises(UserError, match="a protocol that generates"):
        Script(answer).run("demo", limit=3, strategies="self_consistency")


def test_a_critique_that_spoils_a_right_answer_counts():
    def answer(prompt):
        return solver(lambda number: len(prompt) == 1)(prompt)

    script = Script(answer, chat=True)
    run = script.run(sums(4), chat=True, strategies={"name": "self_critique", "rounds": 2})
    assert (run.results[0].score, run.requests) == (0, 20)


@pytest.mark.parametrize(("right", "score"), [(3, 1), (2, 0)])
def test_the_majority_counts_and_not_the_best(right, score):
    def answer(prompt):
        return solver(lambda number: script.requests[-1].sample < right)(prompt)

    script = Script(answer)
    assert script.run(sums(3), strategies="self_consistency", concurrency=1).results[0].score == score
    assert len({request.seed for request in script.requests}) == 15
    assert {request.temperature for request in script.requests} == {0.7}


def test_strategies_compose():
    def answer(prompt):
        return "A mathematician. They count." if "kind of expert" in last_text(prompt) else solver()(prompt)

    chain = ["expert", {"name": "self_consistency", "votes": 3}, "chain_of_thought"]
    run = Script(answer, chat=True).run(sums(10), chat=True, shots=1, strategies=chain, out="run")
    assert (run.results[0].score, run.requests) == (0.7, 10 * (1 + 3 * 2))
    prompt = rows_of("run")["3"]["prompt"]
    assert prompt[0]["content"].startswith("Answer as this expert would: A mathematician.\n\nQuestion: What is 0")
    assert [message["role"] for message in prompt] == ["user", "assistant"] * 2 + ["user"]
