"""Grades code by running it."""

import os

import yaml
from pydantic import Field, PrivateAttr

from ultracat import Answer, Choice, Grade, Grading, Item, Metric, Program, Sandbox, UserError

_DEFAULTS = Program("", "")


class Sandboxed(Metric):
    """The base of the metrics that run code."""

    sandbox: Choice | None = Field(None, description="By default ULTRACAT_SANDBOX, or else the best that works.")
    sleep_seconds: float = Field(_DEFAULTS.sleep_seconds, gt=0, description="Limit on time asleep or blocked.")

    _sandbox: Sandbox = PrivateAttr()

    def unsafe_options(self) -> set[str]:
        return {"sandbox"}

    async def open(self, grading: Grading) -> None:
        self._sandbox = await grading.component("sandboxes", self.sandbox or sandbox_from_environment())


class Tests(Sandboxed):
    """Runs the answer and then the item's `target_extra.tests` in a sandbox. It passes if they end without error."""

    cpu_seconds: float | None = Field(
        None, gt=0, description=f"By default the item's `target_extra.cpu_seconds`, or else {_DEFAULTS.cpu_seconds:g}."
    )

    async def grade(self, answer: Answer, item: Item) -> Grade:
        key = item.target.extra
        if not isinstance(key.get("tests"), str) or not key["tests"].strip():
            raise UserError(f"the metric 'tests' needs Python in `target_extra.tests`, and {item.question.id} has none")
        cpu_seconds = self.cpu_seconds or float(key.get("cpu_seconds", _DEFAULTS.cpu_seconds))
        verdict = await self._sandbox.run(Program(answer.text or "", key["tests"], cpu_seconds, self.sleep_seconds))
        return Grade(float(verdict.passed), verdict.reason or None)


def sandbox_from_environment() -> Choice:
    try:
        return Choice.model_validate(yaml.safe_load(os.environ.get("ULTRACAT_SANDBOX") or "best"))
    except (yaml.YAMLError, ValueError):
        raise UserError("ULTRACAT_SANDBOX must be a sandbox's name, or read like {name: best, workers: 4}") from None
