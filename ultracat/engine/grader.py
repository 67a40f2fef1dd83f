"""The second half of the loop: from replies, through postprocessors and metrics, to an item's record."""

import asyncio
import contextlib
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ultracat.components.metric import CorpusMetric, Metric, Scorer
from ultracat.components.options import Choice
from ultracat.data.items import Item, label
from ultracat.data.requests import Reply
from ultracat.data.results import Answer, Grade, Record
from ultracat.engine.building import build
from ultracat.engine.chain import Chain
from ultracat.engine.job import Job
from ultracat.errors import UserError


class Workshop:
    """What the metrics of a run share, such as a sandbox. Closing the stack closes it all."""

    def __init__(self, stack: contextlib.AsyncExitStack) -> None:
        self.stack = stack
        self._components: dict[tuple[str, str], Any] = {}

    async def component(self, kind: str, choice: Choice) -> Any:
        key = kind, choice.model_dump_json()
        if key not in self._components:
            self._components[key] = component = build(kind, choice)
            self.stack.push_async_callback(component.close)
            await component.open()
        return self._components[key]


class Grader:
    """It is also the `Grading` that its metrics get."""

    def __init__(self, job: Job, model_level: Sequence[Choice] | None) -> None:
        self.job = job
        self.samples = job.protocol.samples
        self._chains: dict[str, Chain] = {}
        self._metrics: dict[str, dict[str, tuple[Metric, Choice]]] = {}
        self._built: dict[str, Metric] = {}
        self._scorers: dict[str, Scorer] = {}
        # For the items being graded: by metric and answer, the grade to come.
        self._grades: dict[str, dict[tuple[str, Answer], asyncio.Future[Grade]]] = {}
        for subject, protocol in job.protocol.variants().items():
            self._chains[subject] = Chain(protocol.postprocessors, model_level)
            self._metrics[subject] = own = {}
            for choice in protocol.metrics:
                metric = self._metric(choice)
                if metric.mode not in (None, protocol.mode):
                    raise UserError(f"metric '{choice.name}' needs mode '{metric.mode}', not '{protocol.mode}'")
                if (name := metric.label or metric.default_label() or choice.name) in own:
                    raise UserError(f"two metrics are called '{name}'. Give one a `label`.")
                own[name] = metric, choice
            if list(own) != list(self._metrics[""]):
                raise UserError(f"{job.key}: give the metrics of {subject} the labels {', '.join(self._metrics[''])}")
        self.chain = self._chains[""].links
        self.metrics = {name: metric for name, (metric, _) in self._metrics[""].items()}

    async def open(self, workshop: Workshop) -> None:
        self.component = workshop.component
        self._stack = workshop.stack
        wanted = self.job.protocol.subjects
        for subject, own in self._metrics.items():
            for _, choice in own.values() if not (subject and wanted) or subject in wanted else ():
                await self.scorer(choice)

    async def scorer(self, metric: Choice) -> Scorer:
        key = metric.model_dump_json()
        if key not in self._scorers:
            built = self._metric(metric)
            self._stack.push_async_callback(built.close)
            await built.open(self)
            self._scorers[key] = self._scorer(built, key, metric.name)
        return self._scorers[key]

    async def mark(self, item: Item, replies: Sequence[Reply], texts: tuple[str, ...] = (), **facts: Any) -> Record:
        """One reply for each sample. `texts` are the options behind likelihoods; `facts` are more of the record."""
        question = item.question
        subject = question.subject if question.subject in self._chains else ""
        metrics = self._metrics[subject]
        main = next(iter(metrics.values()))[0]
        chain = self._chains[subject]
        answers = [_chosen(one, main, texts) if one.logprobs else chain.read(one, question) for one in replies]
        keyed = chain.with_comparable_key(item)
        self._grades[question.id] = {}
        try:
            grades = {name: await self._each(choice, answers, keyed) for name, (_, choice) in metrics.items()}
        finally:
            for grade in self._grades.pop(question.id).values():
                grade.cancel()
        each = {name: [grade.score for grade in own] for name, own in grades.items()}
        scores: dict[str, float | None] = {}
        tallies = {}
        for name, (metric, _) in metrics.items():
            scores[name] = _checked(metric.combine(each[name], answers), name)
            if isinstance(metric, CorpusMetric):
                if len(answers) > 1:
                    raise UserError(f"{name} takes one reply for each item, and {question.id} has {len(answers)}")
                tallies[name] = list(metric.tally(answers[0], keyed))
        notes = {name: [grade.note for grade in own] for name, own in grades.items() if any(g.note for g in own)}
        samples = [
            {"output": reply.text, "cut_off": reply.cut_off, "answer": answer.text, "score": score}
            for reply, answer, score in zip(replies, answers, next(iter(each.values())), strict=True)
        ]
        return Record(
            benchmark=self.job.name,
            protocol=self.job.protocol_name,
            id=question.id,
            content_hash=f"{item.content_hash():#018x}",
            subject=question.subject,
            output=None if replies[0].logprobs else replies[0].text,
            logprobs=replies[0].logprobs or None,
            answer=answers[0].text,
            target=item.target.answers,
            score=next(iter(scores.values())),
            scores=scores,
            unparsed=any(answer.text is None and not answer.truncated for answer in answers),
            truncated=any(answer.truncated for answer in answers),
            cut_off=replies[0].cut_off,
            greedy=replies[0].greedy or None,
            concepts=question.concepts,
            cluster=question.cluster,
            points=item.target.points,
            notes=notes or None,
            tallies=tallies or None,
            samples=samples if len(samples) > 1 else None,
            **facts,
        )

    def _metric(self, choice: Choice) -> Metric:
        key = choice.model_dump_json()
        if key not in self._built:
            self._built[key] = build("metrics", choice)
        return self._built[key]

    def _scorer(self, metric: Metric, key: str, name: str) -> Scorer:
        async def grade(answer: Answer, item: Item) -> Grade:
            if answer.text is None:
                return Grade(0.0)
            given = await metric.grade(answer, item)
            return Grade(_checked(getattr(given, "score", given), name), getattr(given, "note", None))

        async def once(answer: Answer, item: Item) -> Grade:
            grades = self._grades[item.question.id]
            if (key, answer) not in grades:
                grades[key, answer] = asyncio.ensure_future(grade(answer, item))
            return await grades[key, answer]

        # A metric that awaits nothing is cheaper to repeat than to remember.
        return grade if type(metric).grade is Metric.grade else once

    async def _each(self, choice: Choice, answers: list[Answer], item: Item) -> list[Grade]:
        scorer = self._scorers[choice.model_dump_json()]
        if len(answers) == 1:
            return [await scorer(answers[0], item)]
        return await asyncio.gather(*(scorer(answer, item) for answer in answers))


def _chosen(reply: Reply, main: Metric, texts: tuple[str, ...]) -> Answer:
    answer = Answer(logprobs=reply.logprobs, options=texts, greedy=reply.greedy)
    return replace(answer, text=label(main.chosen(answer)))


def _checked(score: Any, metric: str) -> float:
    if not 0 <= score <= 1:
        raise ValueError(f"metric '{metric}' gave {score}, which is not between 0 and 1")
    return float(score)
