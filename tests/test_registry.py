"""Discovery through real entry points."""

from pathlib import Path

import pytest

from support import cli, cli_json, solver, sums

METRIC = """
import ultracat

class Lenient(ultracat.Metric):
    "Gives a fixed credit."
    credit: float = 0.25
    def score(self, answer, item):
        return self.credit

@ultracat.hookimpl
def ultracat_metrics(register):
    register({name!r}, Lenient)
"""


@pytest.fixture
def install(tmp_path, monkeypatch):
    site = tmp_path / "site"
    monkeypatch.setenv("PYTHONPATH", str(site))

    def write(name, source):
        info = Path(site, f"{name}-1.2.dist-info")
        info.mkdir(parents=True)
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.2\n")
        (info / "entry_points.txt").write_text(f"[ultracat]\nplugin = {name}\n")
        (site / f"{name}.py").write_text(source)

    return write


def test_a_third_party_metric_lists_shows_and_runs_beside_broken_plugins(install, server):
    install("kind", METRIC.format(name="lenient"))
    install("broken", "import not_there")
    install("angry", "import ultracat\n@ultracat.hookimpl\ndef ultracat_metrics(register): 1 / 0")
    install("future", "import ultracat\n@ultracat.hookimpl\ndef ultracat_metrics(register, more): pass")
    warnings = cli("list", "metrics").stderr
    assert all(f"'{name}'" in warnings for name in ("broken", "angry", "future"))
    listed = {row["name"]: row["plugin"] for row in cli_json("list", "metrics")["components"]}
    assert (listed["lenient"], listed["acc"]) == ("kind", "ultracat")
    assert "credit" in cli("show", "lenient").stdout

    server.answer = solver()
    run = cli_json("run", sums(5), *server.flags, "--set", "metrics=[{name: lenient, credit: 0.5}]", "--out", "out")
    assert run["results"][0]["score"] == 0.5
    assert '"kind": "1.2"' in Path("out/run.json").read_text()


def test_a_clash_names_both_owners_and_spares_other_names(install, server):
    install("rival", METRIC.format(name="acc"))
    message = cli("show", "acc", status=2).stderr
    assert "'rival'" in message and "'ultracat'" in message
    cli("run", sums(2), *server.flags)
