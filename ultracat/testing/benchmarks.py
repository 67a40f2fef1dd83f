"""The contracts of loaders, benchmarks and suites."""

import itertools
import tempfile
from collections.abc import Mapping
from contextvars import ContextVar
from os import PathLike
from pathlib import Path
from typing import Any

from ultracat.benchmarks.job import Job
from ultracat.benchmarks.lookup import components_of, find_benchmark, find_suite, split_benchmark
from ultracat.benchmarks.resolving import resolve
from ultracat.commands.arguments import run_config
from ultracat.components.building import build, build_template
from ultracat.components.interfaces import Ask, Setting, Strategy
from ultracat.data.items import Question, label
from ultracat.data.parts import ToolCall
from ultracat.data.requests import LikelihoodRequest, Reply, Request, Step, Task, before_stop
from ultracat.engine.grader import Grader
from ultracat.hookspecs import Register, hookimpl
from ultracat.registry import add_plugin
from ultracat.store.bank_file import read_bank
from ultracat.testing.contract import Given, checking, choice_of, made, require
from ultracat.testing.scripted import Script, likeliest, text_of

_MOST_ROWS = 1000
_ASKED: ContextVar[str] = ContextVar("asked")


def check_loader(
    loader: Given, split: str = "test", subject: str | None = None, folder: str | PathLike[str] = "."
) -> None:
    """Check that a loader yields mappings with text keys, and the same ones in the same order each time."""
    with checking("loaders", loader):
        one = made("loaders", loader)
        first, second = (list(itertools.islice(one.rows(split, subject, Path(folder)), _MOST_ROWS)) for _ in range(2))
        require(first, f"it gave no rows for the split '{split}'")
        mappings = all(isinstance(row, Mapping) and all(isinstance(key, str) for key in row) for row in first)
        require(mappings, "each row must map the names of columns to values")
        require(first == second, "it must give the same rows in the same order each time")


def check_benchmark(benchmark: str | PathLike[str], items: int = 24, **settings: Any) -> None:
    """Check that each protocol builds, and that on `items` items the key scores 1 and a wrong answer does not.

    With `items=0` no data is loaded, which suits a judge's benchmark. `settings` are a protocol's. With an
    `environment`, only the protocols that can have one are checked.
    """
    with checking("benchmarks", benchmark):
        _, source, named = split_benchmark(str(benchmark))
        for protocol in [named] if named else _protocols(source, bool(settings.get("environment"))):
            choice = {"name": f"{source}:{protocol}", **settings}
            job = resolve(run_config([choice], "scripted:oracle", None, {}).benchmarks[0], None)
            for kind, one in components_of(job.benchmark, job.protocol):
                if kind == "templates":
                    build_template(one, job.folder).join(Question("", ""))
                else:
                    build(kind, one)
            if not job.protocol.external:
                Grader(job, None)
            bank = read_bank(job.bank_path) if job.bank_path else None
            if items and bank and bank.hashes is not None:
                fitting = {item.content_hash() for item in job.items} & set(bank.hashes.tolist())
                require(fitting, f"{job.bank_path} knows none of its items. Calibrate it again, with --benchmark.")
            # A whole text has no key, and another harness keeps its own.
            if items and not (job.protocol.rolling or job.protocol.external):
                _check_scores(job, choice, items)


def check_suite(suite: str) -> None:
    """Check that each benchmark and protocol of a suite exists, and is named once."""
    with checking("suites", suite):
        found = find_suite(suite)
        require(found, "it is not installed")
        names = found.benchmarks if found else []
        require(len(set(names)) == len(names), "it names a benchmark twice")
        for name in names:
            resolve(choice_of(name), None)


def _protocols(source: str, with_environment: bool) -> list[str]:
    protocols = find_benchmark(source)[0].protocols
    chats = [name for name, one in protocols.items() if one.chat and one.mode == "generate"]
    return chats if with_environment and chats else list(protocols)


def _check_scores(job: Job, choice: dict[str, Any], items: int) -> None:
    strategies = [*(one.model_dump() for one in job.protocol.strategies), "scripted_oracle"]
    scores = []
    for right in (True, False):
        with tempfile.TemporaryDirectory() as folder:
            run = _Oracle(job, right).run(choice, limit=items, cache=False, strategies=strategies, out=folder)
            errors = Path(folder, "errors.jsonl")
            require(run.complete, f"under {job.protocol_name}, items failed: {errors.exists() and errors.read_text()}")
        scores.append(run.results[0].score)
    best, worst = (score or 0.0 for score in scores)
    require(best > 0.999, f"under {job.protocol_name}, answering with the key scores only {best:.2f}")
    require(worst < 0.5, f"under {job.protocol_name}, wrong answers score {worst:.2f}")


class _Oracle(Script):
    """Answers as the template would show the item if it were a shot, or else wrongly."""

    def __init__(self, job: Job, right: bool) -> None:
        super().__init__(str, chat=True)
        self._items, self._right = job.items, right
        variants = job.protocol.variants().items()
        self._templates = {subject: build_template(one.template, job.folder) for subject, one in variants}

    def reply(self, request: Request) -> Reply:
        item = self._items[self._items.positions[_ASKED.get()]]
        flags = [(at in item.target.correct) == self._right for at in range(len(item.question.choices))]
        if isinstance(request, LikelihoodRequest):
            reply = likeliest(flags)
            givens = (0.0,) * (len(request.options) - len(flags))
            return Reply(logprobs=reply.logprobs + givens, greedy=reply.greedy)
        if (calls := item.target.extra.get("expected_calls")) is not None:
            return Reply(
                "Here you are.", tool_calls=calls if self._right else (*calls, ToolCall("wrong", "zzyzx", "{}"))
            )
        if not self._right:
            return Reply(f"Answer: {label(flags.index(True))}" if any(flags) else "Zzyzx 987654321")
        template = self._templates.get(item.question.subject, self._templates[""])
        prompt = template.render(Task(item.question, shots=(item,)), chat=True)
        shown = [one for one in prompt if not isinstance(one, str) and one.role == "assistant"]
        return Reply(before_stop(text_of(tuple(shown[:1])), request.stop)[0])


class _ItemAnnouncer(Strategy):
    """Tells the scripted model which item it is asked."""

    async def solve(self, task: Task, ask: Ask, setting: Setting) -> Step:
        _ASKED.set(task.question.id)
        return await ask(task)


class _OracleHooks:
    @hookimpl
    def ultracat_strategies(self, register: Register) -> None:
        register("scripted_oracle", _ItemAnnouncer)


add_plugin(_OracleHooks(), __name__)
