"""Times histories, streams, episodes, both bridges and the report, small and large, through each interface.

    python tests/perf/features.py [SECTION...] [--keep FOLDER]

A cell is one whole process, start-up included. Under HTTP the model is behind `ultracat serve`, and the memory is the
client's. The ratio is the peer's time over that of our command line. The status is 1 if any scores differ.
"""

import argparse
import contextlib
import functools
import itertools
import json
import math
import os
import re
import shutil
import sys
import tempfile
import zlib
from pathlib import Path
from typing import NamedTuple

from measure import DATA, ULTRACAT, command, inspect_score, instant_server, lm_eval_scores, seconds, table

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent))

LOCAL_MODEL = "HuggingFaceTB/SmolLM2-135M"
CONCURRENCY, CHECKPOINTS = 64, 20
FLAGS = {"model", "base_url", "concurrency", "limit", "max_items", "history", "repeats", "out"}
OURS = ("Command line", "Python")
TOOL = '''
async def add(first: int, second: int) -> int:
    """Adds two numbers."""
    return first + second
'''
INSPECT_TASKS = f"""
from inspect_ai import Task, task
from inspect_ai.dataset import json_dataset
from inspect_ai.scorer import match
from inspect_ai.solver import generate, use_tools
from inspect_ai.tool import ToolDef
{TOOL}
@task
def plain(file):
    return Task(json_dataset(file), scorer=match(numeric=True))

@task
def agent(file):
    tool = ToolDef(add, parameters={{"first": "A number.", "second": "Another."}})
    return Task(json_dataset(file), solver=[use_tools(tool), generate()], scorer=match(numeric=True))
"""


class Timing(NamedTuple):
    seconds: float
    mebibytes: float
    score: float


class Table:
    differences = 0

    def __init__(self, subject, interfaces, peer=None, compared="Scores"):
        self._peer = peer
        self._add = table(subject, *interfaces, *([peer, "Ratio"] if peer else []), compared)

    def row(self, title, *timings):
        cells = [f"{one.seconds:.1f} s, {one.mebibytes:.0f} MiB" for one in timings]
        if self._peer:
            cells.append(f"{timings[-1].seconds / timings[0].seconds:.1f}")
        equal = all(math.isclose(one.score, timings[0].score, rel_tol=1e-12) for one in timings)
        Table.differences += not equal
        self._add(title, *cells, "equal" if equal else f"DIFFER: {[one.score for one in timings]}")


def flags_of(settings):
    for name, given in settings.items():
        for value in given if isinstance(given, list) else [given]:
            yield from (f"--{name.replace('_', '-')}", value) if name in FLAGS else ("--set", f"{name}={value}")


def python(code):
    return [sys.executable, "-c", f"import ultracat; {code}"]


def timed_run(arguments):
    shutil.rmtree("out", ignore_errors=True)
    cost = command(arguments)
    result = json.loads(Path("out/results.json").read_text())["results"][0]
    assert not result["errors"], result
    return Timing(*cost, result["score"])


def run_command(benchmark, **settings):
    return timed_run([ULTRACAT, "run", benchmark, "--no-cache", *flags_of(settings | {"out": "out"})])


def run_both(benchmark, **settings):
    """Runs it from the command line and from Python."""
    call = f"ultracat.run({benchmark!r}, out='out', cache=False, **{settings})"
    return run_command(benchmark, **settings), timed_run(python(call))


def simulate_both(source, **settings):
    with Path("printed").open("w") as printed:
        cost = command([ULTRACAT, "simulate", source, "--json", *flags_of(settings)], printed)
    first = Timing(*cost, json.loads(Path("printed").read_text())["models"][0]["estimate"])
    with Path("printed").open("w") as printed:
        cost = command(python(f"print(ultracat.simulate({source!r}, **{settings}).models[0].estimate)"), printed)
    return first, Timing(*cost, float(Path("printed").read_text()))


def remote(url, model="x"):
    return {"model": f"openai:{model}", "base_url": url, "concurrency": CONCURRENCY}


@contextlib.contextmanager
def served(url, model="x"):
    """Gives the settings that reach the instant server through `ultracat serve`, by its OpenAI routes."""
    from serving import Served

    with Served("--base-url", url, model=f"openai:{model}") as service:
        yield remote(f"{service.url}/v1", model)


