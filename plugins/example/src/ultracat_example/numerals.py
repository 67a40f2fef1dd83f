import random
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from pydantic import Field

from ultracat import Loader

LETTERS = {"M": 1000, "D": 500, "C": 100, "L": 50, "X": 10, "V": 5, "I": 1}
PAIRS = {"CM": 900, "CD": 400, "XC": 90, "XL": 40, "IX": 9, "IV": 4}


class Numerals(Loader):
    """Generated Roman numerals with their values. No number is in both `test` and `train`."""

    count: int = Field(300, ge=1, le=1999, description="Rows in each split.")

    def rows(self, split: str, subject: str | None, folder: Path) -> Iterable[Mapping[str, Any]]:
        values = random.Random(0).sample(range(1, 4000), 3999)
        for value in (values if split == "test" else values[::-1])[: self.count]:
            yield {"numeral": numeral_of(value), "value": value}


def numeral_of(value: int) -> str:
    numeral = ""
    for sign, worth in sorted((LETTERS | PAIRS).items(), key=lambda pair: -pair[1]):
        times, value = divmod(value, worth)
        numeral += sign * times
    return numeral
