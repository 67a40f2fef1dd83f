"""Has Inspect run each chosen sample, and answers its calls with the run's model and judge."""

import asyncio
import contextlib
import copy
import logging
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from inspect_ai import eval_async, task_with
from inspect_ai._eval.task.images import capture_task_input_media, materialize_sample_input
from inspect_ai.log import EvalLog, EvalSample, transcript
from inspect_ai.log._samples import sample_active
from inspect_ai.model import GenerateConfig, ModelOutput
from inspect_ai.tool import ToolChoice, ToolInfo
from inspect_ai.util._display import init_display_type

from ultracat import (
    Client,
    Evaluator,
    GenerationRequest,
    Item,
    Metric,
    Outcome,
    PromptTooLongError,
    Reply,
    RequestError,
    RunContext,
    Sample,
    UserError,
    as_json,
    images_of,
    stable_hash,
)
from ultracat_builtin.bridges.inspect import models
from ultracat_builtin.bridges.inspect.feed import Feed
from ultracat_builtin.bridges.inspect.isolation import check_isolation
from ultracat_builtin.bridges.inspect.settings import Settings
from ultracat_builtin.bridges.inspect.tasks import LoadedTask


class _Mean(Metric):
    @property
    def gains_from_samples(self) -> bool:
        # Inspect's reducer needs all of a sample's epochs at once.
        return False


class _Reduced(_Mean):
    @property
    def is_mean_of_samples(self) -> bool:
        return False


@dataclass
class _Calls:
    """What one epoch of a sample has asked. The replies are the evaluated model's."""

    first: GenerationRequest | None = None
    replies: list[Reply] = field(default_factory=list)
    repeats: Counter[int] = field(default_factory=Counter)
    cached: bool = True
    sampled: bool = False
    # A solver may catch this, and go on to a wrong answer. The item fails all the same.
    failure: Exception | None = None


