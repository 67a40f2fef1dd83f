"""The second half of the loop: from replies, through postprocessors, to scores."""

from collections.abc import Sequence
from dataclasses import replace

from ultracat.components.benchmark import Protocol
from ultracat.components.interfaces import Metric, Postprocessor
from ultracat.components.options import Choice
from ultracat.data.items import Item, Question
from ultracat.data.requests import Reply
from ultracat.data.results import Answer
from ultracat.engine.building import build
from ultracat.errors import UnfinishedError, UserError

MODEL_POSTPROCESSORS = ("reasoning", "chat_wrapper")


class Grader:
    def __init__(self, protocol: Protocol, model_level: Sequence[Choice] | None) -> None:
        if model_level is None:
            model_level = [Choice(name=name) for name in MODEL_POSTPROCESSORS]
        self.chain = [*model_level, *protocol.postprocessors]
        self._postprocessors: list[Postprocessor] = [build("postprocessors", link) for link in self.chain]
        self.metrics: dict[str, Metric] = {}
        for choice in protocol.metrics:
            metric: Metric = build("metrics", choice)
            if metric.mode != protocol.mode:
                raise UserError(f"metric '{choice.name}' needs mode '{metric.mode}', not '{protocol.mode}'")
            if (label := metric.label or choice.name) in self.metrics:
                raise UserError(f"two metrics are called '{label}'. Give one a `label`.")
            self.metrics[label] = metric

    def read(self, reply: Reply, question: Question) -> Answer:
        text: str | None = reply.text
        try:
            for postprocessor in self._postprocessors:
                if not text or text.isspace():
                    break
                text = postprocessor.extract(text, question, reply.cut_off)
        except UnfinishedError:
            return Answer(truncated=True)
        if text and not text.isspace():
            return Answer(text.strip())
        return Answer(truncated=reply.cut_off or not reply.text.strip())

    async def grade(self, answers: Sequence[Answer], item: Item) -> dict[str, float | None]:
        keys = item.target.answers
        for postprocessor in self._postprocessors:
            keys = tuple(postprocessor.key(key, item.question) for key in keys)
        if keys != item.target.answers:
            item = replace(item, target=replace(item.target, answers=keys))
        scores: dict[str, float | None] = {}
        for name, metric in self.metrics.items():
            scores[name] = score = float(await metric.grade(answers, item))
            if not 0 <= score <= 1:
                raise ValueError(f"metric '{name}' gave {score}, which is not between 0 and 1")
        return scores
