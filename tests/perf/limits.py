"""How quickly, and in how much memory, the command line refuses each input that is past a limit.

python tests/perf/limits.py [PART_OF_A_NAME ...]
python tests/perf/limits.py --rows 1000000 questions.csv
"""

import contextlib
import multiprocessing
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))
from bombs import BOMBS, capped, questions, refusal
from fake_server import FakeServer


def made(name):
    return BOMBS[name][0]()


if __name__ == "__main__":
    # Files are made in another process, as a child's peak memory starts at its parent's.
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder), multiprocessing.Pool(1) as pool:
        if sys.argv[1:2] == ["--rows"]:
            status, said, seconds, memory = capped("show", questions(sys.argv[3], int(sys.argv[2])))
            print(f"status {status}, {seconds:.1f} s of CPU, {memory} MiB {said}")
        for name in (name for name in BOMBS if any(part in name for part in sys.argv[1:] or [""])):
            with FakeServer() as server:
                status, said, seconds, memory = refusal(pool.apply(made, [name]), server)
            fault = "" if status == 2 and BOMBS[name][1] in said else f"  NOT REFUSED: {status} {said[-200:]!r}"
            print(f"{name:30} {seconds:5.1f} s {memory:5} MiB{fault}", flush=True)
