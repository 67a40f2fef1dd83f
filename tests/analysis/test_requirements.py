"""`--require-no-worse` and `--require-at-least`."""

import json
from pathlib import Path

import numpy as np
import pytest

from support import Script, cli, number_in, solver, sums
from ultracat import RequestError, UserError, compare, score


def run(out, right=70, benchmarks=None, **settings):
    script = Script(solver(lambda number: number < right))
    return script.run(benchmarks or sums(100), out=out, model=f"scripted:{out}", **settings)


def test_full_runs_are_held_to_their_exact_difference():
    run("old"), run("same"), run("new", 68)
    assert compare("old", "same", require_no_worse=0).passed
    assert compare("old", "new", require_no_worse=2).passed
    done = cli("compare", "old", "same", "new", "--require-no-worse", 1.9, status=3, in_process=True)
    assert "Met: scripted:same" in done.stderr and "Not met: scripted:new" in done.stderr
    assert "could be as low as -2.00, and at least -1.9 is required" in done.stderr


def test_a_short_run_cannot_pass_by_showing_nothing():
    run("full"), run("old", limit=10), run("same", limit=10), run("better", 100, limit=60)
    for baseline in ("full", "old"):
        assert compare(baseline, "same", fail_if_worse=2).passed
        assert not compare(baseline, "same", require_no_worse=2).passed
    assert compare("full", "better", require_no_worse=0).passed


def test_failed_items_count_against_a_run_and_a_missing_benchmark_fails():
    def answer(prompt):
        if number_in(prompt) < 5:
            raise RequestError("refused")
        return solver(lambda number: number < 70)(prompt)

    run("old", benchmarks=[sums(100), sums(10, "more")])
    Script(answer).run(sums(100), out="new")
    found = compare("old", "new", require_no_worse=4)
    assert [(one.low, one.met) for one in found.requirements] == [(pytest.approx(-0.05), False), (None, False)]
    cli("compare", "old", "new", "--benchmark", "sums", "--require-no-worse", 5, status=1, in_process=True)


def test_the_floor_is_on_the_low_end_and_spares_only_a_baseline():
    run("full"), run("weak", 30)
    short = run("short", limit=20).results[0]
    cli("compare", "full", "--require-at-least", 70, in_process=True)
    cli("compare", "full", "--require-at-least", 70.1, status=3, in_process=True)
    assert compare("short", require_at_least=100 * short.low).passed
    assert not compare("short", require_at_least=100 * short.score).passed
    assert not compare("weak", "full", require_at_least=50).passed
    assert compare("weak", "full", require_at_least=50, require_no_worse=0).passed
    with pytest.raises(UserError, match="from 2 to"):
        compare("full", require_at_least=50, require_no_worse=1)


@pytest.mark.slow
@pytest.mark.parametrize("settings", [{"limit": 100}, {"max_items": 100}])
def test_a_run_just_beyond_the_margin_seldom_passes(settings):
    """The new model loses 30 of 400 items and gains 10, which is 5 points."""
    benchmark, trials, passed = sums(400), 100, 0
    run("old", 280, benchmark)
    for seed in range(trials):
        knows = solver(lambda number: 30 <= number < 290)
        Script(knows).run(benchmark, out=f"new-{seed}", seed=seed, **settings)
        passed += compare("old", f"new-{seed}", require_no_worse=4.99).passed
    print(f"{settings}: {passed} of {trials} passed")
    assert passed <= np.ceil(0.05 * trials)


def test_a_file_that_lacks_its_wrong_answers_is_not_better():
    def scored(out, numbers, right):
        rows = ({"id": n, "output": str(n + 1000 if n < right else 0)} for n in numbers)
        Path(f"{out}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
        score(sums(200), f"{out}.jsonl", out=out, first_id=0)

    scored("base", range(200), 140), scored("dropped", range(130), 120)
    found = compare("base", "dropped", require_no_worse=1)
    [pair], [requirement] = found.pairs, found.requirements
    assert (pair.method, pair.difference) == ("paired", pytest.approx(-10 / 130))
    assert not requirement.met and requirement.low == pytest.approx(0.6 - 0.7)
    assert any("may be no random sample" in note for note in found.notes)
    assert compare("dropped", require_at_least=60).passed and not compare("dropped", require_at_least=61).passed
    with pytest.raises(UserError, match="for 90% give 90"):
        compare("base", require_at_least=0.9)
