"""A file of 10,000 and of 1,000,000 questions against an instant server, with default settings, and resuming each."""

import argparse
import json
import tempfile
from pathlib import Path

from measure import ULTRACAT, best_of, command, instant_server, table


def write_questions(path, count):
    with path.open("w") as file:
        for number in range(count):
            question = (
                f"A shop sold {number} apples on Monday and {number % 97} on Tuesday. How many did it sell in all?"
            )
            print(
                json.dumps({"id": f"shop-{number}", "question": question, "answer": 18 if number % 4 else 19}),
                file=file,
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", type=int, default=[10_000, 1_000_000])
    add = table("Items", "Seconds", "Microseconds an item, less start-up", "Peak MiB", "Resuming: seconds", "Peak MiB")
    with tempfile.TemporaryDirectory() as scratch, instant_server() as url:

        def run(size):
            write_questions(Path(scratch, f"{size}.jsonl"), size)
            return [ULTRACAT, "run", f"{size}.jsonl", "--model", "openai:x", "--base-url", url]

        start_up, _ = best_of(3, run(4), cwd=scratch)
        for size in parser.parse_args().sizes:
            arguments = run(size)
            seconds, memory = min(
                command([*arguments, "--out", f"{size}-{n}"], cwd=scratch) for n in range(3 if size < 10**5 else 1)
            )
            again, memory_again = command([*arguments, "--out", f"{size}-0"], cwd=scratch)
            outcome = json.loads(Path(scratch, f"{size}-0/results.json").read_text())
            assert (outcome["resumed"], outcome["results"][0]["score"]) == (size, 0.75)
            each = 1e6 * (seconds - start_up) / size
            add(f"{size:,}", f"{seconds:.1f}", f"{each:.0f}", f"{memory:.0f}", f"{again:.1f}", f"{memory_again:.0f}")


if __name__ == "__main__":
    main()
