"""Each tracker with its real library, offline or on a local store, and with its telemetry off."""

import asyncio
import json
import os
from pathlib import Path

import pytest

import ultracat
from support import Script, cli_json, solver, sums

pytestmark = pytest.mark.slow
KEY = "sums/plain/exact_match"
SECRET = "sk-notarealkey1234567890"


@pytest.fixture(autouse=True)
def offline(isolated, tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith(("WANDB_", "MLFLOW_"))]:
        monkeypatch.delenv(name)
    settings = {
        **{f"WANDB_{name}": str(tmp_path) for name in ("DIR", "CONFIG_DIR", "CACHE_DIR", "DATA_DIR")},
        "WANDB_MODE": "offline",
        "WANDB_ERROR_REPORTING": "false",
        "MLFLOW_DISABLE_TELEMETRY": "true",
        "DO_NOT_TRACK": "true",
        "MLFLOW_ALLOW_FILE_STORE": "true",
        "MLFLOW_TRACKING_URI": (tmp_path / "mlflow").as_uri(),
    }
    for name, value in settings.items():
        monkeypatch.setenv(name, value)


@pytest.fixture
def track(server):
    """Runs two checkpoints from the command line, with a key among its arguments. Returns their results by step."""

    def run(tracker):
        server.answer = solver()
        for step in (10, 200):
            Path(f"m-step-{step}").mkdir()
        flags = ["--model", "openai:m-step-*", "--base-url", server.url, "--set", f"model.extra_body.user={SECRET}"]
        runs = cli_json("run", sums(50), *flags, "--limit", 20, "--track", tracker)["runs"]
        kind, _, name = tracker.partition(":")
        for one in runs:
            [note] = [note for note in one["notes"] if "tracker" in note]
            assert "has the scores, in the " in note and note.endswith(f" {name or kind}.")
        written = [path.read_bytes() for path in Path(kind).rglob("*") if path.is_file()]
        assert written and not any(text.encode() in content for content in written for text in (SECRET, "What is"))
        scores = [[run["results"][0][name] for name in ("score", "low", "high")] for run in runs]
        return {10: pytest.approx(scores[0]), 200: pytest.approx(scores[1])}

    return run


def figures(logged):
    return [logged[KEY + suffix] for suffix in ("", "_low", "_high")]


def test_tensorboard_draws_the_checkpoints_as_one_curve(track):
    events = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    from tensorboard.util.tensor_util import make_ndarray

    expected = track("tensorboard")
    read = events.EventAccumulator("tensorboard/openai_m").Reload()
    logged = {}
    for tag in read.Tags()["tensors"]:
        for event in read.Tensors(tag):
            logged.setdefault(event.step, {})[tag] = make_ndarray(event.tensor_proto).item()
    assert {step: figures(row) for step, row in logged.items()} == expected


def test_tensorboard_keeps_runs_without_a_step_apart():
    pytest.importorskip("tensorboard")
    Path("outputs.jsonl").write_text('{"id": "0", "output": "1000"}\n')
    for out in (None, None, "a/run", "b/run"):
        ultracat.score(sums(1), "outputs.jsonl", out=out, track="tensorboard")
    assert len({path.parent for path in Path("tensorboard").rglob("events.*")}) == 4


def wandb_rows():
    """Reads the offline files, which are small enough to be one block of a LevelDB log."""
    from wandb.proto.wandb_internal_pb2 import Record

    for path in sorted(Path("wandb").glob("offline-run-*/*.wandb")):
        data = path.read_bytes()[7:]
        while data:
            end = 7 + int.from_bytes(data[4:6], "little")
            record, data = Record.FromString(data[7:end]), data[end:]
            if record.HasField("history"):
                yield {one.key or one.nested_key[0]: json.loads(one.value_json) for one in record.history.item}


def test_wandb_gets_a_run_for_each_checkpoint(track):
    pytest.importorskip("wandb")
    expected = track("wandb:project")
    assert {row["ultracat/step"]: figures(row) for row in wandb_rows()} == expected


def test_wandb_joins_the_users_run_and_leaves_it_open(request):
    wandb = pytest.importorskip("wandb")
    request.addfinalizer(wandb.teardown)
    with wandb.init(settings=wandb.Settings(x_disable_meta=True, x_disable_stats=True, console="off")) as own:
        own.log({"loss": 2}, step=1000)
        Script(solver()).run(sums(10), model="scripted:m", track="wandb", step=5)
        assert wandb.run is own
        own.log({"loss": 1})
    first, second = wandb_rows()
    assert (first[f"scripted_m/{KEY}"], first["ultracat/step"], second["loss"]) == (0.7, 5, 1)


def test_mlflow_gets_a_run_for_each_checkpoint(track):
    client = pytest.importorskip("mlflow").MlflowClient
    expected = track("mlflow:experiment")
    runs = client().search_runs([client().get_experiment_by_name("experiment").experiment_id])
    assert {run.info.status for run in runs} == {"FINISHED"}
    steps = [client().get_metric_history(run.info.run_id, KEY)[0].step for run in runs]
    assert {step: figures(run.data.metrics) for step, run in zip(steps, runs, strict=True)} == expected


def test_mlflow_joins_the_users_run_and_leaves_it_open():
    mlflow = pytest.importorskip("mlflow")

    def evaluate(step):
        Script(solver()).run(sums(10), model="scripted:m", track="mlflow", step=step)

    async def in_a_notebook():
        evaluate(6)

    with mlflow.start_run() as own:
        evaluate(5)
        asyncio.run(in_a_notebook())
        assert mlflow.get_run(mlflow.active_run().info.run_id).info.status == "RUNNING"
    history = mlflow.MlflowClient().get_metric_history(own.info.run_id, f"scripted_m/{KEY}")
    assert [(one.step, one.value) for one in history] == [(5, 0.7), (6, 0.7)]
