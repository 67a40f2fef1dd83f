"""Inspect's tasks through the bridge, against a scripted model on loopback."""

import json
import logging
import re
import socket
from pathlib import Path

import PIL.Image
import pytest
from aiohttp import web

import ultracat
from fake_server import FakeServer, failure

TASKS = Path(__file__).with_name("inspect_tasks.py")
RIGHT = {str(number + 1): float(number % 3 > 0) for number in range(12)}
# Importing Inspect alone takes several seconds.
pytestmark = pytest.mark.slow


def adder(prompt):
    number = int(re.search(r"(\d+)\+1", str(prompt))[1])
    return str(number + 1) if number % 3 else "-77"


@pytest.fixture
def model():
    with FakeServer() as server:
        server.answer = adder
        yield server


@pytest.fixture
def judge():
    with FakeServer() as server:
        server.choice = {"name": "openai:grader", "base_url": server.url}
        yield server


@pytest.fixture
def run(model, tmp_path):
    def run(*tasks, **settings):
        names = [f"inspect:{TASKS}@{task}" for task in tasks]
        return ultracat.run(names, **model.settings, **{"out": tmp_path / "run", "retries": 0, **settings})

    return run


def scores(run, file="items.jsonl", field="score"):
    return {row["id"]: row[field] for row in map(json.loads, Path(run.folder, file).read_text().splitlines())}


def logs(run):
    from inspect_ai.log import read_eval_log

    return [read_eval_log(path) for path in sorted(Path(run.folder).rglob("*.eval"))]


def test_an_adaptive_run_asks_only_its_items_in_one_eval(run, model, monkeypatch):
    addresses, connect = set(), socket.socket.connect
    monkeypatch.setattr(socket.socket, "connect", lambda own, to: addresses.add(to) or connect(own, to))
    done = run("plain", args={"count": 60}, max_items=20, round_size=5)
    assert scores(done) == {name: float((int(name) - 1) % 3 > 0) for name in scores(done)}
    assert len(scores(done)) == len(model.bodies) == 20
    assert len(set(scores(done, field="round").values())) > 1
    [log] = logs(done)
    assert (log.status, log.eval.model) == ("success", "ultracat/openai:fake")
    assert {str(one.id): float(one.scores["match"].value == "C") for one in log.samples} == scores(done)
    assert log.eval.config.log_buffer >= 60, "the whole log would be copied again after a few samples"
    assert logging.root.level == logging.WARNING
    assert {f"http://{host}:{port}/v1" for host, port in addresses} == {model.url}


def test_several_tasks_take_turns_and_resume(run, model):
    done = run("plain", "no_mean", max_items=16, round_size=4)
    assert done.complete
    assert sum(len(log.samples) for log in logs(done)) == len(Path(done.folder, "items.jsonl").read_text().splitlines())
    assert run("plain", "no_mean", max_items=16, round_size=4).requests == 0


def test_reasoning_is_not_graded(run, model):
    model.answer = lambda prompt: f"<think>0 1 2 3 4 5 6 7 8 9 10 11 12</think>{adder(prompt).replace('-77', 'no')}"
    assert [(one.metric, round(one.score * 12)) for one in run("plain").results] == [
        ("match/accuracy", 8),
        ("includes/accuracy", 8),
    ]


def test_tools_run_in_inspect(run, model):
    def answer(prompt):
        if "+" not in prompt:
            return prompt
        arguments = json.dumps({"first": int(adder(prompt)), "second": 0})
        call = {"id": "c1", "type": "function", "function": {"name": "add", "arguments": arguments}}
        return web.json_response({"choices": [{"message": {"tool_calls": [call]}, "finish_reason": "tool_calls"}]})

    model.answer = answer
    assert scores(run("agent")) == RIGHT
    assert [message["role"] for message in model.bodies[-1]["messages"]] == ["user", "assistant", "tool"]


def test_a_graded_task_asks_the_judge(run, model, judge):
    with pytest.raises(ultracat.UserError, match="--judge"):
        run("judged")
    assert not model.bodies
    judge.answer = lambda prompt: "GRADE: I" if "-77" in prompt else "GRADE: C"
    done = run("judged", judge=judge.choice)
    assert scores(done) == RIGHT
    assert len(model.bodies) == len(judge.bodies) == done.judge.requests == 12


@pytest.mark.parametrize("name", [None, "mockllm/model"])
def test_a_scorers_own_model_is_the_judge(run, model, judge, name):
    with pytest.raises(ultracat.UserError, match="--judge"):
        run("own_grader", args={"name": name})
    judge.answer = lambda prompt: "no" if "-77" in prompt else "yes"
    assert scores(run("own_grader", args={"name": name}, judge=judge.choice)) == RIGHT
    assert not any("equal to" in str(body) for body in model.bodies)


