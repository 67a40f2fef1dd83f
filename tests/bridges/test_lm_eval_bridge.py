"""lm-eval's tasks through the bridge, against lm-eval itself."""

import json
import subprocess
import sys
import zlib
from pathlib import Path

import pytest
import yaml

import ultracat
from support import ROOT, SHARED
from ultracat import UserError

pytestmark = pytest.mark.slow

WORDS = ["red", "green", "blue"]


class Hashing(ultracat.Backend):
    """Its replies follow from every character of the request."""

    async def open(self):
        return ultracat.ModelInfo(chat=True, likelihood=True)

    async def generate(self, request):
        return ultracat.Reply(written(self.name + str(request.prompt) + str(request.seed or "")))

    async def likelihood(self, request):
        return ultracat.Reply(logprobs=tuple(logprob(self.name + request.prompt + one) for one in request.options))


def written(text):
    return f"It is {WORDS[zlib.crc32(text.encode()) % 3]}."


def logprob(text):
    return -1 - zlib.crc32(text.encode()) % 1000 / 100


class Hooks:
    @ultracat.hookimpl
    def ultracat_backends(self, register):
        register("hashing", Hashing)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    pytest.importorskip("lm_eval")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("datasets.config.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", tmp_path / "datasets")
    # Reading lm-eval's own tasks takes ten seconds.
    monkeypatch.setattr("ultracat_builtin.bridges.lm_eval.loading._own_index", dict)
    ultracat.add_plugin(Hooks(), "hashing")
    yield
    ultracat.add_plugin(object(), "hashing")


def task(name, size=30, **changes):
    rows = [{"q": f"Colour of {name} {at}?", "a": at % 3, "word": WORDS[at % 3]} for at in range(size)]
    Path(f"{name}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    config = {
        "task": name,
        "dataset_path": "json",
        "dataset_kwargs": {"data_files": {"test": str(Path(f"{name}.jsonl").resolve())}},
        "test_split": "test",
        "fewshot_split": "test",
        "output_type": "multiple_choice",
        "doc_to_text": "{{q}}",
        "doc_to_choice": WORDS,
        "doc_to_target": "a",
        "metric_list": [{"metric": metric} for metric in ("brier_score", "acc", "acc_norm", "acc_mutual_info")],
    }
    Path(f"{name}.yaml").write_text(yaml.safe_dump(config | changes))
    return f"lm_eval:{name}.yaml"


def writing(name, **changes):
    found = {
        "name": "found",
        "filter": [{"function": "regex", "regex_pattern": r"is (\w+)"}, {"function": "take_first"}],
    }
    config = {"doc_to_choice": None, "doc_to_target": "word", "metric_list": [{"metric": "exact_match"}]}
    return task(name, **config | {"output_type": "generate_until", "filter_list": [found]} | changes)


def in_lm_eval(name, **settings):
    from lm_eval.api.model import LM
    from lm_eval.evaluator import evaluate
    from lm_eval.tasks import TaskManager

    class Same(LM):
        def loglikelihood(self, requests):
            return [(logprob("a" + "".join(one.args)), False) for one in requests]

        def generate_until(self, requests):
            return [written("a" + one.args[0]) for one in requests]

        loglikelihood_rolling = None

    loaded = TaskManager(include_path=".", include_defaults=False).load([name])
    for one in loaded["tasks"].values():
        one.set_config("num_fewshot", settings.get("shots", 0))
        one.set_fewshot_seed(1234)
    results = evaluate(Same(), loaded, bootstrap_iters=0)["results"][name]
    labels = {key: key.removesuffix(",none") for key in results if "," in key and "stderr" not in key}
    return pytest.approx({label: results[key] for key, label in labels.items()})


def scores(run):
    return {result.metric: result.score for result in run.results}


def records(folder):
    return {row["id"]: (row["prompt"], row["scores"]) for row in ultracat.read_jsonl(Path(folder, "items.jsonl"))}


