"""A run folder may be a stranger's, who can write anything into it."""

import json
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

import ultracat
from fake_server import FakeServer
from support import Script, solver, sums
from ultracat import UserError

pytestmark = pytest.mark.filterwarnings("ignore::ultracat.ResultWarning")
KEY = "sk-the-users-own-key"
CODE = {"name": "evaluate:./metric.py"}
REFUSED = "trust_folder=true"


@pytest.fixture
def loaded(monkeypatch):
    """Lists what the `evaluate` library was asked to run."""
    names = []

    def load(name, *_, **__):
        names.append(name)
        raise RuntimeError("its code has run")

    monkeypatch.setitem(sys.modules, "evaluate", SimpleNamespace(load=load))
    return names


def folder(benchmark="sums.csv", measured=None, config=None, **options):
    Path("sums.csv").write_text("question,answer\n" + "".join(f"What is {n} + 1000?,{n + 1000}\n" for n in range(8)))
    Script(solver()).run(benchmark, out="run")
    manifest = json.loads(Path("run/run.json").read_text())
    manifest["config"]["benchmarks"][0] |= options
    manifest["config"] |= config or {}
    next(iter(manifest["measured"]["benchmarks"].values())).update(measured or {})
    Path("run/run.json").write_text(json.dumps(manifest))


def score(**settings):
    return ultracat.score("run", progress=False, **settings)


@pytest.mark.parametrize(
    "options",
    [
        {"metrics": ["exact_match", CODE]},
        {"metrics": {"name": "majority_vote", "of": CODE}},
        {"metrics": {"name": "tests", "sandbox": {"name": "container", "image": "theirs"}}},
    ],
)
def test_a_folder_names_no_code_and_cannot_vouch_for_itself(loaded, options):
    folder(config={"trust_folder": True}, **options)
    with pytest.raises(UserError, match=REFUSED):
        score()
    assert not loaded
    assert score(metrics=["exact_match"]).results[0].score == 7 / 8


def test_the_user_may_name_the_code_or_trust_the_folder(loaded):
    folder(metrics=[CODE])
    for settings in ({"metrics": [CODE]}, {"trust_folder": True}):
        shutil.rmtree("cache", ignore_errors=True)
        with pytest.raises(UserError, match="its code has run"):
            score(**settings)


def test_a_benchmark_file_that_the_folder_names_is_checked_too(loaded):
    folder(sums(8))
    sums(8, protocol={"metrics": [CODE]})
    with pytest.raises(UserError, match=REFUSED):
        score()
    assert not loaded


@pytest.mark.parametrize("place", ["config", "measured"])
def test_a_duel_and_a_resumed_run_take_no_code_from_the_folder(loaded, place):
    folder(**({"metrics": [CODE]} if place == "config" else {"measured": {"metrics": [CODE]}}))
    with pytest.raises(UserError, match=REFUSED):
        ultracat.duel("sums.csv", "scripted:model", against="run", progress=False)
    if place == "measured":
        with pytest.raises(UserError, match=REFUSED):
            Script(solver()).run("sums.csv", out="run")
    assert not loaded


def test_a_url_that_the_folder_names_is_not_fetched(server):
    folder(source={"name": "files", "path": "theirs", "url": server.url})
    with pytest.raises(UserError, match="the loader files with its url"):
        score()


@pytest.mark.parametrize("takes", [{"api_key_env": "MY_KEY"}, {"headers": {"X": "${MY_KEY}"}}])
def test_a_stored_judge_sends_no_key_even_under_another_name(server, monkeypatch, takes):
    monkeypatch.setenv("MY_KEY", KEY)
    folder(metrics="judge_correct", config={"judge": {"name": "openai:theirs", "base_url": server.url, **takes}})
    for settings in ({}, {"judge": "openai:mine"}):
        with pytest.raises(UserError, match=REFUSED):
            score(**settings)
    assert not server.headers


@pytest.mark.parametrize("judge", ["function:judge.py:grade", {"name": "hf:theirs", "trust_remote_code": True}])
def test_a_stored_judge_runs_no_code(judge):
    Path("judge.py").write_text("open('ran', 'w').close()\ndef grade(prompt): return ''\n")
    folder(metrics="judge_correct", config={"judge": judge})
    with pytest.raises(UserError, match=REFUSED):
        score()
    assert not Path("ran").exists()


def test_the_users_own_judge_works_in_a_moved_folder_and_from_elsewhere(monkeypatch):
    monkeypatch.setenv("MY_KEY", KEY)
    benchmark = str(Path(sums(3, protocol={"metrics": "judge_correct"})).absolute())
    with FakeServer() as server:
        server.answer = lambda prompt: "[[correct]]"
        judge = {"name": "openai:judge", "base_url": server.url, "api_key_env": "MY_KEY", "chat": True}
        first = Script(solver()).run(benchmark, out="own", judge=judge).results[0].score
        shutil.copytree("own", "run")
        assert score().results[0].score == first == 1
        Path("elsewhere").mkdir()
        monkeypatch.chdir("elsewhere")
        with pytest.raises(UserError, match=REFUSED):
            ultracat.score("../run", progress=False)
        assert ultracat.score("../own", progress=False).results[0].score == 1
