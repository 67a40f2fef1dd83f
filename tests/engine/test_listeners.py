"""The hooks that watch a run, and trackers on them."""

import json
import sys
import threading
from pathlib import Path

import pytest

import ultracat
from support import Script, cli, cli_json, number_in, solver, sums
from ultracat import RequestError, UserError, hookimpl


@pytest.fixture(autouse=True)
def hooks_removed():
    yield
    for name in ("watching", "tracking"):
        ultracat.add_plugin(object(), name)


@pytest.fixture
def events():
    seen = []

    class Watching:
        @hookimpl
        def ultracat_run_started(self, run):
            seen.append(run)

        @hookimpl
        def ultracat_item_finished(self, item_id, score):
            seen.append((item_id, score))

        @hookimpl
        def ultracat_run_finished(self, outcome):
            seen.append(outcome)

    ultracat.add_plugin(Watching(), "watching")
    return seen


def add_tracker(send):
    class Mine(ultracat.Tracker):
        def log(self, run, scores):
            send(run, scores)

        def destination(self):
            return "a list"

    class Hooks:
        @hookimpl
        def ultracat_trackers(self, register):
            register("mine", Mine)

    ultracat.add_plugin(Hooks(), "tracking")


def outputs():
    Path("outputs.jsonl").write_text('{"id": "0", "output": "1000"}\n{"id": "1", "output": "7"}\n')
    return "outputs.jsonl"


def test_a_plugin_sees_the_start_each_item_and_the_end(events):
    def answer(prompt):
        if number_in(prompt) == 3:
            raise RequestError("refused")
        return solver(lambda number: number < 2)(prompt)

    run = Script(answer).run(sums(4), out="out", model="scripted:m-step-20", step=20)
    start, *items, end = events
    assert start == ultracat.RunInfo("scripted:m-step-20", "scripted:m", 20, "out", ("sums:plain",))
    assert sorted(items) == [("0", 1), ("1", 1), ("2", 0), ("3", None)]
    assert end == run


def test_score_is_watched_and_takes_a_name(events):
    printed = cli_json("score", sums(2), outputs(), "--model-name", "mine:8b", "--out", "out", in_process=True)
    assert printed["model"] == events[0].model == ultracat.compare("out", require_at_least=0).models[0] == "mine:8b"
    assert sorted(events[1:3]) == [("0", 1), ("1", 0)]
    assert ultracat.score(sums(2), outputs(), name="other").model == "other"
    with pytest.raises(UserError, match="keeps its model's name"):
        ultracat.score("out", name="other")


def test_a_run_that_stops_ends_with_no_outcome(events):
    def answer(prompt):
        raise UserError("stop")

    with pytest.raises(UserError, match="stop"):
        Script(answer).run(sums(4))
    assert events[1:] == [None]


def test_a_tracker_gets_only_the_runs_that_name_it():
    sent = []
    add_tracker(lambda run, scores: sent.append((run.step, scores)))
    Script(solver()).run(sums(10))
    result = Script(solver()).run(sums(50), limit=20, out="out", track="mine", step=5).results[0]
    ultracat.score("out")
    key = "sums/plain/exact_match"
    interval = {f"{key}_low": result.low, f"{key}_high": result.high}
    assert sent == [(5, {key: result.score, **interval, f"{key}_items": 20, f"{key}_errors": 0})]


def test_score_without_a_folder_sends_the_same_again():
    sent = []
    add_tracker(lambda run, scores: sent.append((run.family, run.step, scores)))
    ultracat.score(sums(2), outputs(), name="my/model", step=5, out="out", track="mine")
    run = ultracat.score(sums(2), outputs(), name="my/model", step=5, track="mine")
    assert run.notes[-1] == "The tracker mine has the scores, in a list."
    first, second = sent
    assert first == second and first[:2] == ("my/model", 5)


@pytest.mark.parametrize("fault", ["raises", "exits", "hangs"])
def test_a_faulty_tracker_costs_only_a_warning(fault, request):
    released = threading.Event()
    request.addfinalizer(released.set)

    def send(run, scores):
        if fault == "hangs":
            released.wait()
        raise (OSError if fault == "raises" else SystemExit)("refused sk-abcdefghijklmnop")

    add_tracker(send)
    timeout = 0.05 if fault == "hangs" else 30
    with pytest.warns(
        ultracat.ResultWarning, match="tracker mine (failed at the end of the run:|did not finish)"
    ) as caught:
        run = ultracat.score(sums(2), outputs(), out="out", track="mine", track_timeout=timeout)
    assert "abcdefgh" not in str(caught[0].message) and "has the scores" not in str(run.notes)
    assert run.complete and json.loads(Path("out/results.json").read_text())["results"][0]["score"] == 0.5


@pytest.mark.parametrize("name", ["tensorboard", "wandb", "mlflow"])
@pytest.mark.parametrize("models", [1, 2])
def test_a_missing_library_stops_the_run_before_it_starts(name, models, server, monkeypatch):
    for module in (name, "tensorboard.summary"):
        monkeypatch.setitem(sys.modules, module, None)
    flags = [f"--model=openai:m{number}" for number in range(models)]
    done = cli("run", sums(2), *flags, "--base-url", server.url, "--track", name, status=2, in_process=True)
    assert f'pip install ".[{name}]"' in done.stderr
    assert not server.bodies and not Path("runs").exists()
