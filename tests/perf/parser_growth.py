"""Looks for texts that crash a reader, or whose time grows faster than their length.

python tests/perf/parser_growth.py [SECONDS_FOR_EACH] [SEED] [READER ...]
"""

import random
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))
from parsing import PIECES, readers

LENGTH = 3000


def seconds(read, text):
    start = time.process_time()
    read(text)
    return time.process_time() - start


def search(read, draw, budget):
    """Yields the faults. A text is a short run of pieces, repeated between two others."""
    units = draw.sample(PIECES, len(PIECES))
    deadline = time.process_time() + budget
    while units or time.process_time() < deadline:
        before, unit, after = ("".join(draw.choices(PIECES, k=draw.randint(least, 3))) for least in (0, 1, 0))
        unit = units.pop() if units else unit
        short, long = (before + unit * (length // len(unit)) + after for length in (LENGTH, 4 * LENGTH))
        try:
            for _ in range(10):
                read(text := "".join(draw.choices(PIECES, k=draw.randint(1, 12))))
            first = seconds(read, text := short)
            if first > 0.004 and (second := seconds(read, text := long)) > min(9 * first, 1):
                yield f"{first:.3f} s, and {second:.3f} s at four times the length: {before!r} {unit!r} {after!r}"
        except Exception as error:
            yield f"{error!r:.100} for {text[:60]!r} ({len(text)} characters)"


if __name__ == "__main__":
    budget, seed = (float(one) for one in (*sys.argv[1:3], 0, 0)[:2])
    for name, read in readers().items():
        if name in sys.argv[3:] or not sys.argv[3:]:
            for _, fault in zip(range(4), search(read, random.Random(f"{seed}{name}"), budget), strict=False):
                print(f"{name}: {fault}", flush=True)
