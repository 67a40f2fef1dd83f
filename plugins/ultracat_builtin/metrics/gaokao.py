"""GAOKAO-Bench's marking of objective questions."""

from ultracat import Answer, Item, Metric


class GaokaoPoints(Metric):
    """The share of an item's questions that are right. Some of several right options, and no other, earn half."""

    def score(self, answer: Answer, item: Item) -> float:
        return max(_share((answer.text or "").split(), key.split()) for key in item.target.answers)


def _share(given: list[str], key: list[str]) -> float:
    # With too few or too many answers, there is no telling which belongs to which question.
    if len(given) != len(key):
        return 0.0
    pairs = zip(map(set, given), map(set, key), strict=True)
    return sum(1.0 if chosen == right else 0.5 * (chosen < right) for chosen, right in pairs) / len(key)
