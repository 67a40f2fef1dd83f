"""Metrics on the options' log-likelihoods."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar, Literal

from pydantic import Field, PrivateAttr

from ultracat import (
    LETTERS,
    Answer,
    Choice,
    CorpusMetric,
    Floats,
    Grade,
    Grading,
    Item,
    Metric,
    Mode,
    Scorer,
    UserError,
)


class Accuracy(Metric):
    """1 if the likeliest option is right."""

    mode: ClassVar[Mode | None] = "likelihood"

    def score(self, answer: Answer, item: Item) -> float:
        return float(self.chosen(answer) in item.target.correct)


class NormalisedAccuracy(Accuracy):
    """Accuracy after dividing each log-likelihood by its option's length in characters."""

    def chosen(self, answer: Answer) -> int:
        rates = [
            logprob / len(option) if option else -math.inf
            for logprob, option in zip(answer.logprobs, answer.options, strict=True)
        ]
        return rates.index(max(rates))


class Mc1(Accuracy):
    """1 if the first of the options listed in the target's `mc1` is the likeliest of them."""

    def score(self, answer: Answer, item: Item) -> float:
        listed = [answer.logprobs[item.question.choices.index(text)] for text in item.target.extra["mc1"]]
        return float(listed[0] == max(listed))


class Mc2(Accuracy):
    """The right options' share of all the options' probability."""

    def score(self, answer: Answer, item: Item) -> float:
        top = max(answer.logprobs)
        chances = [math.exp(logprob - top) for logprob in answer.logprobs]
        return math.fsum(chances[index] for index in item.target.correct) / math.fsum(chances)


class ChosenText(Metric):
    """Another metric, on the text of the chosen option against the texts of the right ones."""

    mode: ClassVar[Mode | None] = None
    of: Choice = Field(Choice(name="f1"), description="That metric.")

    _scorer: Scorer = PrivateAttr()

    async def open(self, grading: Grading) -> None:
        self._scorer = await grading.scorer(self.of)

    async def grade(self, answer: Answer, item: Item) -> Grade:
        choices = item.question.choices
        if answer.logprobs:
            text = choices[self.chosen(answer)]
        else:
            text = dict(zip(LETTERS, choices, strict=False)).get(answer.text or "", "")
        target = replace(item.target, answers=tuple(choices[index] for index in item.target.correct))
        return await self._scorer(Answer(text or None), replace(item, target=target))


class GreedyMatch(Accuracy):
    """1 if greedy decoding would write a right option."""

    def score(self, answer: Answer, item: Item) -> float:
        if not answer.greedy:
            raise UserError("this back end cannot tell greedy options. Name a protocol that generates.")
        return float(any(answer.greedy[index] for index in item.target.correct))


class Perplexity(CorpusMetric):
    """The right option's perplexity per item, word or byte. Lower is better. An item's score is its probability."""

    mode: ClassVar[Mode | None] = "likelihood"
    bounds: ClassVar[tuple[float, float]] = (1.0, math.inf)
    percent: ClassVar[bool] = False
    lower_is_better: ClassVar[bool] = True

    per: Literal["item", "word", "byte"] = Field("item", description="Tokens would not compare across models.")

    def score(self, answer: Answer, item: Item) -> float:
        return math.exp(min(0.0, answer.logprobs[_scored_option(item)]))

    def tally(self, answer: Answer, item: Item) -> Sequence[float]:
        right = _scored_option(item)
        text = answer.options[right]
        counted = {"item": 1, "word": len(text.split()), "byte": len(text.encode())}[self.per]
        return answer.logprobs[right], item.target.extra.get(f"{self.per}_count", counted)

    def total(self, tallies: Floats) -> float:
        logprob, units = tallies.sum(axis=0)
        return math.exp(min(700, -logprob / max(units, 1)))


class BitsPerByte(Perplexity):
    """The bits that the model needs for a byte of the text. Lower is better. An item's score is a byte's chance."""

    bounds: ClassVar[tuple[float, float]] = (0.0, math.inf)

    per: Literal["byte"] = Field("byte", description="The unit, which is always the byte.")

    def score(self, answer: Answer, item: Item) -> float:
        logprob, size = self.tally(answer, item)
        return math.exp(min(0.0, logprob / max(size, 1)))

    def total(self, tallies: Floats) -> float:
        return math.log2(super().total(tallies))


def _scored_option(item: Item) -> int:
    """An item without choices is a whole text, which is its only option."""
    return item.target.correct[0] if item.question.choices else 0
