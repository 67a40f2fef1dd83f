"""A bank: what calibration learnt about a benchmark's items. It holds no item text."""

import hashlib
from collections import Counter
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ultracat.data.arrays import Floats, Ints


@dataclass(frozen=True)
class Curves:
    """One ability: P(right) = guessing + (1 - guessing) / (1 + exp(-(slope * ability + intercept)))."""

    slopes: Floats
    intercepts: Floats
    guessing: Floats
    # Standard errors of discrimination, difficulty and guessing, a row for each item.
    errors: Floats

    @property
    def difficulties(self) -> Floats:
        return -self.intercepts / np.where(np.abs(self.slopes) < 1e-6, 1e-6, self.slopes)

    def of(self, rows: Ints) -> "Curves":
        return Curves(self.slopes[rows], self.intercepts[rows], self.guessing[rows], self.errors[rows])


@dataclass(frozen=True)
class Factors:
    """Several abilities: logit P(right) = loadings @ abilities + intercept."""

    # A row for each item, with its intercept last.
    loadings: Floats
    # The variance of each item's intercept, and the mean variance of its loadings.
    noise: Floats
    # A row for each test taker, and the covariance of a typical row's error.
    abilities: Floats
    ability_noise: Floats


@dataclass(frozen=True)
class Mixture:
    """Gaussian clusters of test takers, in the space of the factors."""

    weights: Floats
    means: Floats
    covariances: Floats


@dataclass(frozen=True)
class About:
    """Where a bank came from, and how well it predicts."""

    model: str
    benchmark: str | None = None
    protocol: str | None = None
    metric: str | None = None
    credit: str = ""
    licence: str = ""
    # The log-likelihood of the calibration responses under the one-dimensional curves.
    log_likelihood: float | None = None
    # Error and coverage on test takers left out of a fit, by selector and length.
    held_out: list[dict[str, Any]] = field(default_factory=list)
    # Intervals are stretched by this, where those held-out intervals were too narrow.
    widening: float = 1.0
    # Why its predictions are not to be relied on, if they are not.
    weakness: str | None = None

    def suits(self, protocol: str | None, metric: str | None) -> bool:
        """False only if the responses are known to have come from another protocol or metric."""
        return None in (protocol, self.protocol) or (protocol, metric) == (self.protocol, self.metric)


@dataclass(frozen=True)
class Bank:
    """The item parameters that calibration has fitted to many models' responses."""

    about: About
    ids: list[str]
    hashes: Ints | None
    concepts: list[tuple[str, ...]]
    item_means: Floats
    takers: list[str]
    taker_scores: Floats
    curves: Curves
    # In a one-dimensional bank these repeat the curves.
    factors: Factors
    clusters: Mixture
    # A bank made without the items' options and keys has no `hashes`, but may know their questions by `text_hash`.
    text_hashes: Ints | None = None

    @property
    def known_by(self) -> str:
        if self.hashes is not None:
            return "content"
        return "id only" if self.text_hashes is None else "question text"

    @property
    def one_dimensional(self) -> bool:
        return self.about.model != "multi"

    def rows_of_ids(self, ids: Iterable[str]) -> Ints:
        return _rows(self.ids, ids)

    def rows_of_hashes(self, hashes: Ints) -> Ints:
        return _rows([] if self.hashes is None else self.hashes.tolist(), hashes.tolist())

    def rows_of_texts(self, ids: Iterable[str], texts: Iterable[str]) -> Ints:
        """Finds each question by its text. Ids only tell apart the questions that share a text."""
        known = [] if self.text_hashes is None else self.text_hashes.tolist()
        counts = Counter(known)

        def key(item: str, text: int) -> Hashable:
            return (text, item) if counts[text] > 1 else text

        return _rows(map(key, self.ids, known), map(key, ids, map(text_hash, texts)))


def text_hash(text: str) -> int:
    """Returns the first 60 bits of the SHA-256, as a gated benchmark's questions may be published only as that."""
    return int(hashlib.sha256(text.strip().encode(errors="replace")).hexdigest()[:15], 16)


def _rows(known: Iterable[Hashable], wanted: Iterable[Hashable]) -> Ints:
    """The place of each wanted key among the known ones, or -1."""
    places = {key: row for row, key in enumerate(known)}
    return np.array([places.get(key, -1) for key in wanted], np.intp)
