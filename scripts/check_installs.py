"""Installs the last commit from a wheel and from a git URL, with pip and with uv, and runs a benchmark with each."""

import itertools
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parent.parent.absolute()
UV = [sys.executable, "-m", "uv"]


def call(*command: str | Path, folder: Path) -> str:
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    return subprocess.run(command, cwd=folder, env=env, check=True, stdout=subprocess.PIPE, text=True).stdout


def check(installer: str, source: str, plugin: str, folder: Path) -> None:
    python = folder / "bin/python"
    if installer == "uv":
        call(*UV, "venv", "--quiet", "--python", sys.executable, folder, folder=folder.parent)
        install = [*UV, "pip", "install", "--quiet", "--python", str(python)]
    else:
        call(sys.executable, "-m", "venv", folder, folder=folder.parent)
        install = [str(python), "-m", "pip", "install", "--quiet", "--no-compile"]
    for package in (source, plugin):
        call(*install, package, folder=folder)
    if list(folder.glob("lib/*/site-packages/torch")):
        sys.exit("The base install brought torch.")
    for flags in ([], ["--adaptive"]):
        run = call(folder / "bin/ultracat", "run", "roman", "--model", "tally:expert", "--json", *flags, folder=folder)
        result = json.loads(run)["results"][0]
        if result["score"] < 0.99:
            sys.exit(f"A model that is always right got {result}")
        print(f"{installer}, {source}: {result['score']:.3f} from {result['items']} items", flush=True)


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        scratch, url = Path(name), f"git+{ROOT.as_uri()}"
        call("git", "clone", "--quiet", ROOT, "clone", folder=scratch)
        call(sys.executable, "-m", "build", "--outdir", "dist", "clone", folder=scratch)
        wheel = str(next(scratch.glob("dist/*.whl")))
        for number, (installer, source) in enumerate(itertools.product(("uv", "pip"), (wheel, url))):
            check(installer, source, f"{url}#subdirectory=plugins/example", scratch / f"env{number}")


if __name__ == "__main__":
    main()
