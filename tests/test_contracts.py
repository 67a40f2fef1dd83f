"""`ultracat.testing`: every built-in passes its check, and broken components do not."""

import asyncio
import gzip
import itertools
import json
import random
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from typing import ClassVar

import numpy as np
import pytest
import yaml

import ultracat
from support import IN_SHARED, ROOT, slow, sums, write_benchmark
from ultracat import Draws, Estimate, ModelInfo, Reply, Verdict, testing
from ultracat.benchmarks.lookup import find_benchmark
from ultracat.registry import installed
from ultracat.stats import sample_interval
from ultracat.testing import ContractError, item

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
EVALUATE = """
import datasets
import evaluate

class Same(evaluate.Metric):
    def _info(self):
        features = datasets.Features(predictions=datasets.Value("string"), references=datasets.Value("string"))
        return evaluate.MetricInfo(description="", citation="", features=features)

    def _compute(self, predictions, references):
        return {"same": sum(map(str.__eq__, predictions, references)) / len(references)}
"""


def built_in(kind):
    return [entry.name for entry in installed().entries(kind) if entry.plugin == "ultracat"]


def judge(prompt):
    known = "42" in prompt.rpartition("<answer>")[2] and "Zzyzx" not in prompt
    if "[[correct]]" in prompt:
        return "[[correct]]" if known else "[[incorrect]]"
    if "[[yes]]" in prompt:
        return "[[no]]" if "Zzyzx" in prompt else "[[yes]]"
    if "[[tie]]" in prompt:
        return (
            "[[tie]]" if "Zzyzx" not in prompt else "[[B]]" if prompt.rindex("42") > prompt.index("Zzyzx") else "[[A]]"
        )
    return "[[9]]" if known else "[[1]]"


def arena_judge(prompt):
    return {"[[tie]]": "[[A=B]]", "[[A]]": "[[A>>B]]", "[[B]]": "[[B>A]]"}[judge(f"{prompt} [[tie]]")]


NO_COMMAS = {
    "item": item("Greet me.", instructions=["punctuation:no_comma"], arguments=[{}]),
    "right": "Hi",
    "wrong": "Oh, hi",
}
CALL = ultracat.ToolCall("1", "ring", "{}")
CALLING = {
    "item": ultracat.Item(
        ultracat.Question("1", "Ring.", tools=(ultracat.Tool("ring"),)),
        ultracat.Target(("ring({})",), extra={"expected_calls": (CALL,), "accepted": [{"ring": {}}]}),
    ),
    "right": ultracat.Answer("ring({})", tool_calls=(CALL,)),
}
METRICS = {
    "same_calls": CALLING,
    "bfcl": CALLING,
    "human": {"judge": lambda answer: str(int(answer == "42"))},
    "bleu": {"item": item("Translate.", "The cat sat on the mat.")},
    "judge_rubric": {
        "judge": judge,
        "item": replace(item("6 x 7?"), target=ultracat.Target(("42",), rubric=(ultracat.Criterion("Says 42."),))),
    },
    "ifeval": NO_COMMAS,
    "ifeval_instructions": NO_COMMAS,
    "mc1": {"item": item("6 x 7?", choices=("36", "42"), correct=1, mc1=["42", "36"])},
    "prediction": {"item": item("f(1)?", code="", output="2"), "right": "2", "wrong": "3"},
    "grid": {
        "item": item("Who?", solution={"header": ["House", "Name"], "rows": [["1", "Ann"]]}),
        "right": '{"House 1": {"Name": "Ann"}}',
    },
    "tests": {"item": item("Set x.", tests="assert x == 1"), "right": "x = 1", "wrong": "x = 2"},
    **{name: {"judge": judge} for name in ("judge_correct", "judge_rating", "judge_pairwise", "judge_factual")},
    "attempted": {"judge": lambda prompt: judge(prompt).replace("incorrect", "not attempted")},
    "judge_arena": {"judge": arena_judge},
    "weighted_wins": {"judge": arena_judge},
}
OPTIONS = {"regex": {"pattern": r"(\d+)"}, "longbench": {"kind": "rouge"}}
EXTRA = {
    "source": "English",
    "target": "French",
    "instruction": "Choose.",
    "title": "T",
    "primer": "So",
    "cloze": False,
    "chinese": False,
    "prompt": "{context} {input}",
    "wording": "{puzzle} {json_template}",
    "code_prompt": "{code} {input}",
    "houses": 2,
    "columns": ["Name"],
}


