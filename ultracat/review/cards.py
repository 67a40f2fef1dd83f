"""What a person is shown, and what they may say about it. A card holds no score, verdict or judge's words."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from ultracat.components.metric import Scale
from ultracat.data.items import stable_hash
from ultracat.errors import UserError


@dataclass(frozen=True, slots=True)
class Part:
    place: Literal["folded", "question", "earlier", "reference", "reply", "remark", "item"]
    title: str
    text: str


@dataclass(frozen=True, slots=True)
class Option:
    """`name` is how the page and a spreadsheet speak of it, and `key` is what a person presses."""

    name: str
    key: str
    caption: str


@dataclass(frozen=True, slots=True)
class Card:
    heading: str
    ask: str
    parts: list[Part]
    # The label that each stands for. In a pair that tells which answer is the model's, so it stays on the server.
    options: dict[Option, float]

    def label_of(self, name: str) -> float:
        for option, value in self.options.items():
            if option.name == name:
                return value
        raise UserError(f"the label must be one of {', '.join(option.name for option in self.options)}")

    def name_of(self, value: float | None) -> str | None:
        return next((option.name for option, own in self.options.items() if own == value), None)

    def for_the_page(self) -> dict[str, object]:
        return {"heading": self.heading, "ask": self.ask, "parts": self.parts, "options": list(self.options)}


def graded_card(benchmark: str, item: str, scale: Scale, parts: list[Part]) -> Card:
    """For one answer, which is right or wrong, or is rated."""
    if scale == "rating":
        ratings = {Option(str(rating), str(rating % 10), str(rating)): rating / 10 for rating in range(1, 11)}
        return Card(_heading(benchmark, item), "Rate it, from 1 (worst) to 10 (best).", parts, ratings)
    options = {Option("1", "y", "Correct"): 1.0, Option("0", "n", "Wrong"): 0.0}
    return Card(_heading(benchmark, item), "Is the answer correct?", parts, options)


def paired_card(benchmark: str, item: str, question: list[Part], ours: str, references: Sequence[str]) -> Card:
    if not references:
        raise UserError(f"{benchmark}, item {item} has no reference answer to compare with")
    ours_first = stable_hash("side", benchmark, item) % 2
    texts = (ours, references[0]) if ours_first else (references[0], ours)
    # Both are stripped, since only the model's has been so far.
    pair = [Part("reply", f"Answer {side}", text.strip()) for side, text in zip("AB", texts, strict=True)]
    options = {
        Option("A", "a", "A is better"): float(ours_first),
        Option("tie", "t", "Tie"): 0.5,
        Option("B", "b", "B is better"): float(not ours_first),
    }
    return Card(_heading(benchmark, item), "Which answer is better?", [*question, *pair], options)


def turn_part(role: str, content: str) -> Part:
    return Part("earlier", "Earlier reply", content) if role == "assistant" else Part("question", "Question", content)


def reference_parts(answers: Sequence[str], solution: str) -> list[Part]:
    title = "Reference" if len(answers) == 1 else "References (any one will do)"
    parts = [Part("reference", title, "\n".join(answers))] * bool(answers)
    worked = Part("reference", "Worked solution" if answers else "Reference", solution)
    return parts + [worked] * bool(solution and solution not in answers)


def _heading(benchmark: str, item: str) -> str:
    return f"{benchmark} · item {item}"
