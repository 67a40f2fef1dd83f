"""Time and memory of the commands that read stored things, at a usual size and at ten times that.

python tests/perf/commands.py [--usual-only]
"""

import os
import sys
import tempfile
from pathlib import Path

from measure import ULTRACAT, command

HERE = Path(__file__).resolve().parent
MMLU = "14,042 items"
TABLE = "400 models by 1,300 items"
DUEL = "from stored_inputs import *; ultracat.duel('exam.yaml', guesser(1), guesser(2), cache=False, progress=False)"
# The name, the usual size, and arguments for `ultracat` or a Python program. Of two sizes, the last one grows.
CASES = [
    ("score", MMLU, "score exam.yaml outputs.jsonl"),
    ("score RUN_DIR", MMLU, "score run-1"),
    ("compare", f"3 runs of {MMLU}", "compare run-1 run-2 run-3"),
    ("report", f"3 runs of {MMLU}", "report run-1 run-2 run-3"),
    ("audit", MMLU, "audit exam.yaml"),
    ("calibrate", TABLE, "calibrate items.csv -o items.bank"),
    ("calibrate --no-held-out", "1,300 items by 400 models", "calibrate takers.csv -o takers.bank --no-held-out"),
    ("simulate", "40 models by 1,300 items", "simulate new-items.csv --bank items.bank --max-items 100"),
    ("diagnose", MMLU, "diagnose run-1"),
    ("import", MMLU, "import log"),
    ("agreement", "24,789 verdicts", "agreement verdicts.csv"),
    ("review --export", MMLU, "review run-1 --export labels.csv"),
    ("duel", f"equal models, {MMLU}", DUEL),
    ("show", MMLU, "show exam.jsonl"),
    ("to_pandas", f"3 runs of {MMLU}", "import ultracat; ultracat.to_pandas('run-1', 'run-2', 'run-3')"),
]


def arguments_of(line):
    return [sys.executable, "-c", line] if ";" in line else [ULTRACAT, *line.split()]


def measure(scratch: Path, sizes):
    environment = os.environ | {"PYTHONPATH": str(HERE), "ULTRACAT_CACHE": str(scratch.resolve() / "cache")}
    folders = {times: scratch / f"stored-{times}" for times in sizes}
    for times, folder in folders.items():
        # In a process of its own, since a child's peak memory starts from its parent's.
        command([sys.executable, HERE / "stored_inputs.py", folder, times], env=environment)
    print("| Command | Usual size | Seconds | MiB | Seconds at 10x | MiB at 10x | Ratio of seconds |")
    print("|-|-|-|-|-|-|-|")
    for name, size, line in CASES:
        costs = [command(arguments_of(line), cwd=folder, env=environment) for folder in folders.values()]
        cells = " | ".join(f"{seconds:.1f} | {memory:.0f}" for seconds, memory in costs)
        rest = f"{costs[1][0] / costs[0][0]:.1f}" if len(costs) > 1 else "| |"
        print(f"| `{name}` | {size} | {cells} | {rest} |", flush=True)
    seconds, memory = command([ULTRACAT, "new-plugin", "my-exam"], cwd=folders[1], env=environment)
    print(f"| `new-plugin` | | {seconds:.1f} | {memory:.0f} | | | |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        measure(Path(folder), (1,) if "--usual-only" in sys.argv else (1, 10))
