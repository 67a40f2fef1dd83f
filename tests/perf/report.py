"""Builds a report of ten full MMLU runs, and times it and its opening in Chromium.

python tests/perf/report.py [--words N]

The prompts are MMLU's own, with five shots. The replies are scripted: N words of reasoning, and a letter.
"""

import argparse
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import orjson
from playwright.sync_api import sync_playwright

sys.path.insert(0, str(Path(__file__).parent.parent))
from support import COMMAND, Script

RUNS = 10
OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND",
]


def make_runs(root: Path, words: int) -> list[Path]:
    """One run goes through the engine. The others are copies of it with other replies."""
    base = root / "base"
    script = Script(lambda _: "Answer: A", likelihood=False, chat=True)
    script.run("mmlu", shots=5, out=base, cache=False)
    rows = [orjson.loads(line) for line in (base / "items.jsonl").read_bytes().splitlines()]
    folders = []
    for number in range(1, RUNS + 1):
        draw, folder = random.Random(number), root / f"run-{number}"
        shutil.copytree(base, folder, ignore=shutil.ignore_patterns("items.jsonl"))
        for row in rows:
            key = row["target"][0]
            answer = key if draw.random() < 0.3 + 0.05 * number else draw.choice("ABCD".replace(key, ""))
            reasoning = " ".join(draw.choices(row["prompt"][-1]["content"].split(), k=words))
            score = float(answer == key)
            row.update(output=f"{reasoning}\nAnswer: {answer}", answer=answer, score=score)
            row["scores"] = dict.fromkeys(row["scores"], score)
        (folder / "items.jsonl").write_bytes(b"\n".join(map(orjson.dumps, rows)))
        run = orjson.loads((folder / "results.json").read_bytes())
        run["model"] = f"scripted:model-step{1000 * number}"
        run["results"][0] |= dict.fromkeys(("score", "low", "high"), sum(row["score"] for row in rows) / len(rows))
        (folder / "results.json").write_bytes(orjson.dumps(run))
        folders.append(folder)
    return folders


def time_report(folders: list[Path], out: Path) -> None:
    started = time.monotonic()
    _, status, usage = os.wait4(subprocess.Popen([*COMMAND, "report", *folders, "-o", out]).pid, 0)
    assert status == 0
    size = sum((folder / "items.jsonl").stat().st_size for folder in folders)
    print(f"Build: {time.monotonic() - started:.1f} s, {usage.ru_utime + usage.ru_stime:.1f} CPU s")
    print(f"{usage.ru_maxrss / 1024:.0f} MiB of memory; {size / 1e6:.0f} MB in, {out.stat().st_size / 1e6:.1f} MB out")


def time_page(out: Path) -> None:
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE).new_page()
        steps = {
            "Open": (lambda: page.goto(out.as_uri(), wait_until="commit"), "nav a[aria-current]"),
            "Samples": (lambda: page.click("nav a:text-is('Samples')"), "#rows summary"),
            "Search": (lambda: page.fill("#search", "mitochondria"), "#rows summary:has-text('mitochondria')"),
        }
        for name, (act, sign) in steps.items():
            started = time.monotonic()
            act()
            page.wait_for_selector(sign, timeout=120_000)
            print(f"{name}: {time.monotonic() - started:.2f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--words", type=int, default=0)
    with tempfile.TemporaryDirectory() as scratch:
        report = Path(scratch, "report.html")
        time_report(make_runs(Path(scratch), parser.parse_args().words), report)
        time_page(report)