def test_an_adaptive_run_gets_the_shots_of_the_full_run():
    spec = task("one")
    full = ultracat.run(spec, model="hashing:a", shots=2, out="full")
    assert scores(full) == in_lm_eval("one", shots=2)
    assert full.results[0].metric == "acc"
    # One request holds the options of the question, and one those without a context.
    assert full.requests + full.cache_hits == 60
    ultracat.run(spec, model="hashing:a", shots=2, max_items=10, seed=5, out="part")
    assert len(records("part")) == 10
    assert records("part").items() <= records("full").items()
    assert ultracat.run(spec, model="hashing:a", shots=2, out="full").resumed == 30
    with pytest.raises(UserError, match="requests"):
        ultracat.run(task("one", description="Think. "), model="hashing:a", shots=2, out="full")


@pytest.mark.parametrize("by_size", [True, False])
def test_a_group_is_one_benchmark(by_size):
    task("one", 7), task("two", 20)
    averaged = [{"metric": metric, "weight_by_size": by_size} for metric in ("acc", "brier_score")]
    Path("both.yaml").write_text(
        yaml.safe_dump({"group": "both", "task": ["one", "two"], "aggregate_metric_list": averaged})
    )
    assert scores(ultracat.run("lm_eval:both.yaml", model="hashing:a")) == in_lm_eval("both")


def test_a_group_without_a_score_is_its_parts():
    task("one", 5, tag="colours"), writing("two", tag="colours")
    Path("both.yaml").write_text(yaml.safe_dump({"group": "both", "task": [{"task": "one", "num_fewshot": 2}, "two"]}))
    run = ultracat.run("lm_eval:both.yaml", model="hashing:a")
    assert {one.metric: one.score for one in run.results if one.benchmark == "lm_eval:one"} == in_lm_eval(
        "one", shots=2
    )
    assert {one.metric: one.score for one in run.results if one.benchmark == "lm_eval:two"} == in_lm_eval("two")
    tagged = ultracat.run("lm_eval:colours", model="hashing:a", include_path=".")
    assert {one.benchmark for one in tagged.results} == {"lm_eval:one", "lm_eval:two"}


def test_repeats_are_sampled_apart_and_voted_on():
    steps = [
        {"function": "regex", "regex_pattern": r"is (\w+)"},
        {"function": "majority_vote"},
        {"function": "take_first"},
    ]
    sampling = {"do_sample": True, "temperature": 0.7, "until": ["\n"]}
    spec = writing(
        "one", size=4, repeats=7, generation_kwargs=sampling, filter_list=[{"name": "vote", "filter": steps}]
    )
    assert ultracat.run(spec, model="hashing:a", out="a", metrics="exact_match,vote").requests == 28
    for row in ultracat.read_jsonl(Path("a/items.jsonl")):
        words = [step["reply"]["text"][6:-1] for step in row["steps"]]
        assert row["sampled"]
        assert row["answer"] == max(words, key=words.count)


def test_the_other_commands():
    spec = task("one")
    for model in "ab":
        ultracat.run(spec, model=f"hashing:{model}", out=model)
        ultracat.run(spec, model=f"hashing:{model}", out=f"brier_{model}", metrics="brier_score")
    assert ultracat.run(spec, model="hashing:c", history=["a", "b"], max_items=12).results[0].items == 12
    assert ultracat.preview(spec, model="hashing:a").benchmarks[0].requests == 60
    assert ultracat.audit_benchmark(spec).total == 30
    assert "lm_eval:one" in repr(ultracat.duel(spec, "hashing:b", against="a"))
    for folders in (["a", "b"], ["brier_a", "brier_b"]):
        assert "lm_eval:one" in repr(ultracat.compare(*folders))
        ultracat.write_report(*folders, out=f"{folders[0]}.html")
        assert "lm_eval:one" in Path(f"{folders[0]}.html").read_text()
    with pytest.raises(UserError, match="all items together"):
        ultracat.duel(spec, "hashing:a", "hashing:b", metrics="brier_score")


