"""Rebuilds the shipped banks: python scripts/build_banks.py DATA [--out DIR] [NAME...]

DATA holds responses/ and hub/. A bank is tied to its items' content, or where hub/ has no copy of them, to their ids.
"""

import argparse
import os
from pathlib import Path
from typing import NamedTuple

import ultracat

SHIPPED = Path(__file__).parent.parent / "datasets_cfg" / "banks"
MOST_BYTES = 10**6

V1 = "Open LLM Leaderboard v1 (Hugging Face), as harvested by Shaurya Gupta (github.com/SilverCoin256/cofail)"
V2 = "Open LLM Leaderboard v2 (Hugging Face), as harvested by Zhang and Hardt (github.com/socialfoundations)"
EVALPLUS = "The EvalPlus leaderboard, as collected by Sida Wang (github.com/all-the-noises)"
TIGER = "TIGER-Lab and its submitters, through github.com/aims-foundations/torch_measure"
UNDECLARED = "the responses declare no licence"


class Recipe(NamedTuple):
    table: str
    benchmark: str | None
    credit: str
    licence: str


RECIPES = {
    "gsm8k": Recipe("gsm8k/responses", "gsm8k:leaderboard-v1", V1, f"MIT; {UNDECLARED}"),
    "arc_challenge": Recipe("arc_challenge/responses", "arc_challenge:leaderboard-v1", V1, "CC-BY-SA-4.0"),
    "truthfulqa": Recipe("truthfulqa/responses", "truthfulqa:mc1", V1, f"Apache-2.0; {UNDECLARED}"),
    "truthfulqa_mc2": Recipe("truthfulqa/responses_mc2", "truthfulqa:leaderboard-v1", V1, f"Apache-2.0; {UNDECLARED}"),
    "ifeval": Recipe("ifeval/responses", "ifeval:leaderboard-v2", V2, f"Apache-2.0; {UNDECLARED}"),
    "humaneval": Recipe("humaneval/responses", "humaneval:chat", EVALPLUS, f"MIT; {UNDECLARED}"),
    "mbpp_plus": Recipe("mbpp/responses", None, EVALPLUS, f"Apache-2.0; {UNDECLARED}"),
    "mmlu_pro": Recipe("mmlu_pro/responses", None, TIGER, "Apache-2.0"),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("names", nargs="*", default=list(RECIPES))
    parser.add_argument("--out", type=Path)
    arguments = parser.parse_intermixed_args()
    os.environ.setdefault("ULTRACAT_DATA", str(arguments.data / "hub"))
    for name in arguments.names:
        recipe = RECIPES[name]
        path = (arguments.out or SHIPPED) / f"{name}.bank"
        bank = ultracat.calibrate(
            arguments.data / "responses" / f"{recipe.table}.csv.gz",
            out=path,
            benchmark=recipe.benchmark,
            credit=recipe.credit,
            licence=recipe.licence,
        )
        size = path.stat().st_size
        print(f"{name}: {len(bank.ids):,} items, {len(bank.takers):,} models, {size:,} bytes")
        if size >= MOST_BYTES:
            raise SystemExit(f"{path} is over 1 MB")


if __name__ == "__main__":
    main()
