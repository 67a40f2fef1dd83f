"""Several models in one command."""

import gc
import json
import weakref
from pathlib import Path

import pytest
import yaml

import ultracat
from fake_server import failure
from support import cli, cli_json, number_in, rows_of, solver, sums
from ultracat.commands.series import Series

pytestmark = pytest.mark.filterwarnings("ignore::ultracat.ResultWarning")


@pytest.fixture
def flags(server):
    """A model's name ends in the tenths of `sums` that it knows. Any other name is refused."""

    def answer(prompt):
        last = server.bodies[-1]["model"][-1]
        return solver(lambda number: number % 10 < int(last))(prompt) if last.isdigit() else failure(401)

    server.answer = answer
    return lambda *names: ["--base-url", server.url, *(part for name in names for part in ("--model", name))]


def run(*arguments, status=0):
    return cli_json("run", sums(100), *arguments, status=status, in_process=True)


def history_of(folder):
    return json.loads(Path(folder, "run.json").read_text())["config"]["history"]


def test_each_model_gets_a_folder_and_a_row_and_is_resumed(flags, server):
    command = ["run", sums(300), *flags("openai:org/m3", "openai:m8"), "--out", "out"]
    done = cli(*command)
    assert "--history" not in done.stderr
    rows = [line.split() for line in done.stdout.splitlines()[2:]]
    assert [(row[0], row[3]) for row in rows] == [("m3", "30.00"), ("m8", "80.00")]
    again = cli_json(*command, in_process=True)["runs"]
    assert [(one["folder"], one["resumed"]) for one in again] == [("out/m3", 300), ("out/m8", 300)]
    assert len(server.bodies) == 600 and history_of("out/m8") == []


def test_a_glob_goes_by_numbers_and_keeps_its_folders_as_it_grows(flags):
    Path("ckpt-20").mkdir()
    Path("ckpt-7.log").touch()
    arguments = [*flags("openai:./ckpt-*"), "--out", "out", "--max-items", 20]
    assert [one["folder"] for one in run(*arguments)["runs"]] == ["out/ckpt-20"]
    for name in ("ckpt-100", "ckpt-35"):
        Path(name).mkdir()
    runs = run(*arguments)["runs"]
    assert [(one["model"], one["resumed"]) for one in runs] == [
        ("openai:./ckpt-20", 20),
        ("openai:./ckpt-35", 0),
        ("openai:./ckpt-100", 0),
    ]
    assert history_of("out/ckpt-100") == ["out/ckpt-20", "out/ckpt-35"]
    refused = cli("run", sums(), *flags("hf:./step-*"), status=2, in_process=True)
    assert "no checkpoint matches ./step-*" in refused.stderr


def test_the_first_in_full_and_the_users_history_first(flags, server):
    run(*flags("openai:m1"), "--out", "old")
    arguments = [*flags("openai:m5", "openai:m6", "openai:m7"), "--first-in-full", "--max-items", 20]
    runs = run(*arguments, "--history", "old", "--out", "out")["runs"]
    assert [one["results"][0]["items"] for one in runs] == [100, 20, 20]
    assert history_of("out/m7") == ["old", "out/m5", "out/m6"]
    asked = len(server.bodies)
    again = run(*arguments, "--history", "old", "--out", "out")["runs"]
    assert [one["results"] for one in again] == [one["results"] for one in runs] and len(server.bodies) == asked


def test_a_faulty_model_costs_no_other_its_result(flags):
    models = flags("openai:m2", "nosuch:m", "openai:refused", "openai:m4")
    done = cli("run", sums(100), *models, "--max-items", 100, "--json", status=2, in_process=True)
    runs = json.loads(done.stdout)["runs"]
    assert [[result["score"] for result in one["results"]] for one in runs] == [[0.2], [], [], [0.4]]
    assert "nosuch" in runs[1]["notes"][0] and "401" in runs[2]["notes"][0]
    assert history_of(runs[3]["folder"]) == [runs[0]["folder"]]
    assert runs[1]["notes"][0] in done.stderr.splitlines()
    assert "To go on" not in done.stderr and done.stderr.count(runs[1]["notes"][0].partition("result: ")[2]) == 1
    # The advice names the folder of all the models.
    again = run(*flags("openai:m2", "openai:m4"), "--max-items", 100, *done.stderr.split()[-2:])
    assert [one["resumed"] for one in again["runs"]] == [100, 100]


