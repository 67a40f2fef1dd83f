"""Strategies that choose the solved examples before a question."""

import functools
import random
from dataclasses import replace

from pydantic import Field

from ultracat import Ask, Setting, Step, Strategy, Task, stable_hash


class FixedShots(Strategy):
    """The first examples, the same for every item, so that all prompts share a prefix."""

    keep_twins: bool = Field(False, description="Allow an example that repeats the question.")

    async def solve(self, task: Task, ask: Ask, setting: Setting) -> Step:
        shots = setting.examples(task.question, self.keep_twins)[: setting.shots]
        return await ask(replace(task, shots=tuple(shots)))


class RandomShots(Strategy):
    """Examples drawn anew for each item, from the run's seed and the item's id."""

    async def solve(self, task: Task, ask: Ask, setting: Setting) -> Step:
        examples = setting.examples(task.question)
        draw = random.Random(stable_hash("shots", setting.seed, task.question.id))
        picks = draw.sample(range(len(examples)), min(setting.shots, len(examples)))
        return await ask(replace(task, shots=tuple(examples[pick] for pick in picks)))


class LeaderboardShots(Strategy):
    """The draws of Open LLM Leaderboard v1, where one generator served all items in turn."""

    async def solve(self, task: Task, ask: Ask, setting: Setting) -> Step:
        question = task.question
        examples = setting.examples(question, keep_twins=True)
        if question.id not in self._draws:
            # One item's shots depend on every draw before it, so all are replayed once.
            draw, ids = random.Random(42), list(setting.ids(question))
            draw.shuffle(ids)
            self._draws.update((item, draw.sample(range(len(examples)), setting.shots)) for item in ids)
        return await ask(replace(task, shots=tuple(examples[pick] for pick in self._draws[question.id])))

    @functools.cached_property
    def _draws(self) -> dict[str, list[int]]:
        return {}
