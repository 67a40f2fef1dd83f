"""Metrics on the options' log-likelihoods."""

import math
from typing import ClassVar, Literal

from ultracat import Answer, Item, Metric


class Accuracy(Metric):
    """1 if the likeliest option is right."""

    mode: ClassVar[Literal["likelihood"]] = "likelihood"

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