# The metric `contest` needs its loader's files, and tests/builtin/test_programs.py has it.
@pytest.mark.parametrize("name", [name for name in built_in("metrics") if name not in ("evaluate", "contest")])
def test_built_in_metrics(name, monkeypatch):
    # The empty text is the answer of a reply that only calls tools.
    monkeypatch.setattr(testing.grading, "ODD_TEXTS", ("", *testing.grading.ODD_TEXTS))
    testing.check_metric({"name": name, **OPTIONS.get(name, {})}, **METRICS.get(name, {}))


@pytest.mark.parametrize("name", built_in("postprocessors"))
def test_built_in_postprocessors(name):
    function = item('def f():\n    """One."""\n') if name == "function_body" else None
    testing.check_postprocessor({"name": name, **OPTIONS.get(name, {})}, item=function)


@pytest.mark.parametrize("name", built_in("templates"))
def test_built_in_templates(name):
    testing.check_template(name, EXTRA, "{} @placeholder" if name == "placeholder" else "{}")


@pytest.mark.parametrize("name", built_in("strategies"))
def test_built_in_strategies(name):
    testing.check_strategy(name)


@pytest.mark.parametrize("name", built_in("selectors"))
def test_built_in_selectors(name):
    testing.check_selector(name)


@pytest.mark.parametrize("name", built_in("suites"))
def test_built_in_suites(name):
    testing.check_suite(name)


@pytest.mark.parametrize("name", built_in("benchmarks"))
def test_built_in_benchmarks_build(name):
    """tests/builtin/test_catalogue.py runs each of them on its data."""
    testing.check_benchmark(name, items=0)


@pytest.mark.parametrize("name", built_in("sandboxes"))
def test_built_in_sandboxes(name):
    try:
        testing.check_sandbox(name)
    except ContractError as error:
        if name in ("container", "landlock") and isinstance(error.__cause__, ultracat.UserError):
            pytest.skip(str(error))
        raise


def test_the_adapter_of_the_evaluate_library(monkeypatch):
    monkeypatch.setattr("evaluate.config.HF_METRICS_CACHE", Path("metrics").absolute())
    Path("same").mkdir()
    Path("same/same.py").write_text(EVALUATE)
    testing.check_metric("evaluate:./same")


@pytest.mark.parametrize("name", built_in("loaders"))
def test_built_in_loaders(name, data, monkeypatch):
    if name in ("table", "text"):
        return testing.check_loader({"name": name, "path": sums().replace("yaml", "jsonl")})
    user = {"hub": "gsm8k", "files": "cmmlu"}.get(name, name)
    benchmark, folder = find_benchmark(user)
    assert benchmark.source.name == name
    subjects, source = benchmark.subjects or [None], benchmark.source.model_dump()
    if benchmark.tested_on not in IN_SHARED or name == "bfcl":
        monkeypatch.setenv("ULTRACAT_DATA", "hub")
        files = yaml.safe_load((ROOT / f"tests/catalogue/{user}.yaml").read_text())
        own = files.pop("settings", {}).get("*", {})
        subjects, source = own.get("subjects", subjects), source | own.get("source", {})
        for file, rows in files.items():
            Path("hub", file).parent.mkdir(parents=True, exist_ok=True)
            Path("hub", file).write_bytes(gzip.compress("\n".join(map(json.dumps, rows)).encode()))
    return testing.check_loader(source, benchmark.split, subjects[0], folder)


@pytest.mark.parametrize("name", ["demo", "gsm8k:chat", "arc_easy:letter", slow("winogrande")])
def test_built_in_benchmarks_on_their_data(name, data):
    testing.check_benchmark(name)


