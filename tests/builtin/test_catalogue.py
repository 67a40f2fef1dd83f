"""Every shipped benchmark under every protocol: an oracle scores everything, and a wrong model does not.

The oracle writes what the template shows as a shot's answer. A benchmark with no public copy runs on the rows in
tests/catalogue/NAME.yaml, which maps each file under ULTRACAT_DATA to its rows, or to its text.
"""

import contextvars
import functools
import gzip
import itertools
import json
from pathlib import Path

import pytest
import yaml

import ultracat
from support import ROOT, Script, Scripted, slow
from ultracat import LikelihoodRequest, Reply, Task
from ultracat.benchmarks.job import Job
from ultracat.benchmarks.lookup import find_benchmark, find_suite
from ultracat.benchmarks.resolving import resolve
from ultracat.components.building import build_template
from ultracat.components.options import Choice
from ultracat.registry import installed

# No model can be asked these. tests/engine/test_external.py runs them.
ONLY_IDS = {"swebench_verified", "terminal_bench2"}
NAMES = [one.name for one in installed().entries("benchmarks") if one.plugin == "ultracat" and one.name not in ONLY_IDS]
MADE_UP = ROOT / "tests" / "catalogue"
# No key says what a right reply is. They have tests of their own.
WITHOUT_AN_ORACLE = {
    "bfcl",
    "ifbench",
    "ifeval",
    "livecodebench",
    "mt_bench",
    "alpaca_eval",
    "wikitext",
    "hle",
    "simpleqa",
    "arena_hard",
}
# Between them, their protocols ask in every way. `make test` runs only the first protocol of the others.
EVERY_PROTOCOL = {"demo", "gsm8k", "mmlu"}
FIRST_ROWS = 40
ASKED = contextvars.ContextVar("asked")


class Telling(ultracat.Strategy):
    async def solve(self, task, ask, setting):
        ASKED.set(task.question.id)
        return await ask(task)


class _Plugin:
    @ultracat.hookimpl
    def ultracat_strategies(self, register):
        register("telling", Telling)


ultracat.add_plugin(_Plugin(), "catalogue tests")


@pytest.fixture
def settings(request, name, whole, monkeypatch):
    """Provides the benchmark's data. `settings` in its file of rows suit a run to what there is of it."""
    path = MADE_UP / f"{name}.yaml"
    files = yaml.safe_load(path.read_text()) if path.exists() else {}
    own = files.pop("settings", {})
    if files:
        monkeypatch.setenv("ULTRACAT_DATA", str(Path("hub").absolute()))
        for file, rows in files.items():
            content = (rows if isinstance(rows, str) else "".join(json.dumps(row) + "\n" for row in rows)).encode()
            Path("hub", file).parent.mkdir(parents=True, exist_ok=True)
            Path("hub", file).write_bytes(gzip.compress(content) if file.endswith(".gz") else content)
    else:
        request.getfixturevalue("data")
    # Reading a benchmark anew for each protocol would take most of the time.
    read, kept = Job._read, {}

    def read_once(job, split, subject):
        key = repr((job.benchmark.source, job.benchmark.fields_of(job.protocol), job.protocol.shuffle_choices))
        if (key, split, subject) not in kept:
            kept[key, split, subject] = list(itertools.islice(read(job, split, subject), None if whole else FIRST_ROWS))
        return iter(kept[key, split, subject])

    monkeypatch.setattr(Job, "_read", read_once)
    monkeypatch.setattr(Scripted, "takes_images", lambda _: True)
    return own


