from pathlib import Path

import pytest

import ultracat
from support import Script, solver, sums


def test_a_verified_model_is_not_asked_twice():
    first, second = (Script(solver(), identity="weights-1").run(sums(10)) for _ in range(2))
    assert (first.cache_hits, second.cache_hits, second.requests) == (0, 10, 0)
    assert first.results == second.results


@pytest.mark.parametrize(
    "change", [{"max_tokens": 9}, {"stop": "x"}, {"top_p": 0.5}, {"seed": 1}, {"model.system": "Hi"}, {"cache": False}]
)
def test_whatever_can_change_a_reply_misses(change):
    benchmark = sums(10, protocol={"temperature": 1, "samples": 2})
    assert Script(solver(), identity="weights-1").run(benchmark).requests == 20
    assert Script(solver(), identity="weights-1").run(benchmark, **change).cache_hits == 0


def test_other_weights_under_the_same_name_miss():
    Script(solver(), identity="weights-1").run(sums(10))
    assert Script(solver(lambda number: False), identity="weights-2").run(sums(10)).results[0].score == 0


def test_a_server_is_not_trusted_to_be_the_same_model(server):
    scores = []
    for right, trust in ((True, False), (False, False), (True, True), (False, True)):
        server.answer = solver(lambda number, right=right: right)
        scores.append(ultracat.run(sums(10), **server.settings, trust_model_name=trust).results[0].score)
    assert scores == [1, 0, 1, 1]


def test_a_damaged_cache_costs_only_time(caplog):
    Path("cache").mkdir()
    Path("cache/replies-v1.sqlite").write_bytes(b"not a database" * 100)
    assert Script(solver(), identity="weights").run(sums(10)).results[0].score == 0.7
    assert "without the response cache" in caplog.text