def test_built_in_back_ends(server):
    """tests/serve/test_real_model.py checks the service's clients, and tests/perf/vllm_agreement.py checks vllm."""
    # tests/builtin/test_vendors.py runs these against imitations of their APIs.
    vendors = {"anthropic", "gemini"}
    assert set(built_in("backends")) == {"function", "hf", "openai", "ultracat", "ultraeval", "vllm", *vendors}
    server.answer = lambda prompt: f"You said {prompt}"
    testing.check_backend({"name": "openai:fake", "base_url": server.url})
    testing.check_backend({"name": "function:echo", "in_memory": lambda prompt: prompt})
    testing.check_backend(f"hf:{SMOL}")


def broken(base, **members):
    annotations = dict.fromkeys((name for name, one in members.items() if not callable(one)), ClassVar)
    return type(base)("Broken", (base,), {"__module__": __name__, "__annotations__": annotations, **members})


def metric(score):
    return broken(ultracat.Metric, score=lambda self, answer, item: score(answer.text))()


def postprocessor(extract):
    return broken(ultracat.Postprocessor, extract=lambda self, text, question, cut_off: extract(text))()


def template(render):
    return broken(ultracat.Template, render=lambda self, task, chat: render(task, chat))()


def strategy(change):
    async def solve(self, task, ask, setting):
        return await ask(change(task, setting))

    return broken(ultracat.Strategy, solve=solve)()


def selector(order, estimate=lambda scores, pool: sample_interval(scores, np.ones(len(scores)), len(pool))):
    def start(self, pool, seed):
        positions = order(len(pool), seed)
        members = {
            "choose": lambda self, count, asked, scores: Draws(positions[len(asked) :][:count]),
            "estimate": lambda self, asked, scores: estimate(scores, pool),
        }
        return type("Test", (ultracat.ItemTest,), members)()

    return broken(ultracat.Selector, start=start)()


def shuffled(size, seed):
    return np.random.default_rng(seed).permutation(size)


def backend(text, logprobs=None, **members):
    async def opened(self):
        return ModelInfo(chat=False, likelihood=bool(logprobs))

    async def generate(self, request):
        return Reply(text(request))

    async def likelihood(self, request):
        return Reply(logprobs=logprobs)

    return broken(ultracat.Backend, open=opened, generate=generate, likelihood=likelihood, **members)(name="secret-key")


def obedient(request):
    return ultracat.before_stop("Four.", request.stop)[0]


class Unconfined(ultracat.Sandbox):
    async def run(self, program):
        source = f"import signal; signal.alarm(1)\n{program.code}\n{program.tests}\nprint('ended')"
        done = await asyncio.to_thread(subprocess.run, [sys.executable, "-c", source], capture_output=True)
        return Verdict(b"ended" in done.stdout)


class Trusting(ultracat.Sandbox):
    async def run(self, program):
        return Verdict(True)


class Copying(ultracat.Strategy):
    async def solve(self, task, ask, setting):
        return replace(await ask(task), reply=Reply("A"))


class Unordered(ultracat.CorpusMetric):
    def score(self, answer, item):
        return float(answer.text == "42")

    def tally(self, answer, item):
        return [self.score(answer, item)]

    def total(self, tallies):
        return tallies[0, 0]


