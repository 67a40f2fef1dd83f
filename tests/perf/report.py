"""Builds a report of ten full MMLU runs, and times it and its opening in Chromium.

python tests/perf/report.py [--words N]

The prompts are MMLU's own, with five shots. The replies are scripted: N words of reasoning, and a letter.
"""

import argparse
import contextlib
import sys
import tempfile
from pathlib import Path

import ultracat
from measure import ULTRACAT, command, seconds
from stored_inputs import write_copies

sys.path.insert(0, str(Path(__file__).parent.parent))
from browsing import chromium

RUNS = 10


def time_page(out):
    with chromium() as browser:
        page = browser.new_page()
        steps = {
            "Open": (lambda: page.goto(out.as_uri(), wait_until="commit"), "nav a[aria-current]"),
            "Samples": (lambda: page.click("nav a:text-is('Samples')"), "#rows summary"),
            "Search": (lambda: page.fill("#search", "mitochondria"), "#rows summary:has-text('mitochondria')"),
        }
        for name, (act, sign) in steps.items():
            waited = seconds(act) + seconds(lambda sign=sign: page.wait_for_selector(sign, timeout=120_000))
            print(f"{name}: {waited:.2f} s")


def main(words):
    ultracat.run("mmlu", model=lambda messages: "Answer: A", shots=5, out="run-0", cache=False, progress=False)
    write_copies(list(ultracat.read_jsonl(Path("run-0/items.jsonl"))), RUNS, words)
    folders, out = [Path(f"run-{number + 1}") for number in range(RUNS)], Path("report.html").resolve()
    wall, memory = command([ULTRACAT, "report", *folders, "-o", out])
    size = sum((folder / "items.jsonl").stat().st_size for folder in folders)
    print(f"Build: {wall:.1f} s, {memory:.0f} MiB; {size / 1e6:.0f} MB in, {out.stat().st_size / 1e6:.1f} MB out")
    time_page(out)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--words", type=int, default=0)
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        main(parser.parse_args().words)