@pytest.mark.parametrize(
    ("changes", "settings", "message"),
    [
        ({"unsafe_code": True}, {}, "outside a sandbox"),
        ({"generation_kwargs": {"num_beams": 4}}, {}, "num_beams=4"),
        ({"gen_prefix": "It is"}, {"chat": True}, "begins the model's reply"),
        ({"doc_to_text": "{{missing}}"}, {}, "cannot load .* 'missing' is undefined"),
        ({}, {"metrics": "acc"}, "It has exact_match,found"),
    ],
)
def test_refusals(changes, settings, message):
    with pytest.raises(UserError, match=message):
        ultracat.run(writing("one", **changes), model="hashing:a", **settings)


@pytest.mark.parametrize(
    ("changes", "deferred"),
    [
        ({}, True),
        ({"fewshot_config": {"sampler": "first_n"}, "gen_prefix": "So", "description": "On {{word}}."}, True),
        ({"doc_to_text": "{{q}} {{range(1000) | random}}"}, False),
    ],
)
@pytest.mark.parametrize("chat", [False, True])
def test_requests_built_on_demand_are_those_built_in_order(changes, deferred, chat, monkeypatch):
    from ultracat_builtin.bridges.lm_eval.bridge import LmEval

    def docs():
        return list(LmEval(name="colours.yaml", shots=3, chat=chat)._tasks.docs.values())

    def requests(docs):
        return [(one.args, one.idx, one.metadata, one.doc) for doc in reversed(docs) for one in doc.instances]

    task("colours", **changes)
    own = docs()
    assert hasattr(own[0].task, "instances") != deferred
    monkeypatch.setattr("ultracat_builtin.bridges.lm_eval.prompts.is_order_free", lambda task: False)
    assert requests(own) == requests(docs())


def test_a_folder_is_not_resumed_with_other_shots():
    files = {"test": "colours.jsonl", "train": "shots.jsonl"}
    task("shots")
    name = task("colours", fewshot_split="train", dataset_kwargs={"data_files": files})
    settings = {"model": "hashing:a", "shots": 1, "limit": 5, "out": "run"}
    ultracat.run(name, **settings)
    Path("shots.jsonl").write_text(Path("shots.jsonl").read_text().replace("shots 29", "shots twenty-nine"))
    with pytest.raises(UserError, match="requests"):
        ultracat.run(name, **settings)


def test_greedy_matches_are_not_guessed():
    with pytest.raises(UserError, match="greedy decoding"):
        ultracat.run(task("one", metric_list=[{"metric": "exact_match"}]), model="hashing:a")


def test_own_tasks_score_as_in_lm_eval():
    if not (SHARED / "data/hub").is_dir():
        pytest.skip("needs the shared data")
    subprocess.run([sys.executable, ROOT / "tests/perf/lm_eval_parity.py", SHARED / "data/hub"], check=True)


def test_a_missing_file_is_skipped_and_an_error_rate_gives_its_direction():
    names = [task("gone"), writing("low", metric_list=[{"metric": "exact_match", "higher_is_better": False}])]
    Path("gone.jsonl").unlink()
    with pytest.warns(ultracat.ResultWarning):
        run = ultracat.run(names, model="hashing:a")
    assert [one.benchmark for one in run.results] == ["lm_eval:low"]
    assert "lm_eval:gone.yaml was not run" in str(run.notes) and run.results[0].lower_is_better
    assert "30 items" in ultracat.describe(names[1])[0]["text"]


def test_loading_draws_no_progress_bar(capfd):
    import datasets

    ultracat.run(task("one", size=3), model="hashing:a", progress=False)
    assert "examples" not in capfd.readouterr().err and datasets.is_progress_bar_enabled()
