"""Reads replies in a benchmark that mixes multiple choice with open questions, as MMMU does."""

from pydantic import Field

from ultracat import LETTERS, Question
from ultracat_builtin.postprocessors.letter import Letter


class LetterOrText(Letter):
    """The chosen option's letter, or the whole reply where a question has no options."""

    mmmu: bool = Field(False, description="Find the letter as MMMU's script does, but without its random guess.")

    def extract(self, text: str, question: Question, cut_off: bool) -> str | None:
        if not question.choices:
            return text if self.mmmu or not cut_off else None
        return _by_mmmu(text, question.choices) if self.mmmu else super().extract(text, question, cut_off)

    def key(self, text: str, question: Question) -> str:
        return super().key(text, question) if question.choices else text


def _by_mmmu(text: str, choices: tuple[str, ...]) -> str | None:
    """The last letter in brackets, or else the last between spaces, or else the last option quoted in a sentence."""
    for sign in ",.!?;:'":
        text = text.strip(sign)
    text = f" {text} "
    letters = LETTERS[: len(choices)]
    ways = [(text, [f"({letter})" for letter in letters]), (text, [f" {letter} " for letter in letters])]
    if len(text.split()) > 5:
        ways.append((text.lower(), [choice.lower() for choice in choices]))
    for searched, forms in ways:
        places = [searched.rfind(form) for form in forms]
        if max(places) >= 0:
            return LETTERS[places.index(max(places))]
    return None
