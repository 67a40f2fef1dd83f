"""The one item type that every benchmark is normalised to."""

import hashlib
import string
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from ultracat.data.images import Image as Image
from ultracat.data.messages import Message
from ultracat.data.parts import Tool, tools_text
from ultracat.data.rubrics import Criterion

LETTERS = string.ascii_uppercase


class Turn(NamedTuple):
    """An earlier turn that holds only text."""

    role: Literal["system", "user", "assistant"]
    text: str


@dataclass(frozen=True, slots=True)
class Question:
    """All of an item that a template, a strategy or the model may see."""

    id: str
    text: str
    choices: tuple[str, ...] = ()
    context: str = ""
    subject: str = ""
    concepts: tuple[str, ...] = ()
    passage_id: str = ""
    problem_id: str = ""
    images: tuple[Image, ...] = ()
    extra: Mapping[str, Any] = field(default_factory=dict)
    # The conversation before the question. The engine puts it into the prompt, so a template need not.
    # A turn that holds tool calls or their results is a whole message.
    history: tuple[Turn | Message, ...] = ()
    # The functions that the model may call in its reply.
    tools: tuple[Tool, ...] = ()
    # The calls that have already followed the question, and their results. The engine puts them into the prompt.
    tool_turns: tuple[Message, ...] = ()

    @property
    def cluster(self) -> str:
        """A name that items with one passage or problem share. It is empty for an item that stands alone."""
        shared = self.passage_id or self.problem_id
        # An id that starts with a slash holds across subjects, as for the translations of one problem.
        scope = "" if shared.startswith("/") else self.subject
        return f"{stable_hash(scope, shared):x}" if shared else ""


@dataclass(frozen=True, slots=True)
class Target:
    """An item's key. `answers` are accepted texts, which for multiple choice are the letters of `correct`."""

    answers: tuple[str, ...] = ()
    correct: tuple[int, ...] = ()
    solution: str = ""
    extra: Mapping[str, Any] = field(default_factory=dict)
    # What the item is worth, where a benchmark gives points.
    points: float = 1.0
    # The criteria by which a judge grades the reply.
    rubric: tuple[Criterion, ...] = ()


@dataclass(frozen=True, slots=True)
class Item:
    """A question with its key."""

    question: Question
    target: Target

    def content_hash(self) -> int:
        """Identifies the item by what it asks and accepts, whatever its id or the order of its options."""
        question, target = self.question, self.target
        key = [question.choices[index] for index in target.correct] or target.answers
        key = [*key, *(f"{criterion.points} {criterion.text}" for criterion in target.rubric)]
        images = (image.sha256 for image in question.images)
        asked = *(turn.text for turn in question.history), question.context, question.text
        tools = [tools_text(question.tools)] if question.tools else []
        later = (turn.text for turn in question.tool_turns)
        return stable_hash(*asked, *sorted(question.choices), "", *sorted(key), *images, *tools, *later)


def label(position: int) -> str:
    """Returns an option's letter, or its number if it comes after Z."""
    return LETTERS[position] if position < len(LETTERS) else str(position + 1)


def stable_hash(*parts: object) -> int:
    """Returns 63 bits that are the same in every process and release. Banks store them."""
    text = "\x1f".join(" ".join(str(part).split()) for part in parts)
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest()) >> 1
