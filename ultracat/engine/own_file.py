"""Makes a benchmark of a user's file of questions, with protocols that fit its answers."""

import hashlib
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ultracat.components.benchmark import Benchmark
from ultracat.components.options import validate
from ultracat.data.items import LETTERS
from ultracat.engine.own_cells import KEY_READINGS, NUMBER_READINGS, is_flagged
from ultracat.engine.own_columns import Headings, columns_of_file
from ultracat.engine.own_layouts import layout_of
from ultracat.engine.own_leftovers import refuse_leftovers
from ultracat.engine.own_numbers import NUMBER, doubt_about, other_notation
from ultracat.engine.own_rows import read_questions, reading_of_keys
from ultracat.errors import UserError
from ultracat.store.exclusion_list import read_list

__all__ = ["benchmark_of_file", "columns_of_file"]

_SHOTS = 5
# Fewer contexts than this are instructions rather than passages, and too few to estimate an error from.
_PASSAGES = 10
_LONG_ANSWER_WORDS = 12
_PADDED = re.compile(r"\d+\.\d+0")
_VERSION = re.compile(r"\b(?:versions?|releases?|released|section|chapter|clause)\b|版本", re.IGNORECASE)
_AMOUNT = re.compile(r"[$€£¥%]|\b(?:how (?:much|many)|dollars?|euros?|costs?|price|decimal|round)", re.IGNORECASE)
_REMEMBERED = 64
# Without punctuation, 1.5 would equal 15 and C++ would equal C.
_SIGNS = re.compile(r"[\d+#<>=^*/\\$%&@_|~\[\]{}]")
_HOW_COMPARED = {
    "numbers": "as numbers",
    "boxed": "by the value that their solutions box",
    "words": "without case, punctuation or a leading article",
    "texts": "as typed, in any letter case",
}
_made: dict[tuple[Any, ...], Benchmark] = {}


def benchmark_of_file(path: Path, columns: Mapping[str, Any]) -> Benchmark:
    """`columns` names a column for some roles; the others are recognised. Its paths start at the file's folder.

    Under `exclude` it may name an exclusion list, whose rows are left out where they are unfit to be asked.
    """
    columns = dict(columns)
    listed = read_list(Path(listing)) if (listing := columns.pop("exclude", None)) else ()
    name = Path(re.sub(r"(?i)\.gz$", "", path.name)).stem
    excused = frozenset(entry.id for entry in listed if entry.is_for(name))
    try:
        with path.open("rb") as file:
            key = path, hashlib.file_digest(file, "sha256").digest(), repr(columns), excused
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from None
    # A run asks for its benchmark several times, and making it takes a pass or two over the file.
    if key not in _made:
        if len(_made) >= _REMEMBERED:
            _made.clear()
        _made[key] = validate(Benchmark, _benchmark(path, columns, excused), str(path))
    return _made[key].model_copy(deep=True)


def _benchmark(path: Path, columns: Mapping[str, Any], excused: frozenset[str]) -> dict[str, Any]:
    headings = Headings(path)
    if not columns and (layout := layout_of(path, headings.all)):
        return {"description": f"Tasks from {path}", "source": {"name": "table", "path": path.name}, **layout}
    roles = headings.roles(columns)
    headings.require("answer", roles)
    if "answer" not in columns:
        headings.refuse_rival_keys(roles)
    refuse_leftovers(headings, roles, columns)
    reading, options = headings.split_reading(columns.get("answer"))[1], roles.get("choices", [])
    if reading not in (None, *(KEY_READINGS if options else ("text", "list", *NUMBER_READINGS))):
        raise UserError(f"{path}: ':{reading}' does not fit questions with{'' if options else 'out'} options")
    # Where the right option has a column of its own, it would always be A.
    key_first = len(options) > 1 and roles["answer"] in options
    if options and not is_flagged(roles["answer"]):
        reading = reading or ("text" if key_first else reading_of_keys(path, roles))
    survey = _Survey()
    for question in read_questions(path, roles, reading, excused):
        survey.add(question)
    if not survey.rows:
        raise UserError(f"{path} has no question that can be asked")
    kind = "choices" if options else "texts" if reading == "text" else survey.kind(path, roles["answer"], reading)
    fields = {"text": "question", "problem_id": "problem"} | {name: name for name in ("id", "context", "subject")}
    fields |= {"choices": "choices", "correct": "correct"} if options else {"answers": "answers"}
    fields |= {"solution": "solution"} | ({"passage_id": "context"} if len(survey.contexts) >= _PASSAGES else {})
    source: dict[str, Any] = {"name": "table", "path": path.name, "columns": roles, "reading": reading}
    if survey.unfit:
        source["excused"], fields["keep"] = survey.unfit, "usable"
    if kind == "boxed":
        fields["solution"] = "answers[0]"
    asking = _multiple_choice() if options else _boxed() if kind == "boxed" else _open(kind, survey.solved)
    if "image" in roles:
        fields["images"] = "images"
        # Only messages carry images.
        asking = {"protocols": {name: one for name, one in asking["protocols"].items() if one.get("chat")}}
    notes = [_taken(roles, headings.unused(roles)), *survey.notes(kind, reading, key_first)]
    return {
        "description": f"{survey.rows:,} question{'s' * (survey.rows > 1)} from {path}",
        "caveat": " ".join(notes),
        "source": source,
        "fields": fields,
        "shuffle_choices": key_first,
        **asking,
    }


