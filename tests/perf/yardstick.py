"""Error and coverage of the default calibration and selector on real models' recorded answers.

    python tests/perf/yardstick.py [CASE...] [--plot docs/error_against_items.svg] [--banks DIR] [--more]

Each case calibrates on some models and replays others. The table is printed as Markdown. --more
adds rounds of 1 against 16, stopping at a precision of 2 points, and the `sampled` selector.
"""

import argparse
import math
import sys
import tempfile
from pathlib import Path

import ultracat
from measure import DATA

# The error to stay under, in points, at 50 and at 100 items.
TARGETS = {
    "gsm8k": (2.20, 1.60),
    "arc_challenge": (1.15, 0.90),
    "truthfulqa": (1.05, 0.78),
    "ifeval": (1.70, 1.15),
    "mmlu_pro_math": (1.45, 1.15),
    "bigcodebench_few": (2.50, 1.85),
    "gsm8k_stronger": (3.90, 2.70),
    "arc_challenge_stronger": (2.90, 1.85),
    "ifeval_stronger": (4.30, 2.85),
    "gsm8k_chat": (3.00, 2.00),
}
LENGTHS = (10, 20, 35, 50, 75, 100)


def simulate(case, bank, selector, **settings):
    """Selectors that draw at random are repeated, to some 600 tests."""
    table = DATA / "yardstick" / case / "test.csv.gz"
    models = sum(1 for _ in ultracat.read_lines(table)) - 1
    repeats = 1 if selector == "auto" else math.ceil(600 / models)
    summary = ultracat.simulate(table, bank=bank, selector=selector, repeats=repeats, **settings).summary
    return [row for row in summary if row.selector == selector]


def pair(values, scale=100, digits=2):
    return " / ".join(f"{scale * value:.{digits}f}" for value in values)


def headline(case, curves):
    ours, random = ([row for row in curves[name] if row.items in (50, 100)] for name in ("auto", "random"))
    met = all(
        100 * row.error <= target and row.coverage >= 0.9 and 100 * row.half_width <= 3 * target
        for row, target in zip(ours, TARGETS[case], strict=True)
    )
    cells = [pair(row.error for row in random), pair(row.error for row in ours), pair(TARGETS[case], 1)]
    cells += [pair((row.coverage for row in ours), digits=0), pair((row.half_width for row in ours), digits=1)]
    return [*cells, "yes" if met else "no"]


def more(case, bank):
    single, batched = (simulate(case, bank, "auto", max_items=100, lengths=[], round_size=size)[0] for size in (1, 16))
    [stopped] = simulate(case, bank, "auto", precision=2)
    sampled = simulate(case, bank, "sampled", max_items=100, lengths=[50])
    return [
        pair((single.error, batched.error)),
        f"{stopped.items:.0f}, {stopped.coverage:.0%}",
        f"{pair(row.error for row in sampled)}, {pair((row.coverage for row in sampled), digits=0)}",
    ]


def plot(results, path):
    import matplotlib.pyplot as plt

    plt.rcParams.update({"svg.hashsalt": "ultracat", "svg.fonttype": "none", "font.size": 9})
    figure, grid = plt.subplots(
        2, math.ceil(len(results) / 2), figsize=(11, 5), sharex=True, sharey=True, layout="constrained"
    )
    for axes, (case, curves) in zip(grid.flat, results.items(), strict=False):
        for name, label, colour in (("random", "random sample", "#999999"), ("auto", "UltraCAT", "#0072b2")):
            axes.plot(LENGTHS, [100 * row.error for row in curves[name]], color=colour, label=label)
        axes.plot((50, 100), TARGETS[case], "x", color="#d55e00", label="target")
        axes.set(title=case, ylim=(0, 12))
        axes.spines[["top", "right"]].set_visible(False)
    grid.flat[0].legend(frameon=False)
    figure.supxlabel("Items asked")
    figure.supylabel("Mean error, in points")
    figure.savefig(path, metadata={"Date": None})


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cases", nargs="*", default=list(TARGETS))
    parser.add_argument("--plot")
    parser.add_argument("--banks", type=Path, help="keep the banks here, and reuse those that are")
    parser.add_argument("--more", action="store_true")
    arguments = parser.parse_intermixed_args()
    sys.stdout.reconfigure(line_buffering=True)
    headings = ["Case", "Random", "Error", "Target", "Coverage, %", "Half-width", "Met"]
    headings += ["Rounds of 1 / 16", "Precision 2: items, coverage", "`sampled`: error, coverage"] * arguments.more
    print(f"| {' | '.join(headings)} |\n{'|-' * len(headings)}|")
    results = {}
    with tempfile.TemporaryDirectory() as scratch:
        for case in arguments.cases:
            bank = (arguments.banks or Path(scratch)) / f"{case}.bank"
            if not bank.exists():
                ultracat.calibrate(DATA / "yardstick" / case / "calibration.csv.gz", out=bank)
            curves = {name: simulate(case, bank, name, max_items=100, lengths=LENGTHS) for name in ("auto", "random")}
            results[case] = curves
            print(f"| {' | '.join([case, *headline(case, curves), *(more(case, bank) if arguments.more else [])])} |")
    coverages = [[row.coverage for row in curves["auto"] if row.items in (50, 100)] for curves in results.values()]
    print(f"\nMean coverage: {pair((sum(column) / len(column) for column in zip(*coverages, strict=True)), digits=1)}")
    if arguments.plot:
        plot(results, arguments.plot)


if __name__ == "__main__":
    main()
