"""A run folder's answers as cards, in the order of review."""

import logging
from pathlib import Path

from ultracat.benchmarks.dataset import Dataset
from ultracat.benchmarks.lookup import split_benchmark
from ultracat.benchmarks.resolving import resolve_stored
from ultracat.data.items import Item
from ultracat.data.parts import whole_reply
from ultracat.data.records import NO_PROMPT, ItemRecord, hash_text, stored_message
from ultracat.data.rubrics import Criterion
from ultracat.errors import UserError
from ultracat.review.card_queue import CardQueue
from ultracat.review.cards import (
    Card,
    CardSection,
    criterion_card,
    extract_parts,
    graded_card,
    paired_card,
    reference_parts,
)
from ultracat.review.final_keys import record_keys, stored_chain
from ultracat.review.questions import item_parts, prompt_parts, with_images
from ultracat.store import labels
from ultracat.store.run_reader import ITEMS, RunReader

_log = logging.getLogger(__name__)


class Answers(CardQueue):
    """Keeps only each record's offset in memory, and reads the record when its card is shown."""

    mode = "answers"

    def __init__(self, folder: Path) -> None:
        self._reader = RunReader(folder)
        self._measured = self._reader.manifest.measured.benchmarks
        rows: list[tuple[int, int, labels.Key, int]] = []
        lacking = set()
        for offset, record in self._reader.located_records():
            if record.key not in self._measured:
                raise UserError(f"{folder / ITEMS}: run.json does not know {record.key}")
            if record.answer is not None:
                name = record.key
                place = labels.review_place(name, record.id)
                rows += ((place, at, key, offset) for at, key in enumerate(self._keys_of(record)))
                unmarked_shots = self._measured[name].shots and isinstance(record.parsed_prompt(), str)
                if record.prompt == NO_PROMPT or not record.target or unmarked_shots or _names_an_image(record):
                    lacking.add(name)
        if not rows:
            raise UserError(f"{folder} holds no answers to grade")
        rows.sort()
        self._offsets = [offset for *_, offset in rows]
        # A benchmark is loaded only if its records lack something that the cards need.
        self._items = {name: self._items_of(name) for name in sorted(lacking)}
        self._chains = {name: stored_chain(measured) for name, measured in self._measured.items()}
        super().__init__(folder.resolve().name, [key for _, _, key, _ in rows], folder / labels.FILE_NAME)

    def card(self, at: int) -> Card:
        record = self._reader.record_at(self._offsets[at])
        name, answer = record.key, record.answer or ""
        if self.keys[at] not in (keys := self._keys_of(record)):
            raise UserError(f"{self._reader.path / ITEMS} has been replaced. Start the review again.")
        measured, item = self._measured[name], self._item(record)
        turns = [(turn.role, turn.text) for turn in map(stored_message, (record.turns or [[]])[0])]
        if record.prompt != NO_PROMPT:
            question = prompt_parts(record, turns, measured.shots, item)
        elif item is not None:
            question = item_parts(item.question, turns)
        else:
            question = [CardSection("question", "Question", "(The run does not hold the question.)")]
        if item is not None:
            question = with_images(question, item.question)
        scale = measured.scale
        if scale == "preference":
            # The card shows the answer, because reasoning tags in the raw reply would reveal which side is the model's.
            return paired_card(name, record.id, question, answer, record.target)
        final = record_keys(record, self._chains[name], lambda: item.question if item else None)
        references = reference_parts(record.target, final, item.target.solution if item else "")
        parts = [*question, *references, *_reply_parts(record, answer)]
        if rubric := self._rubric_of(record):
            return criterion_card(name, record.id, parts, rubric, keys.index(self.keys[at]))
        return graded_card(name, record.id, scale, parts)

    def _rubric_of(self, record: ItemRecord) -> list[Criterion]:
        return [one for one, _ in record.criteria()] if self._measured[record.key].scale == "criteria" else []

    def _keys_of(self, record: ItemRecord) -> list[labels.Key]:
        """An answer has one card, or one for each criterion of its rubric."""
        key = labels.key_of(record.key, record.id, record.answer or "")
        return labels.criterion_keys(key, self._rubric_of(record)) or [key]

    def _items_of(self, key: str) -> Dataset | None:
        name, _, protocol = key.rpartition(":")
        try:
            for spec in self._reader.manifest.config.benchmarks:
                own_name, source, _ = split_benchmark(spec.name)
                if own_name == name:
                    choice = spec.model_copy(update={"name": source, "protocol": protocol})
                    return resolve_stored(choice, self._reader.path).items
            raise UserError("the latest attempt left it out")
        except UserError as error:
            _log.warning("%s is shown only as far as the run holds it: %s", key, error)
            return None

    def _item(self, record: ItemRecord) -> Item | None:
        items = self._items.get(record.key)
        if items is None or record.id not in items.positions:
            return None
        item = items[items.positions[record.id]]
        return item if hash_text(item.content_hash()) == record.content_hash else None


def _names_an_image(record: ItemRecord) -> bool:
    """A stored prompt holds an image's digest, and only the benchmark has its bytes."""
    return b'"sha256":' in bytes(record.prompt)


def _reply_parts(record: ItemRecord, answer: str) -> list[CardSection]:
    if record.output is None:
        return [CardSection("reply", "The model's choice", answer)]
    reply = whole_reply(record.output, record.tool_calls or (), record.episodes[0].outcome if record.episodes else None)
    title = "Reply (cut off at the limit on tokens)" if record.cut_off else "Reply"
    return [CardSection("reply", title, reply), *extract_parts(answer, reply)]
