"""Every figure of docs/speed.md, in one run. It prints Markdown tables.

    python -m venv PEER && PEER/bin/pip install "lm-eval[hf,api]" inspect-ai openai
    python tests/perf/speed.py PEER/bin/python [PART...]

A part is a script beside this one. Each also runs alone, and `--help` gives its options.
"""

import subprocess
import sys
from pathlib import Path

# Whether it takes the peers' Python.
PARTS = {"whole_runs": True, "local_models": True} | dict.fromkeys(
    ["features", "million", "commands", "service"], False
)

if __name__ == "__main__":
    if len(sys.argv) < 2 or not set(sys.argv[2:]) <= PARTS.keys() or sys.argv[1].startswith("-"):
        raise SystemExit(f"{__doc__}\nThe parts are {', '.join(PARTS)}.")
    for part in sys.argv[2:] or PARTS:
        print(f"\n## {part}", flush=True)
        # A process each, as a child's peak memory starts from its parent's.
        subprocess.run(
            [sys.executable, Path(__file__).with_name(f"{part}.py"), *sys.argv[1:2] * PARTS[part]], check=True
        )
