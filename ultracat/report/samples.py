"""Packs the items of every run for the sample browser: gzipped JSON, with each distinct paragraph of a prompt once."""

import base64
import gzip
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import orjson

from ultracat.errors import UserError
from ultracat.report.boards import Board, Entry
from ultracat.report.sources import Sources
from ultracat.review.cards import lettered
from ultracat.store.files import read_jsonl

# Browsers refuse a string of about twice this.
MAX_BYTES = 2**28
_OPTIONS = re.compile(r"\s*\(?A[.):]")


@dataclass
class Samples:
    # For each run of each board: its names, and the numbers of its block and of its board's block of prompts.
    sheets: list[dict[str, Any]] = field(default_factory=list)
    blocks: list[str] = field(default_factory=list)

    def pack(self, content: object) -> int:
        text = orjson.dumps(content)
        if len(text) <= MAX_BYTES:
            self.blocks.append(base64.b64encode(gzip.compress(text, compresslevel=2, mtime=0)).decode())
        if max(len(text), sum(map(len, self.blocks))) > MAX_BYTES:
            raise UserError(f"the samples are over the limit of {MAX_BYTES // 2**20} MiB. Give --no-samples.")
        return len(self.blocks) - 1


def pack_samples(boards: Sequence[Board], sources: Sources) -> Samples:
    samples = Samples()
    prompts: dict[Board, dict[str, int]] = {board: {} for board in boards}
    blocks: dict[Entry, int] = {}
    by_run: dict[str, dict[str, tuple[Entry, dict[str, int]]]] = {}
    for board in boards:
        for entry in board.entries:
            by_run.setdefault(entry.name, {})[entry.benchmark.key] = entry, prompts[board]
    for own in by_run.values():
        blocks |= {entry: samples.pack(rows) for entry, rows in _rows_of_run(own, sources)}
    for board in boards:
        texts = samples.pack(_pieces(list(prompts[board])))
        samples.sheets += [
            {"board": board.title, "model": entry.name, "block": blocks[entry], "texts": texts}
            for entry in board.entries
        ]
    return samples


def _rows_of_run(
    entries: dict[str, tuple[Entry, dict[str, int]]], sources: Sources
) -> Iterator[tuple[Entry, list[Any]]]:
    """The items behind each result, and then those that failed."""
    folder = next(iter(entries.values()))[0].run.path
    rows: dict[str, dict[str, Any]] = {key: dict.fromkeys(entry.benchmark.ids) for key, (entry, _) in entries.items()}
    for number, record in enumerate(read_jsonl(folder / "items.jsonl"), 1):
        key = f"{record['benchmark']}:{record['protocol']}"
        if record["id"] in rows.get(key, ()):
            entry, prompts = entries[key]
            try:
                prompt = _text(record["prompt"]) if record.get("prompt") else _question(record["id"], entry, sources)
                rows[key][record["id"]] = _row(record, prompts.setdefault(prompt, len(prompts)), entry)
            except (KeyError, TypeError, ValueError):
                raise UserError(f"{folder / 'items.jsonl'}, row {number}: this is no item record") from None
    errors = list(read_jsonl(folder / "errors.jsonl")) if (folder / "errors.jsonl").exists() else []
    for key, (entry, prompts) in entries.items():
        for error in errors if entry.result.errors else ():
            if error.get("benchmark") == entry.result.benchmark and (name := str(error.get("id"))) not in rows[key]:
                prompt_number = prompts.setdefault(_question(name, entry, sources), len(prompts))
                rows[key][name] = name, "", prompt_number, "", None, "", None, 0, 0, {"Error": str(error.get("error"))}
        yield entry, list(rows[key].values())


def _row(record: dict[str, Any], prompt: int, entry: Entry) -> tuple[Any, ...]:
    output = record["output"] or ""
    if logprobs := record["logprobs"]:
        # JSON has no infinity, so an impossible option was written as null.
        figures = ["-inf" if one is None else f"{one:.3f}" for one in logprobs]
        options = zip(figures, record.get("options") or [""] * len(figures), strict=False)
        output = "\n".join(["Log-probabilities:", *map("\t".join, options)])
    more = {}
    for number, sample in enumerate(record.get("samples") or (), 1):
        more[f"Sample {number}"] = f"{sample['output']}\n\nAnswer: {sample['answer']}\nScore: {sample['score']}"
    if (turns := record.get("turns")) and turns[0]:
        more["Before the output"] = _text(turns[0])
    for metric, notes in (record.get("notes") or {}).items():
        shown = [one if isinstance(one, str) else orjson.dumps(one).decode() for one in notes if one is not None]
        more[f"Note of {metric}"] = "\n".join(shown)
    score = None if record["score"] is None or entry.result.average == "corpus" else round(record["score"], 9)
    flags = int(record["unparsed"]), int(record["truncated"])
    key = " | ".join(record["target"])
    return record["id"], record["subject"], prompt, output, record["answer"], key, score, *flags, more or None


def _text(prompt: str | list[dict[str, Any]]) -> str:
    if isinstance(prompt, str):
        return prompt
    paragraphs = []
    for message in prompt:
        content = message["content"]
        if not isinstance(content, str):
            content = "\n".join(part if isinstance(part, str) else "[image]" for part in content)
        paragraphs += [f"[{message['role']}]", content]
    return "\n\n".join(paragraphs[len(prompt) == 1 :])


def _question(name: str, entry: Entry, sources: Sources) -> str:
    """Stands in for a prompt that was not stored."""
    items = sources.items(entry)
    if items is None or name not in items.positions:
        return ""
    question = items[items.positions[name]].question
    parts = (
        "[The prompt was not stored. This is the item.]",
        question.context,
        question.text,
        lettered(question.choices),
    )
    return "\n\n".join(filter(None, parts))


def _pieces(prompts: list[str]) -> dict[str, Any]:
    numbers: dict[str, int] = {}
    split = [[numbers.setdefault(piece, len(numbers)) for piece in prompt.split("\n\n")] for prompt in prompts]
    pieces, uses = list(numbers), Counter(piece for prompt in split for piece in prompt)
    rarity = [(not piece.strip() or bool(_OPTIONS.match(piece)), uses[at]) for at, piece in enumerate(pieces)]
    # The list shows a prompt's last rare paragraph, which is its question: shots and instructions recur.
    questions = [min(reversed(prompt), key=rarity.__getitem__) for prompt in split]
    return {"pieces": pieces, "prompts": split, "questions": questions}
