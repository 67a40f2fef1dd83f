"""tests/perf/limits.py takes all of these inputs through the command line, and times them."""

import gzip
import sys
from pathlib import Path
from unittest import mock

import pytest

import ultracat
from bombs import BOMBS, refusal
from ultracat import UserError
from ultracat.benchmarks.tabular import benchmark, questions
from ultracat.components.template import SANDBOX

# Without their limits, these would take all memory.
CAPPED = ["gzip of blank lines", "Parquet dictionary", "xlsx far cell", "template: doubling"]
SLOW = ["options", "open quote", "JSON member of lists", "YAML values", "YAML aliases of a text", "xlsx of repeats"]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
@pytest.mark.parametrize("name", CAPPED)
@pytest.mark.slow
def test_the_command_line_refuses_under_a_cap_on_memory(name, server):
    make, cause = BOMBS[name]
    status, said, _, _ = refusal(make(), server)
    assert (status, cause in said, server.bodies) == (2, True, []), said


@pytest.mark.parametrize("name", [name for name in BOMBS if name not in CAPPED + SLOW])
@pytest.mark.slow
def test_past_a_limit(name):
    make, cause = BOMBS[name]
    with pytest.raises(UserError, match=cause):
        ultracat.run(make(), model=lambda prompt: "1", progress=False)


def test_a_faulty_file_is_read_once():
    Path("a.csv").write_text('question,answer\nq,1\n"open,2\n')
    with (
        mock.patch.object(benchmark, "ColumnFinder", wraps=benchmark.ColumnFinder) as reading,
        pytest.raises(UserError, match="quotes do not pair up"),
    ):
        ultracat.run("a.csv", model=lambda prompt: "1", progress=False)
    assert reading.call_count == 1


def test_too_many_questions(monkeypatch):
    monkeypatch.setattr(questions, "MAX_QUESTIONS", 2)
    Path("a.csv").write_text("question,answer\n" + "q,1\n" * 3)
    with pytest.raises(UserError, match="limit of 2 questions"):
        ultracat.run("a.csv", model=lambda prompt: "1", progress=False)


def test_a_gzip_file_is_checked_again_when_it_changes():
    Path("a.gz").write_bytes(gzip.compress(b"a\n" * 1_000_000))
    assert next(ultracat.read_lines(Path("a.gz"))) == "a\n"
    Path("a.gz").write_bytes(gzip.compress(b"a\n" * 2_000_000))
    with pytest.raises(UserError, match="lines"):
        next(ultracat.read_lines(Path("a.gz")))


@pytest.mark.parametrize(
    ("source", "value"),
    [
        ("(text ~ '!') | replace('a', 'bb') | trim | length", 12_000_001),
        ("text.replace(' ', '').split('a', 1) | map('length') | join(',')", "0,3999999"),
        ("'{:>3}{}'.format(2**3, '%02d%%' % 5) * 2", "  805%  805%"),
        ("', '.join(['a', 'b'] | map('upper')) ~ {'a': (1, 2)}['a'][1]", "A, B2"),
    ],
)
def test_long_texts_and_usual_expressions_are_within_the_limits_each_time(source, value):
    expression = SANDBOX.compile_expression(source)
    assert [expression({"text": "a " * 4_000_000}) for _ in range(4)] == [value] * 4