def questions(count):
    """Writes a file that both we and Inspect read. The instant server gets three in four right."""
    rows = ({"input": f"What is {number} + 1?", "target": "18" if number % 4 else "19"} for number in range(count))
    Path(f"sums{count}.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    return f"sums{count}.jsonl"


@functools.cache
def checkpoints():
    """Makes them in another process, since a child's peak memory starts from its parent's."""
    code = f"import stored_inputs; stored_inputs.write_checkpoints({CHECKPOINTS + 1})"
    if not Path(f"run-{CHECKPOINTS + 1}.csv").exists():
        command(python(code), env=os.environ | {"PYTHONPATH": str(HERE)})
    return [f"run-{number + 1}" for number in range(CHECKPOINTS + 1)]


def history(url):
    *earlier, latest = checkpoints()
    rows = Table("History, 100 items of MMLU", OURS)
    rows.row("`run` with the bank alone", *run_both("mmlu", **remote(url), max_items=100))
    for kind, suffix in (("run folder", ""), ("table", ".csv")):
        for title, names in ((f"1 {kind}", earlier[-1:]), (f"{len(earlier)} {kind}s", earlier)):
            settings = {"history": [name + suffix for name in names], "max_items": 100}
            rows.row(f"`run`, {title}", *run_both("mmlu", **remote(url), **settings))
            rows.row(f"`simulate`, {title}", *simulate_both(latest + suffix, **settings, repeats=1))


def streams(url):
    rows = Table("Streamed replies", (*OURS, "HTTP"))
    for model, length, counts in (("x", "10", (20, 5000)), ("long", "20,000", (4, 100))):
        with served(url, model) as service:
            for count in counts:
                file, limit = questions(count), {"max_tokens": 32_000}
                timings = *run_both(file, **remote(url, model), **limit), run_command(file, **service, **limit)
                rows.row(f"{count:,} of {length} tokens", *timings)


def in_inspect(url, task, file):
    Path("tasks.py").write_text(INSPECT_TASKS)
    arguments = [f"tasks.py@{task}", "-T", f"file={file}", "--model", "openai-api/local/x"]
    arguments += ["--max-connections", CONCURRENCY, "--display", "none", "--log-dir", "logs"]
    environment = os.environ | {"LOCAL_BASE_URL": url, "LOCAL_API_KEY": "none"}
    cost = command([sys.executable, "-m", "inspect_ai._cli.main", "eval", *arguments], env=environment)
    return Timing(*cost, inspect_score("logs"))


def episodes(url):
    Path("tools.py").write_text(TOOL)
    rows, tools = Table("Episodes of 5 calls", (*OURS, "HTTP"), "Inspect"), {"environment": "functions:tools.py"}
    with served(url) as service:
        for count in (20, 200):
            file = questions(count)
            ours = *run_both(file, **remote(url), **tools), run_command(file, **service, **tools)
            rows.row(f"{count} items", *ours, in_inspect(url, "agent", file))


def inspect(url):
    rows = Table("Inspect bridge", OURS, "Inspect")
    for task, count, kind in (("plain", 20, "items"), ("plain", 500, "items"), ("agent", 40, "episodes of 5 calls")):
        file = questions(count)
        theirs = in_inspect(url, task, file)
        rows.row(f"{count} {kind}", *run_both(f"inspect:tasks.py@{task}", **remote(url), **{"args.file": file}), theirs)


def local_dataset(name, config):
    """Lays a copy out in the working folder, where `datasets` looks before it asks the Hub."""
    shutil.copytree(DATA / "hub" / name, name, dirs_exist_ok=True)
    files = [{"split": one.name.split(".")[0], "path": f"{config}/{one.name}"} for one in Path(name, config).iterdir()]
    Path(name, "README.md").write_text(f"---\nconfigs: {[{'config_name': config, 'data_files': files}]}\n---\n")


def in_lm_eval(task, metric, *model):
    """Asks the items of our latest run."""
    run = json.loads(Path("out/results.json").read_text())["results"][0]
    ids = sorted(int(json.loads(line)["id"]) for line in Path("out/items.jsonl").read_bytes().splitlines())
    chosen = ["--samples", json.dumps({task: ids})] if run["items"] < run["total"] else []
    arguments = ["--tasks", task, "--log_samples", "--output_path", task, *chosen, *model]
    return Timing(*command([sys.executable, "-m", "lm_eval", *arguments]), lm_eval_scores(task, task)[metric])


def lm_eval(url):
    local_dataset("openai/gsm8k", "main")
    local_dataset("EleutherAI/lambada_openai", "default")
    rows, chat = Table("lm-eval bridge", OURS, "lm-eval"), remote(url) | {"chat": True}
    address = f"model=x,base_url={url}/chat/completions,num_concurrent={CONCURRENCY}"
    api = "--model", "local-chat-completions", "--apply_chat_template", "--model_args", address
    shutil.rmtree("cache", ignore_errors=True)
    first = run_command("lm_eval:gsm8k", **chat, limit=20)
    for title, limit in (("20 items of GSM8K", 20), ("All of GSM8K", 1319)):
        ours = run_both("lm_eval:gsm8k", **chat, limit=limit)
        rows.row(f"{title}, instant server", *ours, in_lm_eval("gsm8k", "exact_match,strict-match", *api))
    hf = "--model", "hf", "--model_args", f"pretrained={LOCAL_MODEL},dtype=float32", "--device", "cpu"
    for limit in (40, 400):
        ours = run_both("lm_eval:lambada_openai", model=f"hf:{LOCAL_MODEL}", limit=limit, **{"model.device": "cpu"})
        theirs = in_lm_eval("lambada_openai", "acc,none", *hf, "--batch_size", 8)
        rows.row(f"{limit} items of LAMBADA, SmolLM2-135M", *ours, theirs)
    print(f"\nThe first run after installing takes {first.seconds:.1f} s for the 20 items of GSM8K.")


def report(url):
    rows = Table("Report of full MMLU runs", OURS, compared="Files")
    for (kind, out), count in itertools.product((("Markdown", "report.md"), ("HTML", "report.html")), (1, 10)):
        folders, timings = checkpoints()[:count], []
        for arguments in (
            [ULTRACAT, "report", *folders, "-o", out],
            python(f"ultracat.write_report(*{folders}, out={out!r})"),
        ):
            cost = command(arguments)
            # Matplotlib draws the ids of a chart's markers and clipping paths at random.
            content = re.sub(rb"\b[mp][0-9a-f]{10}\b", b"", Path(out).read_bytes())
            timings.append(Timing(*cost, zlib.crc32(content)))
        rows.row(f"{kind}, {count} run{'s' if count > 1 else ''}, {Path(out).stat().st_size / 1e3:,.0f} kB", *timings)


def browser(url):
    from browsing import chromium

    if not (out := Path("report.html").resolve()).exists():
        command([ULTRACAT, "report", *checkpoints()[:10], "-o", out])
    add = table("Report of 10 runs in Chromium", "Seconds")
    with chromium() as opened:
        page = opened.new_page()
        steps = {
            "Open": (lambda: page.goto(out.as_uri(), wait_until="commit"), "nav a[aria-current]"),
            "Samples": (lambda: page.click("nav a:text-is('Samples')"), "#rows summary"),
            "Search": (lambda: page.fill("#search", "mitochondria"), "#rows summary:has-text('mitochondria')"),
        }
        for name, (act, sign) in steps.items():
            waited = seconds(act) + seconds(lambda sign=sign: page.wait_for_selector(sign, timeout=120_000))
            add(name, f"{waited:.2f}")


SECTIONS = {one.__name__: one for one in (history, streams, episodes, inspect, lm_eval, report, browser)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(SECTIONS))
    parser.add_argument("--keep", metavar="FOLDER", help="work in this folder, and keep the inputs for the next time")
    given = parser.parse_args()
    if strays := [name for name in given.sections if name not in SECTIONS]:
        parser.error(f"there is no section {strays[0]}")
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(given.keep or scratch), instant_server() as url:
        os.environ |= {"ULTRACAT_CACHE": str(Path("cache").resolve()), "HF_DATASETS_OFFLINE": "1"}
        os.environ |= {"HF_DATASETS_CACHE": str(Path("datasets").resolve()), "HF_UPDATE_DOWNLOAD_COUNTS": "0"}
        for name in given.sections or SECTIONS:
            print(f"{name} took {seconds(functools.partial(SECTIONS[name], url)):.0f} s", file=sys.stderr)
    return bool(Table.differences)


if __name__ == "__main__":
    sys.exit(main())
