"""How quickly, and in how much memory, the command line refuses each input that is past a limit.

python tests/perf/limits.py [PART_OF_A_NAME ...]
python tests/perf/limits.py --rows 1000000 questions.csv

A YAML file: 1 MiB and 32 levels; 100,000 values and 16 MiB with its aliases expanded.
A template or a field's expression: 1 MiB; 250,000 steps and 268 million characters a block.
A line or row: 67 million characters and 2 million cells; 1.1 million blank lines on end.
A JSON line, list member or object: 100 levels, 3 million lists and objects, and 12 million values. A .json file that
is one object: 268 million characters.
gzip, Parquet, xlsx and banks: past 64 MiB, 200 times the file's size; past 1.1 million lines, one line a byte of gzip.
xlsx: 512 MiB unpacked; 20 million cells and 512 MiB of text a sheet.
A file of questions: 5 million rows. A response table: 250 million cells. A bank: 1 GiB unpacked.
A server's reply: 64 MiB and 3 million lists and objects; four in a row over that stop the run. Numbers and letters are
read from its first and last 20,000 characters. A Retry-After of over 10 minutes makes the item an error.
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
