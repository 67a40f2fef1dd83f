import math

import pytest

from ultracat import Answer, Item, Question, Target
from ultracat_builtin.metrics.likelihood import Accuracy, Mc1, Mc2, NormalisedAccuracy

OPTIONS = ("no", "certainly", "yes", "")


def score(metric, logprobs, correct, **extra):
    item = Item(Question("0", "", OPTIONS), Target(correct=correct, extra=extra))
    return metric.score(Answer("A", logprobs, OPTIONS), item)


def test_normalising_is_by_characters():
    logprobs = (-4.0, -9.0, -5.0, -6.0)
    assert (score(Accuracy(), logprobs, (1,)), score(NormalisedAccuracy(), logprobs, (1,))) == (0, 1)


def test_mc2_survives_tiny_probabilities():
    logprobs = tuple(math.log(share) - 2000 for share in (0.1, 0.2, 0.3, 0.4))
    assert score(Mc2(), logprobs, (1, 2)) == pytest.approx(0.5)


def test_mc1_looks_only_at_its_own_options():
    logprobs = (-3.0, -1.0, -2.0, -9.0)
    assert score(Mc1(), logprobs, (1, 2), mc1=["yes", "no"]) == 1
    assert score(Mc1(), logprobs, (0, 1), mc1=["no", "yes"]) == 0
