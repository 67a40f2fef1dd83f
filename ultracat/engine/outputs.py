"""Reads outputs that were made elsewhere, and ties each to an item."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ultracat.data.items import LETTERS, Item, Question, Target
from ultracat.data.requests import Reply, before_stop
from ultracat.engine.itemset import ItemSet
from ultracat.engine.job import Job
from ultracat.errors import UserError
from ultracat.store.files import read_jsonl

_NAMES = {"completion": "output", "response": "output", "prediction": "output", "task_id": "id"}


@dataclass
class Outputs:
    # By item id: a reply for each sample.
    replies: dict[str, list[Reply]] = field(default_factory=dict)
    # For each row, its item's id, which sample is its first, and how many it has.
    rows: list[tuple[str, int, int]] = field(default_factory=list)
    # The items themselves, where they are not the benchmark's own.
    items: ItemSet | None = None


def read_outputs(path: Path, job: Job, shuffle_stated: bool) -> Outputs:
    outputs, items, own_targets = Outputs(), dict[str, Item](), False
    for number, given in enumerate(read_jsonl(path), 1):
        row = {_NAMES[name.lower()]: value for name, value in given.items() if name.lower() in _NAMES}
        row |= {name.strip().lower(): value for name, value in given.items()}
        try:
            replies = _replies(row, job)
            item = _own_item(row, number, job)
            own_targets |= item is not None
            item = item or _benchmarks_item(row, job, shuffle_stated)
            if items.setdefault(item.question.id, item).target != item.target:
                raise ValueError(f"an earlier row has the id '{item.question.id}' and another target")
        except ValueError as error:
            raise UserError(f"{path}, row {number}: {error}") from None
        samples = outputs.replies.setdefault(item.question.id, [])
        outputs.rows.append((item.question.id, len(samples), len(replies)))
        samples += replies
    if not items:
        raise UserError(f"{path} holds no rows")
    if own_targets:
        outputs.items = ItemSet(items.values(), str(path))
    return outputs


def _replies(row: dict[str, Any], job: Job) -> list[Reply]:
    if "output" not in row:
        raise ValueError(f"it has no `output`, only {', '.join(row) or 'nothing'}")
    texts = row["output"] if isinstance(row["output"], list) and row["output"] else [row["output"]]
    if not all(text is None or type(text) in (str, int, float) for text in texts):
        raise ValueError("`output` must be a text, or a list of texts")
    cut_off = row.get("cut_off") is True or row.get("finish_reason") == "length"
    stopped = (before_stop("" if text is None else str(text), tuple(job.protocol.stop)) for text in texts)
    return [Reply(text, cut_off=cut_off and not at_stop) for text, at_stop in stopped]


def _own_item(row: dict[str, Any], number: int, job: Job) -> Item | None:
    """None where the key must come from the benchmark."""
    target, has_id = row.get("target"), row.get("id") is not None
    if job.benchmark.fields_of(job.protocol).target_extra and (has_id or not job.benchmark.fields.answers):
        if not has_id:
            raise ValueError(f"it needs an `id`: the key of {job.name} is more than a text")
        return None
    if target is None:
        if not has_id:
            raise ValueError("it needs an `id` or a `target`")
        return None
    keys = target if isinstance(target, list) else [target]
    if not keys or not all(isinstance(key, str | int | float) and str(key).strip() for key in keys):
        raise ValueError("`target` must be a text, or a list of accepted texts")
    if job.benchmark.fields_of(job.protocol).choices and any(isinstance(key, int) for key in keys):
        raise ValueError(f"`target` must be an option's letter or text: {keys[0]} could count from 0 or from 1")
    choices = row.get("choices") or []
    if not isinstance(choices, list):
        raise ValueError("`choices` must be a list")
    answers = tuple(map(str, keys))
    correct = tuple(at for at, letter in enumerate(LETTERS[: len(choices)]) if letter in answers)
    question = Question(
        str(row["id"]) if has_id else f"row {number}",
        str(row.get("question") or ""),
        tuple(map(str, choices)),
        subject=str(row.get("subject") or ""),
    )
    return Item(question, Target(answers, correct))


def _benchmarks_item(row: dict[str, Any], job: Job, shuffle_stated: bool) -> Item:
    if job.protocol.shuffle_choices and not shuffle_stated:
        raise ValueError(
            f"{job.name} shuffles its options, so a letter needs the row's own `target`. If the model saw them "
            "in the source's order, give --set shuffle_choices=false; if in UltraCAT's, true."
        )
    name, items = str(row["id"]), job.items
    if name not in items.positions:
        raise ValueError(f"{job.name} has no item '{name}'. Its ids look like '{items.ids[0]}'.")
    return items[items.positions[name]]
