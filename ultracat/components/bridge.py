"""The interface through which another tool's tasks run as benchmarks."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Protocol

from pydantic import Field

from ultracat.components.backend import Backend, ModelInfo
from ultracat.components.evaluator import Evaluator
from ultracat.components.options import Choice, Options
from ultracat.data.items import Item
from ultracat.data.requests import Reply, Request


class Client(Protocol):
    """A model that is ready for requests. Its requests are cached, retried, counted and charged to the budget."""

    name: str
    backend: Backend
    info: ModelInfo

    async def ask(self, request: Request) -> tuple[Reply, bool]:
        """Returns the reply, and whether it came from the cache. Let its exceptions out of `evaluate` as they are."""


class RunContext(Protocol):
    """What a bridge's evaluator may ask of the run."""

    seed: int
    model: Client
    # Whether the user named a judge.
    has_judge: bool

    async def judge(self) -> Client:
        """Returns the run's judge, or raises UserError. Call it first in `open`, so that the folder records it."""

    async def component(self, kind: str, choice: Choice) -> Any:
        """Returns an open component, such as a sandbox. The run closes it."""

    def folder(self) -> Path:
        """Returns a folder for the task's own files, inside the run folder. It is there from the first `evaluate`."""


@dataclass(frozen=True)
class TaskInfo:
    """What a bridge knows of a task before it has a model."""

    # The name of the main metric.
    metric: str
    average: Literal["items", "subjects"] = "items"
    # What a reader must know before trusting the score.
    caveat: str = ""
    # The path of a bank, or the name of an installed benchmark whose bank it shares.
    bank: Path | str | None = None


class Bridge(Options, ABC):
    """One task of another tool, named as BRIDGE:TASK. Its fields are the settings that `--set` may give."""

    name: str = Field(description="The task, as the other tool names it.")

    def members(self) -> list[str]:
        """If the name stands for several tasks that are scored apart, returns their names."""
        return []

    @abstractmethod
    def info(self) -> TaskInfo:
        """Describes the task, or raises UserError."""

    @abstractmethod
    def items(self) -> Iterable[Item]:
        """Gives the task's items, always in the same order and with the same ids."""

    @abstractmethod
    def evaluator(self, run: RunContext) -> Evaluator:
        """Returns what scores the items. The engine adds the data, the settings and the judge to its `measured`."""
