"""What the metrics of a run share: sandboxes, the judge, and the person who grades."""

import contextlib
import re
from collections.abc import Awaitable, Callable, Iterator
from typing import Any

from ultracat.components.building import build
from ultracat.components.options import Choice
from ultracat.data.items import Item
from ultracat.data.results import Answer, Judging, note_about
from ultracat.engine.config import RunConfig
from ultracat.errors import UserError
from ultracat.models.budget import Budget
from ultracat.models.judge import Judge

# Given NAME:PROTOCOL, an answer and its item, this waits for a person's score.
AskPerson = Callable[[str, Answer, Item], Awaitable[float]]


class GradingResources:
    """Opens each resource when a metric first asks for it. Closing the stack closes them all."""

    def __init__(
        self, stack: contextlib.AsyncExitStack, config: RunConfig, budget: Budget, person: AskPerson | None
    ) -> None:
        self.stack = stack
        self.person = person
        self.has_judge = config.judge is not None
        self.judge: Judge | None = None
        # The description of the model whose answers are graded.
        self.model: dict[str, Any] = {}
        self._config = config
        self._budget = budget
        self._components: dict[tuple[str, str], Any] = {}

    async def component(self, kind: str, choice: Choice) -> Any:
        key = kind, choice.model_dump_json()
        if key not in self._components:
            self._components[key] = component = build(kind, choice)
            self.stack.push_async_callback(component.close)
            await component.open()
        return self._components[key]

    async def open_judge(self, benchmark: str) -> Judge:
        config = self._config
        if config.judge is None:
            raise UserError(f"{benchmark} is scored by a judge. Name one with --judge BACKEND:NAME")
        if self.judge is None:
            try:
                self.judge = await Judge.open(config.judge, self.stack, config.retries, self._budget)
            except UserError as error:
                # A back end words its advice for the evaluated model.
                advice = re.sub(r"--base-url( URL)?", "--set judge.base_url=URL", str(error))
                raise UserError(advice.replace("--model ", "--judge ")) from None
            if self.judge.is_same_as(self.model) and not config.allow_self_judge:
                raise UserError(
                    f"{config.judge.name} would judge itself, and models favour their own answers. "
                    "Name another judge, or give --set allow_self_judge=true"
                )
        return self.judge

    def judging(self) -> Judging | None:
        if (judge := self.judge) is None:
            return None
        client = judge.client
        counts = client.requests, client.cache_hits, judge.prompt_tokens, judge.completion_tokens
        return Judging(client.name, judge.is_same_as(self.model), *counts, client.account.cost)

    def notes(self, judged: bool = True) -> Iterator[str]:
        """`judged` is false where no score rests on the judge, even if it was opened."""
        if self.judge is None or not judged:
            if self._config.judge is not None:
                yield "No metric of this run asks a judge, so --judge had no effect."
            return
        backend = self.judge.client.backend
        yield from (note_about("The judge", backend.redact(note)) for note in backend.notes())
        if self.judge.is_same_as(self.model):
            yield "Warning: the model judged its own answers."
        yield (
            "The judge has not been checked against people, and the interval leaves its mistakes out. "
            "Grade a sample with `ultracat review`, then run `ultracat agreement`."
        )