@dataclass
class _Survey:
    """What one pass over the questions finds out."""

    rows: int = 0
    solved: bool = True
    texts: int = 0
    all_figures: bool = True
    all_boxed: bool = True
    first_key: str = ""
    # Keys such as 1.10 that may be no amounts, each with its first row, and keys such as 1.1.
    padded: dict[str, int] = field(default_factory=dict)
    decimals: set[str] = field(default_factory=set)
    versions: bool = False
    unfit: list[str] = field(default_factory=list)
    first_text: str = ""
    signs: bool = False
    long_answers: int = 0
    several_right: int = 0
    right_places: set[int] = field(default_factory=set)
    contexts: set[str] = field(default_factory=set)

    def add(self, question: Mapping[str, Any]) -> None:
        if not question["usable"]:
            self.unfit.append(question["id"])
            return
        self.rows += 1
        self.solved &= bool(question["solution"])
        if question["context"] and len(self.contexts) < _PASSAGES:
            self.contexts.add(question["context"])
        self.right_places.update(question.get("correct", ()))
        self.several_right += len(question.get("correct", ())) > 1
        if "answers" in question:
            self._add_answers(question, question["answers"])

    def _add_answers(self, question: Mapping[str, Any], answers: list[str]) -> None:
        self.long_answers += all("\n" in key or len(key.split()) > _LONG_ANSWER_WORDS for key in answers)
        self.texts += not all(map(NUMBER.fullmatch, answers))
        self.all_boxed &= "\\boxed" in answers[0] or "\\fbox" in answers[0]
        for key in answers:
            self.signs |= bool(_SIGNS.search(key))
            if not NUMBER.fullmatch(key):
                self.all_figures = self.all_figures and other_notation(key) is not None
                self.first_key = self.first_key or key
                self.first_text = self.first_text or f"row {question['row']}: the answer '{key[:40]}'"
            elif _PADDED.fullmatch(key) and not _AMOUNT.search(question["question"]):
                self.padded.setdefault(key, question["row"])
                self.versions |= bool(_VERSION.search(question["question"]))
            elif "." in key:
                self.decimals.add(key)

    def kind(self, path: Path, column: str, reading: str | None) -> str:
        as_typed = f"--set 'answer={column}:text'"
        if reading in NUMBER_READINGS:
            return "numbers"
        if self.all_boxed:
            return "boxed"
        if self.texts and self.all_figures:
            mark, _ = other_notation(self.first_key) or ("point", "")
            raise UserError(
                f"{path}, {self.first_text} {doubt_about(self.first_key)}. If so, give --set 'answer={column}:{mark}'. "
                f"To compare the answers as typed, give {as_typed}."
            )
        if self.texts:
            return "texts" if self.signs else "words"
        if self.versions or (self.padded and _VERSION.search(column)):
            return "texts"
        for key, row in self.padded.items():
            if (short := key.rstrip("0")) in self.decimals:
                raise UserError(
                    f"{path}, row {row}: the answer is {key}, and another row's is {short}. If they differ, as "
                    f"versions do, give {as_typed}. If they are one number, give --set 'answer={column}:point'."
                )
        return "numbers"

    def notes(self, kind: str, reading: str | None, shuffled: bool) -> Iterator[str]:
        if kind != "choices":
            yield f"Answers are compared {_HOW_COMPARED[kind]}."
        elif shuffled:
            yield "The options are shuffled."
        elif reading:
            yield f"Each key is {KEY_READINGS[reading]}."
        if self.unfit:
            yield (
                f"Left out of every score, as they are excluded and unfit to be asked: {', '.join(self.unfit[:20])}"
                + (f" and {len(self.unfit) - 20:,} more." if len(self.unfit) > 20 else ".")
            )
        if kind == "numbers" and self.padded and not reading:
            key, row = next(iter(self.padded.items()))
            yield f"So {key.rstrip('0').rstrip('.')} counts for {key} in row {row}, unless you add :text to its column."
        if 0 < self.texts < self.rows / 2 and reading != "text":
            yield f"Warning: most are numbers, but in {self.first_text} is none, so 2.50 does not match 2.5."
        if self.several_right:
            yield f"Several options are right in {self.several_right:,} of the rows, and any of them counts."
        if len(self.right_places) == 1 and self.rows > _SHOTS and not shuffled:
            yield f"Warning: the key is always {LETTERS[min(self.right_places)]}. Give --set shuffle_choices=true."
        if self.long_answers and kind != "boxed":
            yield f"Warning: {self.long_answers:,} of the answers are too long for a reply to match them exactly."


