"""The examples that strategies may use as shots. A question is never among its own."""

import functools
import hashlib
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any, overload

import orjson

from ultracat.data.items import Item, Question


class Examples(Sequence[Item]):
    """A view of a list of items that skips a few, so that no list is copied for each question."""

    def __init__(self, items: Sequence[Item], skipped: Sequence[int]) -> None:
        self._items = items
        self._skipped = sorted(skipped)

    def __len__(self) -> int:
        return len(self._items) - len(self._skipped)

    @overload
    def __getitem__(self, index: int) -> Item: ...
    @overload
    def __getitem__(self, index: slice) -> list[Item]: ...
    def __getitem__(self, index: int | slice) -> Item | list[Item]:
        if isinstance(index, slice):
            return [self[at] for at in range(len(self))[index]]
        position = range(len(self))[index]
        for skipped in self._skipped:
            position += skipped <= position
        return self._items[position]


class ShotSource:
    """The `Setting` that strategies get. Pools are keyed by subject, or by "" for the whole benchmark."""

    def __init__(
        self,
        seed: int,
        shots: int,
        pools: Mapping[str, Sequence[Item]],
        ids: Callable[[str], Sequence[str]],
        same_split: bool,
    ) -> None:
        self.seed = seed
        self.shots = shots
        self._pools = pools
        self._ids = functools.cache(ids)
        self._same_split = same_split
        self._twins: dict[Any, list[int]] = defaultdict(list)
        digest = hashlib.sha256()
        for subject, pool in pools.items():
            for position, item in enumerate(pool):
                self._twins[subject, _asks(item.question)].append(position)
                target = item.target
                digest.update(orjson.dumps([_asks(item.question), target.answers, target.solution]))
        self.digest = digest.hexdigest()[:16]

    def examples(self, question: Question, keep_twins: bool = False) -> Sequence[Item]:
        subject = self._subject(question)
        pool = self._pools.get(subject, ())
        skipped = self._twins.get((subject, _asks(question)), [])
        if keep_twins:
            skipped = [at for at in skipped if self._same_split and pool[at].question.id == question.id]
        return Examples(pool, skipped)

    def ids(self, question: Question) -> Sequence[str]:
        return self._ids(self._subject(question))

    def _subject(self, question: Question) -> str:
        return question.subject if question.subject in self._pools else ""


def _asks(question: Question) -> tuple[str, ...]:
    texts = question.context, question.text, *sorted(question.choices)
    return tuple(" ".join(text.casefold().split()) for text in texts)
