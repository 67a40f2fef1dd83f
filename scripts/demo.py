"""Evaluates a small real model on the generated benchmark, in full and adaptively, side by side, with a report."""

import sys
import time

import ultracat

MODEL = "hf:HuggingFaceTB/SmolLM2-135M-Instruct"


def main(model: str = MODEL) -> None:
    folder = time.strftime("runs/%Y%m%d-%H%M%S-demo")
    # With no cache, the adaptive run pays for each item itself.
    runs = {
        "adaptive": ultracat.run("demo", model=model, cache=False, max_items=100, out=f"{folder}/adaptive"),
        "full": ultracat.run("demo", model=model, cache=False, out=f"{folder}/full"),
    }
    print(f"\n{model} on 600 generated puzzles\n")
    print(f"{'':10}{'Score':>7}{'95% interval':>16}{'Items':>8}{'Tokens':>9}")
    for name, run in runs.items():
        result = run.results[0]
        interval = "exact" if result.low == result.high else f"{100 * result.low:.1f} to {100 * result.high:.1f}"
        print(f"{name:10}{result.score:7.1%}{interval:>16}{result.items:8}{result.prompt_tokens:9,}")
    print("\nThis benchmark has no bank, so the adaptive run samples by subject. A bank narrows the interval.")
    report = ultracat.write_report(
        *(run.folder for run in runs.values()), out=f"{folder}/report.html", title="UltraCAT demo"
    )
    print(f"\nOpen the report in a browser: {report.resolve()}")


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except ultracat.UserError as error:
        sys.exit(f"Error: {error}")
