"""Writes the bank of `roman` from simulated test takers. Install the plugin first.

A simulated taker is likelier to miss a numeral that is long or has pairs such as IX. No real model was asked.
"""

import csv
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from ultracat_example.numerals import PAIRS, Numerals

TAKERS = 200
BANK = Path(__file__).parent / "src/ultracat_example/benchmarks/roman/roman.bank"


def main() -> None:
    numerals = [row["numeral"] for row in Numerals().rows("test", None, Path())]
    effort = np.array([len(numeral) / 2 + 2 * sum(pair in numeral for pair in PAIRS) for numeral in numerals])
    draw = np.random.default_rng(0)
    logits = 1.5 * (draw.normal(size=(TAKERS, 1)) - (effort - effort.mean()) / effort.std())
    scores = draw.random(logits.shape) < 1 / (1 + np.exp(-logits))
    with tempfile.TemporaryDirectory() as folder:
        table = Path(folder, "responses.csv")
        with table.open("w", newline="") as file:
            rows = ([f"simulated-{number}", *map(int, row)] for number, row in enumerate(scores))
            csv.writer(file).writerows([["model", *numerals], *rows])
        about = ["--credit", "Simulated test takers, from fit_bank.py", "--licence", "Apache-2.0"]
        fitting = ["calibrate", str(table), "-o", str(BANK), "--benchmark", "roman:chat", "--irt", "2pl", *about]
        subprocess.run([sys.executable, "-m", "ultracat", *fitting], check=True)


if __name__ == "__main__":
    main()