def model(job, right):
    variants = job.protocol.variants()
    template_of = functools.cache(
        lambda subject: build_template(variants.get(subject, job.protocol).template, job.folder)
    )

    def answer(request):
        item = job.items[job.items.positions[ASKED.get()]]
        correct, template = item.target.correct, template_of(item.question.subject)
        if isinstance(request, LikelihoodRequest):
            flags = [(index in correct) == right for index in range(len(item.question.choices))]
            givens = [0.0] * (len(request.options) - len(flags))
            return Reply(logprobs=(*(-1e-9 if flag else -99.0 for flag in flags), *givens), greedy=tuple(flags))
        if not right:
            # AGIEval gives the right letters as an answer, and marks no option as correct.
            keys = [ultracat.LETTERS[index] for index in correct] or "".join(item.target.answers)
            others = [letter for letter in ultracat.LETTERS[: len(item.question.choices)] if letter not in keys]
            return f"Answer: {others[0]}" if others else "Zzyzx 987654321"
        shown = template.render(Task(item.question, shots=(item,)), chat=True)[1].content
        return ultracat.before_stop(shown, tuple(variants.get(item.question.subject, job.protocol).stop))[0]

    return Script(answer, chat=True)


@pytest.mark.parametrize("whole", [False, slow(True)], ids=["start", "whole"])
@pytest.mark.parametrize("name", [name for name in NAMES if name not in WITHOUT_AN_ORACLE])
def test_an_oracle_scores_everything_and_a_wrong_model_does_not(name, whole, settings):
    protocols = list(find_benchmark(name)[0].protocols)
    for protocol in protocols if whole or name in EVERY_PROTOCOL else protocols[:1]:
        choice = {"name": f"{name}:{protocol}", **settings.get("*", {}), **settings.get(protocol, {})}
        if choice.pop("skip", False):
            continue
        job = resolve(Choice(**choice), None)
        strategies = [*(one.model_dump() for one in job.protocol.strategies), "telling"]
        run = {"limit": 24, "cache": False, "strategies": strategies}
        best, worst = (model(job, right).run(choice, **run) for right in (True, False))
        assert best.complete and worst.complete, (protocol, best.notes, worst.notes)
        for result in best.results:
            # Matthews' correlation has no value where a sample has one class only.
            assert result.score == pytest.approx(1) or result.metric == "mcc", (protocol, result.metric, best.folder)
        assert worst.results[0].score < 0.2, (protocol, worst.folder)


@pytest.mark.parametrize("whole", [False])
@pytest.mark.parametrize("name", [name for name in NAMES if find_benchmark(name)[0].bank])
def test_an_adaptive_run_reaches_the_bank_under_every_default_protocol(name, whole, settings):
    benchmark, _ = find_benchmark(name)
    for protocol in dict.fromkeys([*benchmark.preferred(chat=True), *benchmark.preferred(chat=False)]):
        choice = {"name": f"{name}:{protocol}", **settings.get("*", {}), **settings.get(protocol, {})}
        run = ultracat.testing.Script(lambda _: "A", chat=True).run(choice, adaptive=True, max_items=2, cache=False)
        if ultracat.read_bank(resolve(Choice(**choice), None).bank_path).known_by == "question text":
            # The made-up questions have real ids, and must not pass for the real questions.
            assert any("no item is in the bank" in note for note in run.notes)
        else:
            assert run.results[0].details["method"] == "guided", protocol
            assert not any("not in the bank" in note for note in run.notes), protocol


@pytest.mark.parametrize("name", NAMES)
def test_a_benchmark_says_where_it_is_from_and_serves_every_kind_of_model(name):
    benchmark, _ = find_benchmark(name)
    assert benchmark.description and benchmark.licence and benchmark.category and benchmark.tested_on
    assert benchmark.citation or name == "demo"
    # Nothing that a model writes can stand in for a perplexity.
    needs_likelihood = all(protocol.rolling for protocol in benchmark.protocols.values())
    for chat in (True, False):
        protocol = resolve(Choice(name=name), ultracat.ModelInfo(chat=chat, likelihood=needs_likelihood)).protocol
        assert chat or not protocol.chat or benchmark.fields.images or benchmark.fields.tools


@pytest.mark.parametrize("name", [entry.name for entry in installed().entries("suites")])
def test_a_suite_names_protocols_that_exist(name):
    assert name not in NAMES
    for spec in find_suite(name).benchmarks:
        assert resolve(Choice(name=spec), None).protocol


def test_the_ultraeval_suite_is_whole():
    assert len(set(find_suite("ultraeval").benchmarks)) == 59