def test_an_incomplete_model_sets_the_status(flags, server):
    server.answer = lambda prompt: failure(500) if (server.bodies[-1]["model"], number_in(prompt)) == ("a", 3) else "1"
    runs = run(*flags("openai:a", "openai:b"), "--set", "retries=0", status=1)["runs"]
    assert [one["complete"] for one in runs] == [False, True]


def test_an_incomplete_run_claims_no_saving(flags, server):
    server.answer = lambda prompt: failure(500) if server.bodies[-1]["model"] == "a" and number_in(prompt) % 2 else "1"
    runs = run(*flags("openai:a", "openai:b"), "--max-items", 20, "--set", "retries=0", status=1)["runs"]
    assert [one["saved_items"] for one in runs] == [0, 80]


def test_a_model_named_twice_is_refused(flags):
    assert "named twice" in cli("run", sums(), *flags("openai:m1", "openai:m1"), status=2, in_process=True).stderr


def test_compare_takes_the_parent_folder(flags):
    cli("run", sums(20), *flags("openai:m8", "openai:bad", "openai:m2"), "--out", "out", status=2, in_process=True)
    comparison = ultracat.compare("out")
    assert [pair.difference for pair in comparison.pairs] == pytest.approx([0.6])
    assert not comparison.complete and "Warning: out/bad has no result, and is left out." in comparison.notes
    assert [pair.difference for pair in ultracat.compare("out/m8", "out").pairs] == pytest.approx([-0.6])
    with pytest.raises(ultracat.UserError, match="baseline's own folder"):
        ultracat.compare("out", fail_if_worse=1)
    with pytest.raises(ultracat.UserError, match="its run failed"):
        ultracat.compare("out/m8", "out/bad")


def test_the_budget_covers_all_models_and_all_attempts(flags, server):
    # A reply costs 13.
    spending = ["--price", "1e6,1e6", "--set", "max_tokens=3", "--out", "out", "--budget"]
    runs = run(*flags("openai:m1", "openai:m2", "openai:m3"), *spending, 2000, status=1)["runs"]
    assert [(one["complete"], one["budget_reached"]) for one in runs] == [(True, False), (False, True), (False, True)]
    assert 1900 < 13 * len(server.bodies) <= 2000
    # What later folders have spent counts too.
    run(*flags("openai:m3", "openai:m2", "openai:m1"), *spending, 2000, status=1)
    assert 13 * len(server.bodies) <= 2000
    run(*flags("openai:m1", "openai:m2", "openai:m3"), *spending, 5000)
    assert len(server.bodies) == 300


def test_a_run_file_lists_models_that_may_share_a_name(flags, server):
    models = ["openai:a/m1", "openai:b/m1", {"name": "openai:m2", "system": "Hi."}, "openai:m2"]
    content = {"benchmarks": [sums(20)], "model": models, "base_url": server.url, "out": "out"}
    Path("all.yaml").write_text(yaml.safe_dump(content))
    runs = cli_json("run", "all.yaml", in_process=True)["runs"]
    assert [Path(one["folder"]).name for one in runs] == ["openai-a-m1", "openai-b-m1", "openai-m2", "openai-m2-2"]
    assert sum("Hi." in str(body) for body in server.bodies) == 20
    assert len(cli_json("run", "all.yaml", "--preview", in_process=True)["previews"]) == 4
    one = cli_json("run", "all.yaml", "--model", "openai:m5", "--out", "one", in_process=True)
    assert (one["folder"], len(rows_of("one"))) == ("one", 20)
    assert "holds one run" in cli("run", "all.yaml", "--out", "one", status=2, in_process=True).stderr