TURNS = itertools.count()
BROKEN = [
    ("metric", metric(lambda text: 100.0 * (text == "42")), "not between 0 and 1"),
    ("metric", metric(lambda text: float("nan")), "not between 0 and 1"),
    ("metric", metric(lambda text: 1.0), "for the right '42'"),
    ("metric", metric(lambda text: random.random()), "the same score"),
    ("metric", metric(lambda text: float(int(text) == 42)), "raised ValueError"),
    ("metric", Unordered(), "order of the items"),
    ("metric", postprocessor(str), "must be an ultracat.Metric"),
    ("postprocessor", postprocessor(len), "text or None"),
    ("postprocessor", postprocessor(lambda text: text.split()[1]), "raised IndexError"),
    ("postprocessor", postprocessor(lambda text: str(next(TURNS))), "arguments alone"),
    ("template", template(lambda task, chat: "Answer."), "the same prompt"),
    ("template", template(lambda task, chat: task.question.text), "leaves out the shots"),
    ("strategy", strategy(lambda task, _: replace(task, preface=str(next(TURNS)))), "arguments alone"),
    ("strategy", strategy(lambda task, _: replace(task, shots=(ultracat.Item(task.question, None),))), "key away"),
    ("strategy", Copying(), "that the model gave"),
    ("selector", selector(lambda size, seed: np.arange(size)), "missed the full score"),
    ("selector", selector(lambda size, seed: np.zeros(size, int)), "one twice"),
    ("selector", selector(lambda size, seed: shuffled(size, next(TURNS))), "head of more"),
    ("selector", selector(shuffled, lambda scores, pool: Estimate(*[scores.mean()] * 3)), "missed the full score"),
    ("backend", backend(lambda request: "Four."), "before its first stop"),
    ("backend", backend(lambda request: str(next(TURNS))), "differ"),
    ("backend", backend(obedient, (0.2, 0.3, 0.5)), "log-probability"),
    ("backend", backend(obedient, (-1.0, -2.0, -3.0)), "its place"),
    ("backend", backend(obedient, secrets=lambda self: [self.name]), "holds a secret"),
    ("sandbox", Unconfined(), "read a file outside"),
    ("sandbox", Trusting(), "a wrong program passed"),
    ("loader", broken(ultracat.Loader, rows=lambda *_: [{"turn": next(TURNS)}])(), "same order"),
    ("loader", broken(ultracat.Loader, rows=lambda *_: [["a", "b"]])(), "names of columns"),
    ("suite", "nowhere", "not installed"),
]


@pytest.mark.parametrize(("kind", "component", "fault"), BROKEN)
def test_a_broken_component_fails_its_check(kind, component, fault):
    with pytest.raises(ContractError, match=fault):
        getattr(testing, f"check_{kind}")(component)


@pytest.mark.parametrize(
    ("protocol", "fault"),
    [
        ({"metrics": "exact_mach"}, "Did you mean"),
        ({"template": "absent.jinja"}, "no file"),
        ({"postprocessors": [], "stop": [" "]}, "the key scores only 0.00"),
        ({"postprocessors": [{"name": "regex", "pattern": "(7)"}], "metrics": "in_match"}, "the key scores only"),
    ],
)
def test_a_broken_benchmark_fails_its_check(protocol, fault):
    rows = [{"question": f"Where is {at}?", "answer": "New York"} for at in range(5)]
    with pytest.raises(ContractError, match=fault):
        testing.check_benchmark(write_benchmark(rows, protocol=protocol))


def test_a_question_file_is_checked_with_an_environment():
    def add(a: int, b: int) -> int:
        """Adds."""
        return a + b

    Path("sums.csv").write_text("question,answer\nWhat is 1 + 1?,2\nWhat is 2 + 2?,4\n")
    testing.check_benchmark("sums.csv", environment=[add])
    with pytest.raises(ContractError, match="needs a chat model"):
        testing.check_benchmark("sums.csv:zero-shot", environment=[add])


def test_a_script_reads_text_obeys_stops_and_picks_options():
    rows = [{"question": f"Is {at} even?", "answer": at % 2, "options": ["yes", "no"]} for at in range(10)]
    fields = {"text": "question", "choices": "options", "correct": "[answer]"}
    choosing = write_benchmark(
        rows, "even", {"mode": "likelihood", "metrics": "acc", "postprocessors": []}, fields=fields
    )
    for said in ("yes", "B"):
        model = testing.Script(lambda prompt, said=said: said if "Is 3 " not in prompt else "no")
        assert model.run(choosing).results[0].score == (0.6 if said == "yes" else 0.5)
    talker = testing.Script(lambda prompt: "1000 and then 7" if prompt.startswith("Question") else "", chat=True)
    assert talker.run(sums(4, protocol={"chat": True, "stop": " and"})).results[0].score == 0.25


def test_it_needs_no_test_runner():
    code = "import sys, ultracat.testing; assert 'pytest' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True, cwd=ROOT)
