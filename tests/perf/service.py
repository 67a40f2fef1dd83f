"""Times the service: how throughput grows with workers, and what it adds to a model in the same process.

    python tests/perf/service.py [balance] [overhead]

Balance uses a back end of fixed capacity: 8 requests at a time, 0.1 s each.
"""

import contextlib
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

import measure
import ultracat
from serving import Served
from support import sums

SMOL = "hf:HuggingFaceTB/SmolLM2-135M-Instruct"
OVERHEAD = {"arc_easy": {"limit": 300}, "gsm8k:few-shot": {"limit": 64, "max_tokens": 32}}


def rate(service, benchmarks, **settings):
    before = service.metric("replies_total")
    run = ultracat.run(*benchmarks, **{**service.settings, "cache": False, **settings})
    assert run.complete
    shares = [int(now - then) for now, then in zip(service.metric("replies_total"), before, strict=True)]
    return run.requests / run.seconds, shares


def balance():
    fixed, suite = [sums(1600)], [sums(1000, f"sums{number}") for number in range(4)]
    rates = {}
    for workers in (1, 4):
        with Served("--workers", workers, seconds=0.1) as service:
            api = {"model": f"openai:{service.name}", "base_url": f"{service.url}/v1", "concurrency": 64}
            rows = {
                "fixed run": rate(service, fixed),
                "adaptive suite": rate(service, suite, suite=True, max_items=1024),
                "OpenAI client, 64 connections": rate(service, fixed, **api),
            }
        for name, (each_second, shares) in rows.items():
            gain = each_second / rates.setdefault(name, each_second)
            print(f"{name}, {workers} workers: {each_second:.0f} a second, {gain:.2f}x, shares {shares}")


def overhead():
    """Loading is left out on both sides: the time in this process is less that of a run of one item."""
    with Served(model=SMOL) as service:
        for name, settings in OVERHEAD.items():

            def timed(model, name=name, settings=settings, **more):
                given = {**settings, **more, "model": model, "cache": False, "progress": False}
                return measure.seconds(lambda: ultracat.run(name, **given))

            models = SMOL, f"ultracat:{service.url}"
            times = [[timed(model) - timed(model, limit=1) for model in models] for _ in range(6)]
            # The first round also imports torch.
            added = sorted(served / here - 1 for here, served in times[1:])
            spread = f"{added[2]:+.0%} (rounds from {added[0]:+.0%} to {added[-1]:+.0%})"
            print(f"{name}: {times[-1][0]:.1f} s in this process; the service adds {spread}")


if __name__ == "__main__":
    sys.stdout.reconfigure(line_buffering=True)
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        for part in sys.argv[1:] or ("balance", "overhead"):
            {"balance": balance, "overhead": overhead}[part]()
