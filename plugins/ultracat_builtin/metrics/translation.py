"""Corpus BLEU and chrF, from sacreBLEU's counts for each sentence."""

import functools
import re
from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

from pydantic import Field

from ultracat import Answer, CorpusMetric, Floats, Item

_HAN = re.compile("[\u4e00-\u9fff]")
# A reply this much longer than any translation has scored nothing long before its end.
_MOST_CHARACTERS = 200_000


class _Counted(CorpusMetric):
    @abstractmethod
    def _scorer(self, references: tuple[str, ...]) -> Any: ...

    def score(self, answer: Answer, item: Item) -> float:
        return self._of(self.tally(answer, item))

    def tally(self, answer: Answer, item: Item) -> Sequence[int]:
        references = item.target.answers
        return _counts(self._scorer(references), (answer.text or "")[:_MOST_CHARACTERS], references)

    def total(self, tallies: Floats) -> float:
        return self._of(tallies.sum(axis=0).astype(int).tolist())

    def _of(self, counts: Sequence[int]) -> float:
        return min(1.0, float(self._scorer(())._compute_score_from_stats(list(counts)).score) / 100)


class Bleu(_Counted):
    """Corpus BLEU, with sacreBLEU's defaults."""

    tokenize: str | None = Field(None, description="sacreBLEU's tokenizer. By default 13a, or zh for Chinese.")

    def _scorer(self, references: tuple[str, ...]) -> Any:
        text = "".join(references)
        is_chinese = not self.tokenize and not text.isascii() and 3 * len(_HAN.findall(text)) > len(text)
        return _sacrebleu("BLEU", tokenize=self.tokenize or ("zh" if is_chinese else "13a"))


class Chrf(_Counted):
    """Corpus chrF, with sacreBLEU's defaults."""

    word_order: int = Field(0, ge=0, le=4, description="2 gives chrF++.")

    def _scorer(self, references: tuple[str, ...]) -> Any:
        return _sacrebleu("CHRF", word_order=self.word_order)


@functools.cache
def _sacrebleu(name: str, **options: Any) -> Any:
    import sacrebleu

    return getattr(sacrebleu, name)(**options)


# An item's score and its tally are asked for one after the other.
@functools.lru_cache(maxsize=8)
def _counts(scorer: Any, text: str, references: tuple[str, ...]) -> tuple[int, ...]:
    return tuple(scorer._extract_corpus_statistics([text], [[reference] for reference in references])[0])