@pytest.mark.filterwarnings("ignore::ultracat.ResultWarning")
def test_a_swallowed_failure_is_an_error_and_its_log_holds_no_key(run, model, monkeypatch):
    monkeypatch.setenv("OWN_KEY", "sk-very-secret")
    model.settings["model"] = {"name": "openai:fake", "api_key_env": "OWN_KEY"}
    model.answer = lambda prompt: failure(500, "sk-very-secret failed") if prompt == "4+1" else adder(prompt)
    done = run("swallows")
    assert model.headers[0]["Authorization"] == "Bearer sk-very-secret"
    assert list(scores(done, "errors.jsonl", "error")) == ["5"]
    assert "5" not in scores(done)
    [log] = logs(done)
    assert [one.id for one in log.samples if one.error] == [5]
    assert "*** failed" in log.model_dump_json()
    assert "very-secret" not in log.model_dump_json()
    model.answer = adder
    assert scores(run("swallows")) == RIGHT


@pytest.mark.filterwarnings("ignore::ultracat.ResultWarning")
def test_keys_are_scores_and_an_unscored_sample_is_an_error(run):
    done = run("keyed")
    assert [(one.metric, one.errors) for one in done.results] == [
        ("several.right/mean", 2),
        ("several.short/accuracy", 2),
    ]
    assert scores(done) == {name: score for name, score in RIGHT.items() if name not in ("1", "2")}
    assert done.results[1].score == pytest.approx(0.5)


def test_another_metric_is_not_passed_off_as_a_mean(run):
    done = run("no_mean")
    assert done.results[0].metric == "match/mean_of_samples"
    assert "not the task's own metric, worst" in " ".join(done.notes)


@pytest.mark.parametrize("reducer", ["mean", "max", "pass_at_2"])
def test_epochs_are_reduced_as_inspect_does(run, model, reducer):
    model.answer = lambda prompt: adder(prompt) if model.bodies[-1]["seed"] % 2 else "-77"
    done = run("repeated", args={"reducer": reducer})
    assert len({body["seed"] for body in model.bodies}) == 16
    own = {
        str(one.sample_id): {"C": 1, "I": 0}.get(one.value, one.value) for one in logs(done)[0].reductions[0].samples
    }
    assert scores(done) == pytest.approx(own)
    assert 0 < done.results[0].score < 1


def test_a_dataset_shuffled_without_a_seed_resumes(run):
    assert (run("shuffled").requests, run("shuffled").resumed) == (12, 12)


def test_an_image_file_reaches_the_model(run, model, tmp_path):
    PIL.Image.new("RGB", (8, 8)).save(tmp_path / "dot.png")
    assert run("pictured", args={"path": str(tmp_path / "dot.png")}).results[0].score == 1
    assert "data:image/png" in str(model.bodies[0])


def test_settings_are_sent_or_refused(run, model):
    with pytest.raises(ultracat.UserError, match="ignore=reasoning_effort"):
        run("configured", args={"effort": "high"})
    run("configured", args={"effort": "high"}, ignore="reasoning_effort")
    [body] = model.bodies
    assert (body["temperature"], body["max_tokens"], body["messages"][0]["content"]) == (0.5, 7, "Add.")
    with pytest.raises(ultracat.UserError, match="Did you mean 'effort'"):
        run("configured", args={"efort": "high"})


def test_the_models_code_needs_a_sandbox(run, model, tmp_path, monkeypatch):
    with pytest.raises(ultracat.UserError, match="unsandboxed=true"):
        run("boxed", args={"sandbox": "local"})
    file = tmp_path / "runs_code.py"
    file.write_text(TASKS.read_text() + "\n\ndef check(reply):\n    exec(reply)\n")
    with pytest.raises(ultracat.UserError, match=r"runs_code\.py calls exec"):
        ultracat.run(f"inspect:{file}@plain", **model.settings, out=tmp_path / "run")
    with monkeypatch.context() as patch, pytest.raises(ultracat.UserError, match="needs Docker"):
        patch.setenv("PATH", str(tmp_path))
        run("boxed", args={"sandbox": "docker"})
    assert not model.bodies
    assert run("boxed", args={"sandbox": "local"}, unsandboxed=True).results[0].score == 0.5


def test_a_budget_stops_the_run_without_errors(run, model):
    with pytest.warns(ultracat.ResultWarning):
        done = run("swallows", max_tokens=10, price={"input": 1000, "output": 1000}, budget=0.08)
    assert done.budget_reached
    assert done.results[0].errors == 0
    assert 0 < len(scores(done)) < 12
    assert scores(done).items() <= RIGHT.items()


def test_the_judge_plays_any_role(run, model, judge):
    judge.answer = lambda prompt: f"Please: {prompt}"
    assert scores(run("with_user", judge=judge.choice)) == RIGHT
    assert len(judge.bodies) == 12
    assert all(body["messages"][0]["content"].startswith("Please") for body in model.bodies)


def test_a_task_with_a_benchmarks_ids_uses_its_bank(run):
    done = run("terminal_bench_2", max_items=4)
    assert len(list(Path(done.folder).glob("*.bank"))) == 1
    assert not any("/" in name for name in scores(done))