def test_python_returns_a_list():
    def broken(prompt):
        raise ultracat.UserError("no licence")

    with pytest.warns(ultracat.ResultWarning, match="no licence"):
        runs = ultracat.run_each(sums(20), models=[solver(), broken, solver(lambda number: True)], progress=False)
    assert [[result.score for result in one.results] for one in runs] == [[0.7], [], [1.0]]
    for models in (["openai:a", "openai:b"], ("openai:a", "openai:b"), [broken]):
        with pytest.raises(ultracat.UserError, match="run_each"):
            ultracat.run(sums(), model=models)


def test_a_model_is_freed_before_the_next():
    class Weights:
        pass

    alive = []

    def run_one(config):
        assert not any(reference() for reference in alive)
        weights = Weights()
        weights.cycle = weights
        alive.append(weakref.ref(weights))
        return ultracat.Run(config.model.name, "", [], True, 0, 0, 0, 0, [])

    gc.disable()
    try:
        runs = Series([sums()], {"model": ["openai:a", "openai:b"]}).run(Path("out"), run_one)
    finally:
        gc.enable()
    assert [one.complete for one in runs] == [True, True]


@pytest.mark.parametrize(
    "line",
    [
        *("run x --judge", "run x --bank", "run x --base-url", "score x y --judge", "review x --model"),
        *("audit x --model", "serve --model", "import x --model", "report x --bank", "simulate x --bank"),
        *("diagnose x --bank", "duel x --bank"),
    ],
)
def test_no_repeated_option_is_dropped(line):
    *command, option = line.split()
    assert f"{option} is given 2 times" in cli(*command, option, "a", option, "b", status=2, in_process=True).stderr


def step_of(folder):
    return json.loads(Path(folder, "run.json").read_text())["config"]["step"]


def test_a_step_is_stored_kept_and_changed_on_resume(flags, server):
    for given, stored in (([], None), (["--step", 0], 0), ([], 0), (["--step", 500], 500)):
        run(*flags("openai:m3"), "--out", "out", *given)
        assert step_of("out") == stored
    assert len(server.bodies) == 100


def test_a_glob_states_only_the_steps_that_are_beyond_doubt(flags):
    steps = {"checkpoint-20": 20, "epoch=1-step=500": 500, "global_step7": 7, "step-1.55": None, "v2": None}
    for name in steps:
        Path("saved", name).mkdir(parents=True)
    runs = run(*flags("openai:saved/*"), "--limit", 2)["runs"]
    assert {Path(one["model"]).name: step_of(one["folder"]) for one in runs} == steps
    refused = cli("run", sums(), *flags("openai:saved/*"), "--step", 1, status=2, in_process=True)
    assert "steps of their own" in refused.stderr


def test_several_benchmarks_end_in_a_table_of_models_by_benchmarks(flags):
    done = cli(
        "run", sums(20), sums(15, "more"), *flags("openai:m3", "openai:m8", "openai:bad"), status=2, in_process=True
    )
    headings, _, *rows = (line.split() for line in done.stdout.splitlines()[-5:])
    assert [heading.partition(":")[0] for heading in headings] == ["Model", "sums", "more"]
    assert rows == [["m3", "30.00", "40.00"], ["m8", "80.00", "86.67"], ["bad", "-", "-"]]


def test_a_warning_about_one_model_still_starts_as_a_warning(flags, server):
    server.answer = lambda prompt: "" if server.bodies[-1]["model"] == "a" else "1"
    done = cli("run", sums(2), *flags("openai:a", "openai:b"), in_process=True)
    assert "\nWarning: a: in 2 of 2 sums:plain items a reply was empty" in done.stderr
