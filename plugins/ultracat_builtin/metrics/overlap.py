"""Metrics on the words that the answer shares with the best of the accepted ones."""

from collections import Counter

from pydantic import Field
from rapidfuzz.distance import LCSseq

from ultracat import Answer, Item, Metric
from ultracat_builtin.words import answer_words, phrase_words, plain_words


class TokenF1(Metric):
    """SQuAD's F1 over words, repeats included. Each Chinese character is a word."""

    signs: bool = Field(False, description="Keep signs, and every article but a leading one, as `phrase` does.")

    def score(self, answer: Answer, item: Item) -> float:
        words = phrase_words if self.signs else answer_words
        given = Counter(words(answer.text or ""))
        keys = (Counter(words(key)) for key in item.target.answers)
        return max(_f1((given & key).total(), given.total(), key.total()) for key in keys)


class RougeL(Metric):
    """F1 of the longest common subsequence of words, unstemmed. Each Chinese character is a word."""

    def score(self, answer: Answer, item: Item) -> float:
        numbers: dict[str, int] = {}
        given, *keys = (
            [numbers.setdefault(word, len(numbers)) for word in plain_words(text)]
            for text in (answer.text or "", *item.target.answers)
        )
        return max(_f1(LCSseq.similarity(key, given), len(given), len(key)) for key in keys)


def _f1(shared: int, given: int, expected: int) -> float:
    return 2 * shared / (given + expected) if shared else 0.0