class InspectEvaluator(Evaluator):
    def __init__(self, options: Settings, loaded: LoadedTask, run: RunContext) -> None:
        self._options, self._loaded, self._run = options, loaded, run
        self.metrics = {score.name: _Mean() if score.averages_epochs else _Reduced() for score in loaded.scores}
        self.samples = options.samples or loaded.task.epochs or 1
        self._feed = Feed(self._eval)
        self._calls: dict[tuple[str, int], _Calls] = {}
        self._judge: Client | None = None

    async def open(self) -> None:
        task, model = self._loaded.task, self._run.model
        if not model.info.chat:
            raise UserError(f"{task.name} needs a chat model, and '{model.name}' counts as a base model")
        check_isolation(task, self._options.unsandboxed)
        # Most tasks do not say beforehand whether they will ask another model.
        if self._run.has_judge or any("model_graded" in score.scorer for score in self._loaded.scores):
            self._judge = await self._run.judge()

    async def close(self) -> None:
        await self._feed.close()

    def measured(self) -> dict[str, Any]:
        return {"task_version": self._loaded.task.version, "task_code": self._loaded.digest}

    async def evaluate(self, item: Item, earlier: Outcome | None) -> Outcome:
        sample, scores = self._loaded.samples[item.question.id], self._loaded.scores
        # Inspect reads the image files only of the samples that a task starts with.
        sample = await materialize_sample_input(sample, capture_task_input_media([sample]))
        numbers = range(1, self.samples + 1)
        epochs: list[EvalSample] = await asyncio.gather(*(self._feed.run(sample, number) for number in numbers))
        calls = [self._calls.pop((str(sample.id), number), _Calls()) for number in numbers]
        for epoch, own in zip(epochs, calls, strict=True):
            if own.failure or epoch.error:
                raise own.failure or RequestError(epoch.error.message if epoch.error else "")
        outcome = Outcome(scores={score.name: score.of(epochs) for score in scores})
        samples = [self._sample(epoch) for epoch in epochs]
        outcome.output, outcome.answer, outcome.cut_off = samples[0].output, samples[0].answer, samples[0].cut_off
        outcome.prompt = as_json(calls[0].first.prompt if calls[0].first else None)
        outcome.truncated = any(one.cut_off and not one.score for one in samples)
        outcome.samples = samples if len(samples) > 1 else None
        outcome.cached, outcome.sampled = all(own.cached for own in calls), any(own.sampled for own in calls)
        for own in calls:
            for reply in own.replies:
                outcome.add_usage(reply)
        return outcome

    def _sample(self, epoch: EvalSample) -> Sample:
        main, text = self._loaded.scores[0], epoch.output.completion
        cut_off = not epoch.output.empty and epoch.output.stop_reason in ("max_tokens", "model_length")
        return Sample(text, cut_off, (epoch.scores or {})[main.scorer].answer or text, main.of_epoch(epoch))

    async def _eval(self) -> list[EvalLog]:
        options, model, concurrency = self._options, self._loaded.model, self._run.model.info.concurrency
        model.api.model_name = self._run.model.name
        models.answer.set(self._answer)
        init_display_type("none")
        task = task_with(copy.copy(self._loaded.task), dataset=self._feed, model=model, early_stopping=None)
        task.epochs = self.samples
        has_sandbox = bool(task.sandbox) or any(sample.sandbox for sample in self._loaded.samples.values())
        with models.routed(), models.without_unused_sdks(task), _log_level_kept():
            return await eval_async(
                task,
                model=model,
                log_dir=str(self._run.folder()),
                log_level="error",
                # Inspect would size this by the samples that it starts with, which are none, and so copy its whole
                # log after each sample. It also writes whatever has waited for a minute.
                log_buffer=max(100, len(self._loaded.samples) // 20),
                # Showing samples as they run takes a quarter of Inspect's time, and is of use only for long agents.
                log_realtime=has_sandbox,
                ctl_server=False,
                fail_on_error=False,
                score_on_error=False,
                message_limit=options.message_limit,
                max_samples=min(concurrency, task.max_samples or concurrency),
                max_connections=concurrency,
                cache=False,
            )

    async def _answer(
        self, name: str, messages: list[Any], tools: list[ToolInfo], choice: ToolChoice, config: GenerateConfig
    ) -> ModelOutput:
        active = sample_active()
        if active is None:
            raise UserError("the task asks a model outside its samples")
        calls = self._calls.setdefault((str(active.sample.id), active.epoch), _Calls())
        # A scorer that names no model would otherwise have the model grade itself.
        is_model = name == self._run.model.name and not active.solve_has_ended
        try:
            if calls.failure:
                raise calls.failure
            client = self._run.model if is_model else await self._run.judge()
            request = models.request_of(messages, tools, self._config(config) if is_model else config)
            self._check(client, request, models.unsent_settings(config, tools, choice))
            request = self._seeded(request, calls, str(active.sample.id), active.epoch)
            reply, cached = await client.ask(request)
        except Exception as error:
            # An agent that has filled its context is told so, and may shorten it.
            if isinstance(error, PromptTooLongError) and is_model and calls.replies:
                return ModelOutput.from_content(name, "", "model_length")
            calls.failure = error
            transcript().info(message := self._redact(str(error)), source="ultracat")
            # The interrupt arrives at the next await. It makes the sample an error in Inspect's log too.
            active.interrupt("error")
            await asyncio.sleep(0)
            raise RuntimeError(message) from None
        calls.cached &= cached
        calls.sampled |= bool(request.temperature) or reply.sampled
        if is_model:
            calls.first = calls.first or request
            calls.replies.append(reply)
        return models.output_of(reply, client.name, tools)

    def _check(self, client: Client, request: GenerationRequest, unsent: list[str]) -> None:
        if refused := [name for name in unsent if name not in self._options.ignore]:
            raise UserError(
                f"the task sets {refused[0]}, which is not sent with single requests. "
                f"To run without it, or with the model's own option, give --set ignore={','.join(unsent)}"
            )
        client.backend.check_sampling(request.sampling)
        if images_of(request.prompt) and not client.backend.takes_images():
            raise UserError(f"the task has images, and '{client.name}' takes none")

    def _config(self, config: GenerateConfig) -> GenerateConfig:
        """Several epochs at a temperature of 0 would be one reply, so they sample unless the task says otherwise."""
        default = GenerateConfig(temperature=1.0 if self.samples > 1 else 0.0)
        given = GenerateConfig(temperature=self._options.temperature, max_tokens=self._options.max_tokens)
        return default.merge(config).merge(given)

    def _seeded(self, request: GenerationRequest, calls: _Calls, sample_id: str, epoch: int) -> GenerationRequest:
        """A solver that repeats a prompt wants another draw, which the cache must not answer with the first."""
        if not request.temperature:
            return replace(request, sample=epoch - 1)
        calls.repeats[prompt := hash(request.prompt)] += 1
        seed = stable_hash(self._run.seed, sample_id, epoch, calls.repeats[prompt]) % 2**31
        return replace(request, sample=epoch - 1, seed=seed)

    def _redact(self, text: str) -> str:
        for client in filter(None, (self._run.model, self._judge)):
            text = client.backend.redact(text)
        return text


@contextlib.contextmanager
def _log_level_kept() -> Iterator[None]:
    """Inspect sets the level of the root logger, which would hide the warnings of the user's program for good."""
    level = logging.root.level
    try:
        yield
    finally:
        logging.root.setLevel(level)
