"""Times `ultracat score humaneval`, isolated, beside the human-eval package, with equally many workers.

    python -m venv PEER && PEER/bin/pip install human-eval
    python tests/perf/against_human_eval.py PEER/bin/python

Both sides are whole commands, start-up included. The samples are WizardCoder's, each repeated with a comment
of its own, since UltraCAT would run equal samples once. The verdicts must agree one by one.
"""

import argparse
import json
import os
import tempfile
from pathlib import Path

from measure import DATA, ULTRACAT, best_of, command
from ultracat import read_jsonl

PEER = """
import sys
from human_eval.evaluation import evaluate_functional_correctness
evaluate_functional_correctness(sys.argv[1], [1], int(sys.argv[2]), problem_file=sys.argv[3])
"""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", help="The Python that has human-eval.")
    parser.add_argument("--workers", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--samples", type=int, nargs="+", default=[1, 10], help="For each problem.")
    parser.add_argument("--sandboxes", nargs="+", default=["bubblewrap", "landlock"])
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    rows = list(read_jsonl(DATA / "outputs/humaneval_wizardcoder/samples.jsonl.gz"))
    problems = DATA / "hub/openai/openai_humaneval/openai_humaneval/test.jsonl.gz"
    print("| Samples | Sandbox | UltraCAT | human-eval | Ratio |\n|-|-|-|-|-|")
    for count in arguments.samples:
        with tempfile.TemporaryDirectory() as scratch:
            path = Path(scratch, "samples.jsonl")
            samples = [
                {"task_id": row["task_id"], "completion": f"{row['completion']}\n# {n}\n"}
                for row in rows
                for n in range(count)
            ]
            path.write_text("".join(json.dumps(sample) + "\n" for sample in samples))
            peer, _ = best_of(arguments.repeats, [arguments.peer, "-c", PEER, path, arguments.workers, problems])
            expected = sorted((row["task_id"], row["passed"]) for row in read_jsonl(Path(f"{path}_results.jsonl")))
            for name in arguments.sandboxes:
                env = {**os.environ, "ULTRACAT_SANDBOX": json.dumps({"name": name, "workers": arguments.workers})}
                score = [ULTRACAT, "score", "humaneval", path]
                command([*score, "--out", Path(scratch, name)], env=env)
                records = read_jsonl(Path(scratch, name, "items.jsonl"))
                verdicts = [(one["id"], each["score"]) for one in records for each in one.get("samples") or [one]]
                if sorted(verdicts) != expected:
                    raise SystemExit(f"the verdicts differ: {set(verdicts) ^ set(expected)}")
                ours, _ = best_of(arguments.repeats, score, env=env)
                print(f"| {len(samples):,} | {name} | {ours:.2f} s | {peer:.2f} s | {peer / ours:.1f}x |")


if __name__ == "__main__":
    main()
