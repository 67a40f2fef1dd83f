"""One item's way through strategies, template, back end and grader. It depends on no other item."""

import asyncio
import functools
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from ultracat.components.interfaces import Ask, Strategy
from ultracat.data.items import Item, Question, label, stable_hash
from ultracat.data.requests import GenerationRequest, LikelihoodRequest, Request, Step, Task
from ultracat.data.results import Answer, Record
from ultracat.engine.building import build, build_template
from ultracat.engine.caller import Caller
from ultracat.engine.grader import Grader
from ultracat.engine.job import Job
from ultracat.errors import PromptTooLongError, UserError


class Pipeline:
    def __init__(self, job: Job, caller: Caller, seed: int) -> None:
        protocol = job.protocol
        self.job = job
        self.grader = Grader(protocol, caller.backend.postprocessors)
        self._caller = caller
        self._seed = seed
        self._template = build_template(protocol.template, job.folder)
        chain = [protocol.shot_strategy] if protocol.shots and protocol.shot_strategy else []
        self._strategies: list[Strategy] = [build("strategies", link) for link in chain + protocol.strategies]
        self._setting = job.shot_source(seed)

    def measured(self) -> dict[str, Any]:
        return {
            **self.job.measured(),
            "postprocessors": [link.model_dump() for link in self.grader.chain],
            "template_text": f"{stable_hash(repr(self._template.fingerprint())):016x}",
            "shot_data": self._setting.digest,
        }

    def check_fit(self, items: Iterable[Item]) -> None:
        """Refuse before any request if a question is too long even with no shots."""
        for item in items:
            try:
                self._caller.backend.check_fit(self._request(Task(item.question)))
            except PromptTooLongError as error:
                raise UserError(f"{self.job.name}, item {item.question.id}: {error}") from None

    async def evaluate(self, item: Item, round_number: int, chance: float | None) -> Record:
        question = item.question
        if self.job.protocol.samples == 1:
            tries = [await self._solve(question, 0)]
        else:
            samples = range(self.job.protocol.samples)
            tries = await asyncio.gather(*(self._solve(question, sample) for sample in samples))
        answers = [self._answer(final, question) for final, _ in tries]
        scores = await self.grader.grade(answers, item)
        steps = [step for _, taken in tries for step in taken]
        first = tries[0][0]
        return Record(
            benchmark=self.job.name,
            protocol=self.job.protocol_name,
            id=question.id,
            content_hash=f"{item.content_hash():#018x}",
            subject=question.subject,
            prompt=first.request.prompt,
            output=None if first.reply.logprobs else first.reply.text,
            options=first.request.options if isinstance(first.request, LikelihoodRequest) else None,
            logprobs=first.reply.logprobs or None,
            answer=answers[0].text,
            target=item.target.answers,
            score=next(iter(scores.values())),
            scores=scores,
            unparsed=any(answer.text is None and not answer.truncated for answer in answers),
            truncated=any(answer.truncated for answer in answers),
            shortened=any(step.shots_dropped or step.reply.prompt_cut for step in steps),
            cached=all(step.cached for step in steps),
            prompt_tokens=sum(step.reply.prompt_tokens for step in steps),
            completion_tokens=sum(step.reply.completion_tokens for step in steps),
            round=round_number,
            chance=chance,
            steps=steps if len(steps) > 1 else None,
        )

    async def _solve(self, question: Question, sample: int) -> tuple[Step, list[Step]]:
        """The step to grade, and all the steps taken."""
        steps: list[Step] = []

        async def send(task: Task) -> Step:
            steps.append(step := await self._send(task))
            return step

        ask: Ask = send
        for strategy in reversed(self._strategies):
            ask = functools.partial(strategy.solve, ask=ask, setting=self._setting)
        return await ask(Task(question, sample=sample)), steps

    async def _send(self, task: Task) -> Step:
        shots = len(task.shots)
        while True:
            request = self._request(task)
            try:
                reply, cached = await self._caller.call(request)
                return Step(request, reply, shots - len(task.shots), cached)
            except PromptTooLongError:
                if not task.shots:
                    raise
                # The last one goes, so that the rest is still a shared prefix.
                task = replace(task, shots=task.shots[:-1])

    def _request(self, task: Task) -> Request:
        protocol, question = self.job.protocol, task.question
        prompt = self._template.render(task, protocol.chat)
        # With no shots to lose, cutting would take the question itself.
        cut_left = protocol.overflow == "cut_left" and bool(task.shots)
        if protocol.mode == "likelihood":
            options = self._template.options(question)
            if not options:
                raise UserError(f"{self.job.name}, item {question.id}: likelihood needs `choices`")
            if not protocol.chat:
                options = tuple(f" {option}" for option in options)
            return LikelihoodRequest(prompt, options, cut_left)
        seed = stable_hash(self._seed, question.id, task.sample) % 2**31 if protocol.temperature else None
        return GenerationRequest(
            prompt,
            protocol.max_tokens,
            tuple(protocol.stop),
            protocol.temperature,
            protocol.top_p,
            seed,
            task.sample,
            cut_left,
        )

    def _answer(self, step: Step, question: Question) -> Answer:
        if isinstance(step.request, GenerationRequest):
            return self.grader.read(step.reply, question)
        answer = Answer(logprobs=step.reply.logprobs, options=self._template.options(question))
        best = next(iter(self.grader.metrics.values())).chosen(answer)
        return replace(answer, text=label(best))
