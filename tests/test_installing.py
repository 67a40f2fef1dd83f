"""The built wheel, installed by pip into a clean environment outside the checkout."""

import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from pages import blocks_of
from support import ROOT, solver, sums

pytestmark = pytest.mark.slow

SOURCES = ("ultracat", "plugins", "prompts", "datasets_cfg", "pyproject.toml", "README.md", "LICENSE")
LITTER = shutil.ignore_patterns("__pycache__", "*.egg-info", "build")


@pytest.fixture(scope="module")
def shell(tmp_path_factory):
    """Runs a script in that environment, and gives what it printed."""
    folder = tmp_path_factory.mktemp("clean")
    # A build in the checkout would leave files there, and pick up those of earlier builds.
    shutil.copytree(ROOT, folder / "clone", ignore=lambda at, names: _left_out(Path(at), names))
    subprocess.run([sys.executable, "-m", "venv", folder / "env"], check=True)

    def run(script, **variables):
        env = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "VIRTUAL_ENV")}
        env |= {"PATH": f"{folder}/env/bin{os.pathsep}{os.defpath}", **variables}
        done = subprocess.run(["bash", "-euxc", script], capture_output=True, text=True, env=env, timeout=900)
        assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
        return done.stdout

    run(f"cd {folder}; pip wheel --no-deps ./clone; rm -r clone; pip install --no-compile ultracat-*.whl")
    return run


def _left_out(folder, names):
    return set(names) - set(SOURCES) if folder == ROOT else LITTER(folder, names)


def test_the_base_install_runs_without_torch(shell, server):
    installed = {package["name"].lower() for package in json.loads(shell("pip list --format json"))}
    assert "ultracat" in installed and not installed & {"torch", "transformers", "vllm", "flask", "ray"}
    server.answer, model = solver(), shlex.join(server.flags)
    assert json.loads(shell(f"ultracat run {sums(20)} {model} --out a --json"))["results"][0]["score"] == 0.7
    server.answer = lambda prompt: "Answer: A"
    assert json.loads(shell(f"ultracat run demo {model} --max-items 20 --json"))["results"][0]["items"] == 20
    assert "gsm8k.bank" in shell("ultracat list --check; ultracat show gsm8k; ultracat report a -o report.html")
    assert "sums" in Path("report.html").read_text()


def test_the_guide_to_publishing_a_plugin(shell, server):
    """Its first part installs plugins/example, runs it fixed and adaptively, and uninstalls it."""
    shutil.copytree(ROOT / "plugins/example", "plugins/example", ignore=LITTER)
    script = ""
    for block in blocks_of(ROOT / "docs/how-to/publish-a-plugin.md"):
        assert block.path or block.language == "sh", block
        if block.path:
            script += f"mkdir -p {block.path.parent}; printf %s {shlex.quote(block.text)} > {block.path}\n"
        else:
            script += block.text
    # The example's own tests need it installed.
    script = script.replace("pip uninstall", "pip install pytest; pytest plugins/example; pip uninstall", 1)
    server.answer = lambda prompt: "Paris." if "France" in prompt else "cold"
    printed = shell(script, OPENAI_BASE_URL=server.url)
    assert printed.count(" 3 passed") == 2 and " 5 passed" in printed

    results = {}
    for file in Path().glob("**/runs/*/results.json"):
        [result] = json.loads(file.read_text())["results"]
        results.setdefault((result["benchmark"], result["items"]), []).append(result)
    assert [one["score"] for one in results["capitals", 4]] == [0.25, 0.25]
    assert [one["score"] for one in results["opposites", 12]] == pytest.approx([1 / 12] * 2)
    [full], [adaptive] = results["roman", 300], results["roman", 40]
    # The learner is right on just the numerals with no digit 4 or 9.
    assert full["score"] == pytest.approx(146 / 300)
    # A random sample of 40 has an interval about 0.28 wide.
    assert adaptive["low"] < full["score"] < adaptive["high"] < adaptive["low"] + 0.25
    listed = {row["name"]: row["plugin"] for row in json.loads(shell("ultracat list --json"))["components"]}
    assert "roman" not in listed and listed["capitals"] == "ultracat-capitals"
    assert list(Path("opposites/dist").glob("opposites-*.whl"))
