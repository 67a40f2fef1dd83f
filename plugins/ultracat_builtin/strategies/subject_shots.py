"""Shots of the question's own subject, where one split holds the examples of all subjects."""

import functools
import itertools
from dataclasses import replace

from ultracat import Ask, Question, Setting, Step, Strategy, Task, UserError


class SubjectShots(Strategy):
    """The first examples of the question's subject."""

    async def solve(self, task: Task, ask: Ask, setting: Setting) -> Step:
        subject = task.question.subject
        everything, examples = setting.examples(Question("", "", subject=subject)), setting.examples(task.question)
        if subject not in self._starts:
            self._starts[subject] = next(
                (at for at, one in enumerate(everything) if one.question.subject == subject), 0
            )
        # Each twin that is left out may move the start forward by one.
        start = max(0, self._starts[subject] - (len(everything) - len(examples)))
        later = (examples[at] for at in range(start, len(examples)))
        shots = tuple(itertools.islice((one for one in later if one.question.subject == subject), setting.shots))
        if len(shots) < setting.shots:
            raise UserError(f"the subject '{subject}' has {len(shots)} examples, too few for {setting.shots} shots")
        return await ask(replace(task, shots=shots))

    @functools.cached_property
    def _starts(self) -> dict[str, int]:
        return {}
