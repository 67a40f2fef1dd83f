"""A benchmark's items, kept in a temporary file so that memory does not grow with their text."""

import errno
import functools
import hashlib
import operator
import pickle
import tempfile
import weakref
from array import array
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np
import orjson

from ultracat.data.arrays import Floats, Ints
from ultracat.data.items import Item, Question, Target, Turn
from ultracat.data.parts import tools_text
from ultracat.errors import UserError
from ultracat.irt.bank import Bank
from ultracat.stats import shares

# Tuples pickle several times as fast as dataclasses.
_OF_QUESTION = operator.attrgetter(*Question.__slots__)
_OF_TARGET = operator.attrgetter(*Target.__slots__)


class _Positions(Mapping[str, int]):
    """Maps each id to its position, in a fifth of a dict's memory."""

    def __init__(self, ids: list[str], name: str) -> None:
        hashes = np.fromiter(map(hash, ids), np.int64, len(ids))
        self._order = np.argsort(hashes, kind="stable")
        self._hashes = hashes[self._order]
        self._ids = np.array(ids, np.dtypes.StringDType())
        for at in np.sort(self._order[1:][self._hashes[1:] == self._hashes[:-1]]):
            if self[ids[at]] != at:
                raise UserError(f"{name}: two items have the id '{ids[at]}'")

    def __getitem__(self, name: str) -> int:
        wanted = hash(name)
        for place in range(self._hashes.searchsorted(wanted), len(self._hashes)):
            if self._ids[position := self._order.item(place)] == name:
                return position
            if self._hashes[place] != wanted:
                break
        raise KeyError(name)

    def __iter__(self) -> Iterator[str]:
        return iter(self._ids)

    def __len__(self) -> int:
        return len(self._ids)

    def id_at(self, position: int) -> str:
        return str(self._ids[position])


class Dataset:
    def __init__(self, items: Iterable[Item], name: str) -> None:
        try:
            self._store(items, name)
            self._file.flush()
        except OSError as error:
            # A failed write names no file, and this one is not where the user would look.
            if error.filename or error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                raise
            raise UserError(f"no room for {name} in {tempfile.gettempdir()}. Name another folder in TMPDIR.") from None

    def _store(self, items: Iterable[Item], name: str) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 - it lives as long as the dataset
        # Closing the buffer would try again to write what a full disk refused.
        weakref.finalize(self, self._file.raw.close)
        self._ends = array("q", [0])
        self.concepts: list[tuple[str, ...]] = []
        ids: list[str] = []
        subject_numbers: dict[str, int] = {}
        subjects, clusters, points = array("q"), array("q"), array("d")
        shared: dict[tuple[str, ...], tuple[str, ...]] = {}
        digest = hashlib.sha256()
        for item in items:
            question = item.question
            ids.append(question.id)
            packed = pickle.dumps((_OF_QUESTION(question), _OF_TARGET(item.target)))
            self._ends.append(self._ends[-1] + self._file.write(packed))
            subjects.append(subject_numbers.setdefault(question.subject, len(subject_numbers)))
            concepts = question.concepts or ((question.subject,) if question.subject else ())
            self.concepts.append(shared.setdefault(concepts, concepts))
            clusters.append(int(question.cluster, 16) if question.cluster else -len(clusters) - 1)
            points.append(item.target.points)
            digest.update(_identity(item))
        if not ids:
            raise UserError(f"{name} has no items")
        self.positions = _Positions(ids, name)
        self.id_at = self.positions.id_at
        ids.clear()
        self.subject_names = list(subject_numbers)
        self.subjects: Ints = np.asarray(subjects)
        # Clusters are numbered from 0. An item that stands alone has a number of its own.
        self.clusters: Ints = np.unique(clusters, return_inverse=True)[1]
        self.points: Floats = np.asarray(points)
        self.digest = digest.hexdigest()[:16]

    @functools.cached_property
    def ids(self) -> list[str]:
        return list(self.positions)

    def __len__(self) -> int:
        return len(self.points)

    def __getitem__(self, position: int) -> Item:
        start = self._file.seek(self._ends[position])
        question, target = pickle.loads(self._file.read(self._ends[position + 1] - start))
        return Item(Question(*question), Target(*target))

    def __iter__(self) -> Iterator[Item]:
        return (self[position] for position in range(len(self)))

    def hashes(self) -> Ints:
        return self._hashes.copy()

    @functools.cached_property
    def _hashes(self) -> Ints:
        return np.fromiter((item.content_hash() for item in self), np.int64, len(self))

    def rows_in(self, bank: Bank) -> Ints:
        """Returns each item's row in the bank, or -1, by as much of its content as the bank knows."""
        if bank.hashes is not None:
            return bank.rows_of_hashes(self.hashes())
        if bank.text_hashes is not None:
            return bank.rows_of_texts(self.ids, (item.question.text for item in self))
        return bank.rows_of_ids(self.ids)

    def weights(self, average: str) -> Floats:
        return shares(self.points, self.groups(average))

    def groups(self, average: str) -> Ints:
        """The score is the plain mean of these groups' means."""
        return self.subjects if average == "subjects" else np.zeros_like(self.subjects)


def subject_groups(subjects: Sequence[str], average: str) -> Ints:
    """Numbers the groups whose means the score is the plain mean of. Unless it averages subjects, there is one."""
    return np.unique(subjects, return_inverse=True)[1] if average == "subjects" else np.zeros(len(subjects), np.intp)


def _identity(item: Item) -> bytes:
    """Lists the fields one by one, so that a new field of Item does not make stored runs look like other data."""
    question, target = item.question, item.target
    asked = question.id, question.text, question.choices, question.context, question.subject, question.images
    key = target.answers, target.correct, dict(target.extra), target.points
    history = (list(turn) if isinstance(turn, Turn) else turn for turn in question.history)
    parts: list[object] = [asked, dict(question.extra), key, *history, *question.tool_turns]
    if question.tools:
        parts.append(tools_text(question.tools))
    parts += ([criterion.text, str(criterion.points)] for criterion in target.rubric)
    return orjson.dumps(parts, default=str, option=orjson.OPT_NON_STR_KEYS)
