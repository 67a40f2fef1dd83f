from dataclasses import replace

from pydantic import Field

from ultracat import Ask, Setting, Step, Strategy, Task


class Remind(Strategy):
    """Puts a reminder before the prompt."""

    text: str = Field("A letter before a greater one is subtracted.", description="The reminder.")

    async def solve(self, task: Task, ask: Ask, setting: Setting) -> Step:
        return await ask(replace(task, preface=f"{self.text}\n\n{task.preface}".rstrip()))
