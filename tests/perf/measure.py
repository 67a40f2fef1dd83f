"""What the timing scripts share."""

import contextlib
import json
import os
import subprocess
import sys
import time
from pathlib import Path

ULTRACAT = str(Path(sys.executable).with_name("ultracat"))
DATA = Path(os.environ.get("ULTRACAT_SHARED", Path(__file__).parents[3] / "shared")) / "data"
os.environ.setdefault("ULTRACAT_DATA", str(DATA / "hub"))


def command(arguments, stdout=subprocess.DEVNULL, **options):
    """Wall seconds and peak MiB of a command that must succeed."""
    started = time.perf_counter()
    process = subprocess.Popen(list(map(str, arguments)), stdout=stdout, stderr=subprocess.PIPE, **options)
    errors = process.stderr.read()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{arguments[0]} failed:\n{errors.decode()[-3000:]}")
    return time.perf_counter() - started, usage.ru_maxrss / 1024


def best_of(repeats, arguments, **options):
    return min(command(arguments, **options) for _ in range(repeats))


def seconds(function, repeats=1):
    """The best wall time of a call."""
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        function()
        times.append(time.perf_counter() - started)
    return min(times)


def table(*headings):
    """Prints the head of a Markdown table, and gives the function that adds a row."""

    def add(*cells):
        print("|", " | ".join(map(str, cells)), "|", flush=True)

    print()
    add(*headings)
    print("|-" * len(headings) + "|")
    return add


def lm_eval_scores(folder, task):
    """Reads the latest results that lm-eval has written under the folder."""
    return json.loads(max(Path(folder).glob("**/results_*.json")).read_text())["results"][task]


def inspect_score(folder, python=sys.executable):
    """Reads the accuracy from the latest log that Inspect has written to the folder."""
    dump = [python, "-m", "inspect_ai._cli.main", "log", "dump", "--header-only"]
    header = json.loads(subprocess.check_output([*dump, max(Path(folder).glob("*.eval"))]))
    return header["results"]["scores"][0]["metrics"]["accuracy"]["value"]


@contextlib.contextmanager
def instant_server():
    """Its base URL."""
    with subprocess.Popen(
        [sys.executable, Path(__file__).with_name("instant_server.py")], stdout=subprocess.PIPE
    ) as server:
        try:
            yield f"http://127.0.0.1:{int(server.stdout.readline())}/v1"
        finally:
            server.terminate()
