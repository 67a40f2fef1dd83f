"""Finds items that ask the same, within a benchmark and between it and other examples."""

import functools
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from ultracat.audit.findings import Entry, Finding, quoted
from ultracat.audit.neighbours import candidate_pairs
from ultracat.data.items import LETTERS, Item
from ultracat.text.likeness import Profile, options_likeness, profile, stem_and_options, stem_likeness
from ultracat.text.wording import Likeness, Wording, compare, wording
from ultracat.text.words import content, words

_LIKELIHOOD = {Likeness.SAME: 0.99, Likeness.NEAR: 0.9, Likeness.REWORDED: 0.6, Likeness.SWAPPED: 0.45}
_HOW = {
    Likeness.SAME: "the same question",
    Likeness.NEAR: "the same question, but for typos or small words",
    Likeness.REWORDED: "the same question, reworded",
    Likeness.SWAPPED: "nearly the same question",
}
_LETTER = re.compile(r"\(?([A-Z])\)?")
# An answer that more than this share of the items have, such as "yes", agrees by chance.
_COMMON_SHARE = 0.05
_TELLING_WORDS = 5
_LONG_WORDS = 12


class Twins:
    """Groups the items that ask the same."""

    def __init__(self, items: Sequence[Item]) -> None:
        shared = functools.cache(wording)
        self._items = items
        self.profiles = [profile(item.question, shared) for item in items]
        self._keys = [_key(item) for item in items]
        self._key_counts = Counter(self._keys)
        self._parents = list(range(len(items)))
        # How well each item is tied to its group.
        self.likeness = [Likeness.DIFFERENT] * len(items)
        firsts: dict[Any, int] = {}
        distinct = []
        for at, own in enumerate(self.profiles):
            if own.text.words or own.context.words or own.options:
                first = firsts.setdefault((_gist(own), _unspoken(items[at])), at)
                if first == at or not self._join(first, at):
                    distinct.append(at)
        for one, other in candidate_pairs([self.profiles[at] for at in distinct]).tolist():
            self._join(distinct[one], distinct[other])

    def groups(self) -> list[list[int]]:
        members = defaultdict(list)
        for at, likeness in enumerate(self.likeness):
            if likeness:
                members[self._root(at)].append(at)
        return list(members.values())

    def conflicting(self, group: Sequence[int]) -> tuple[int, int] | None:
        """Two of the group that accept no answer in common."""
        first, *others = [at for at in group if self._keys[at]] or [0]
        return next(((first, at) for at in others if not self._agree(first, at)), None)

    def _join(self, one: int, other: int) -> Likeness:
        likeness = self._likeness(one, other)
        if likeness:
            self._parents[self._root(other)] = self._root(one)
            for at in (one, other):
                self.likeness[at] = max(self.likeness[at], likeness)
        return likeness

    def _root(self, at: int) -> int:
        while self._parents[at] != at:
            self._parents[at] = self._parents[self._parents[at]]
            at = self._parents[at]
        return at

    def _likeness(self, one: int, other: int) -> Likeness:
        a, b = self.profiles[one], self.profiles[other]
        stem = stem_likeness(a, b)
        if not stem or _unspoken(self._items[one]) != _unspoken(self._items[other]):
            return Likeness.DIFFERENT
        likeness = min(stem, options_likeness(a, b))
        if likeness == Likeness.SAME:
            return likeness
        keyless = not (self._keys[one] and self._keys[other])
        agree = not keyless and self._agree(one, other)
        if likeness == Likeness.NEAR:
            # With another answer, "alkane" for "alkene" is the point of the question and no typo.
            return likeness if agree or keyless or not _letter_replaced(a, b) else Likeness.DIFFERENT
        # From here on the wording leaves it open, and the answers decide.
        if not agree or self._key_counts[self._keys[one]] > max(4, _COMMON_SHARE * len(self._items)):
            return Likeness.DIFFERENT
        size = len(a.text.content) + len(a.context.content)
        if not likeness:
            return Likeness.SWAPPED if stem >= Likeness.NEAR and size >= _TELLING_WORDS else likeness
        return likeness if likeness == Likeness.REWORDED or (a.options and size >= _LONG_WORDS) else Likeness.DIFFERENT

    def _agree(self, one: int, other: int) -> bool:
        keys, others = self._keys[one], self._keys[other]
        if keys & others:
            return True
        pairs = ((wording(a), wording(b)) for a in sorted(keys)[:4] for b in sorted(others)[:4])
        return any(compare(a, b) >= Likeness.NEAR for a, b in pairs)


def duplicates_and_leaks(entries: Sequence[Entry], others: Sequence[tuple[str, Item]]) -> Iterator[Finding]:
    """`others` are examples that a model may have seen, each with the name of where it is from."""
    items = [*(entry.item for entry in entries), *(item for _, item in others)]
    twins = Twins(items)
    for group in twins.groups():
        own = [at for at in group if at < len(entries)]
        if len(own) > 1:
            likeness = min(twins.likeness[at] for at in own)
            clash = twins.conflicting(own)
            reason = _HOW[likeness]
            if clash:
                reason += ", with the answers " + " and ".join(quoted(_answers(items[at])[0], 30) for at in clash)
            ids = tuple(entries[at].id for at in own)
            yield Finding("duplicate", ids, reason, _LIKELIHOOD[likeness] + 0.01 * bool(clash), bool(clash))
        if len(own) < len(group):
            outside = max(group[len(own) :], key=twins.likeness.__getitem__)
            source, twin = others[outside - len(entries)]
            for at in own:
                likeness = min(twins.likeness[at], twins.likeness[outside])
                reason = f"{source} has {_HOW[likeness]}: its item {quoted(twin.question.id)}"
                yield Finding("leak", (entries[at].id,), reason, _LIKELIHOOD[likeness])


def _gist(own: Profile) -> Any:
    return own.text.content or own.text.words, own.context.content, tuple(option.words for option in own.options)


def _unspoken(item: Item) -> Any:
    """What a template may show beside the text and the options."""
    question = item.question
    return (question.images, repr(question.extra)) if question.images or question.extra else None


def _answers(item: Item) -> list[str]:
    """An option by its text, as its letter depends on their order."""
    options = stem_and_options(item.question)[1]
    if item.target.correct:
        return [options[at] for at in item.target.correct]
    letters = [(answer, _LETTER.fullmatch(answer)) for answer in item.target.answers if answer.strip()]
    lettered = dict(zip(LETTERS, options, strict=False))
    return [lettered.get(letter[1], answer) if letter else answer for answer, letter in letters]


def _key(item: Item) -> frozenset[str]:
    return frozenset(" ".join(content(own := words(answer)) or own) or answer for answer in _answers(item))


def _letter_replaced(one: Profile, other: Profile) -> bool:
    def spoken(parts: Sequence[Wording]) -> set[str]:
        return {word for part in parts for word in part.content}

    a, b = (spoken([own.text, own.context, *own.options]) for own in (one, other))
    return any(len(x) == len(y) and sorted(x) != sorted(y) for x in a - b for y in b - a)