def _taken(roles: Mapping[str, Any], unused: list[str]) -> str:
    def quoted(headings: str | list[str]) -> str:
        return ", ".join(f"'{heading}'" for heading in ([headings] if isinstance(headings, str) else headings[:26]))

    taken = "; ".join(f"{role} from {quoted(headings)}" for role, headings in roles.items())
    return f"Took {taken}." + (f" Not used: {quoted(unused)}." if unused else "")


def _multiple_choice() -> dict[str, Any]:
    letter = {"postprocessors": "letter", "metrics": "exact_match"}
    chat = {**letter, "chat": True, "template": "chat_letter", "max_tokens": 512}
    base = {**letter, "template": "lettered", "max_tokens": 16, "stop": ["\n\n"]}
    likelihood = {"mode": "likelihood", "template": "question_answer", "metrics": ["acc_norm", "acc"]}
    protocols = {
        "letter": {**chat, "description": "A chat model names the letter"},
        "cot": {
            **chat,
            "description": "A chat model reasons, then names the letter",
            "template": {"name": "chat_letter", "reason": True},
            "max_tokens": 2048,
        },
        "likelihood": {**likelihood, "description": "Zero-shot likelihood of each option"},
        "few-shot": {**likelihood, "description": "Likelihood of each option, after five other rows", "shots": _SHOTS},
        "letter-likelihood": {
            **likelihood,
            "description": "Zero-shot likelihood of each letter",
            "template": "lettered",
            "metrics": "acc",
        },
        "zero-shot-letter": {**base, "description": "A base model writes the letter"},
        "few-shot-letter": {**base, "description": "The same, after five other rows", "shots": _SHOTS},
    }
    return {"protocols": protocols, "defaults": {"chat": "letter", "base": ["likelihood", "zero-shot-letter"]}}


def _boxed() -> dict[str, Any]:
    scoring = {"postprocessors": "boxed", "metrics": "math_equivalence"}
    chat = {"description": "A chat model reasons, then boxes its answer", "chat": True, "template": "chat_boxed"}
    base = {"description": "A base model does, after four other rows", "template": "problem_solution", "shots": 4}
    protocols = {
        "chat": {**scoring, **chat, "max_tokens": 3072},
        "few-shot": {**scoring, **base, "max_tokens": 1024, "stop": ["Problem:"]},
    }
    return {"protocols": protocols, "defaults": {"chat": "chat", "base": "few-shot"}}


def _open(kind: str, solved: bool) -> dict[str, Any]:
    base: dict[str, Any] = {"template": "question_answer", "fields": {"solution": "none"}}
    if kind == "numbers":
        scoring: dict[str, Any] = {"postprocessors": "number", "metrics": "exact_match"}
        chat = {"description": "A chat model reasons, then gives the number", "template": "chat_number"}
        base |= {"max_tokens": 256, "stop": ["\n\n", "Question:"]}
    else:
        stated = {"name": "answer_is", "otherwise": "first_line"}
        scoring = {
            "postprocessors": [stated, "phrase"] if kind == "words" else [stated],
            "metrics": [{"name": "exact_match", "ignore_case": True}, {"name": "f1", "signs": True}],
        }
        chat = {"description": "A chat model gives the answer alone", "template": "chat_short_answer"}
        base |= {"max_tokens": 64, "stop": ["\n"]}
    few_shot = {**base, **scoring, "shots": _SHOTS}
    protocols = {
        "chat": {**chat, **scoring, "chat": True, "max_tokens": 1024 if kind == "numbers" else 256},
        "zero-shot": {**base, **scoring, "description": "A base model writes the answer"},
        "few-shot": {**few_shot, "description": "The same, after five other rows"},
    }
    if kind == "numbers" and solved:
        worked = {"template": "step_by_step", "fields": {}, "max_tokens": 512, "stop": ["Question:"]}
        protocols["cot"] = {**few_shot, **worked, "description": "A base model reasons, after five worked rows"}
    return {"protocols": protocols, "defaults": {"chat": "chat", "base": "zero-shot"}}
