import json

import pytest

import ultracat
from support import solver, sums
from ultracat.errors import UserError
from ultracat.exchange.frames import to_dataset, to_pandas


@pytest.fixture
def ask(server):
    server.answer = solver()
    return lambda **settings: ultracat.run(sums(30), model="openai:m", base_url=server.url, **settings)


def test_items_add_up_to_the_result(ask):
    run = ask(out="run")
    frame = to_pandas(run)
    assert frame.id.tolist() == [str(number) for number in range(30)]
    assert (frame.score * frame.weight).sum() == pytest.approx(run.results[0].score) == pytest.approx(0.7)
    assert frame["scores.exact_match"].tolist() == frame.score.tolist()
    dataset = to_dataset("run")
    assert (dataset[7]["id"], dataset[7]["target"], dataset[7]["answer"]) == ("7", ["1007"], "7")
    assert "What is 7 + 1000?" in dataset[7]["prompt"]


def test_only_the_items_of_the_latest_result(ask):
    whole = ask(out="run")
    part = ask(out="run", limit=10)
    assert to_pandas("run").score.mean() == pytest.approx(part.results[0].score)
    assert (len(to_pandas("run")), to_pandas("run", unused=True).used.tolist()) == (10, [True] * 10 + [False] * 20)
    with pytest.raises(UserError, match="has been run again"):
        to_pandas(whole)


def test_the_results_of_several_runs(ask):
    runs = [ask(out="a"), ask(out="b", limit=10)]
    frame = to_pandas([runs[0], "b"], table="results")
    assert frame[["folder", "items", "score"]].values.tolist() == [
        [run.folder, run.results[0].items, run.results[0].score] for run in runs
    ]
    assert json.loads(to_dataset("a", "b", table="results")[1]["details"]) == runs[1].results[0].details
    with pytest.raises(UserError, match="not a run folder"):
        to_pandas("c", table="results")
