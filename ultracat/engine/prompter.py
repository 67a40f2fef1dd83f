"""Turns a task into a request, by the template and the settings of its subject."""

from dataclasses import replace

from ultracat.benchmarks.job import Job
from ultracat.benchmarks.turns import with_history, with_transcripts
from ultracat.components.benchmark import Protocol
from ultracat.components.building import build_template
from ultracat.components.template import Template
from ultracat.data.items import Question, stable_hash
from ultracat.data.requests import (
    OPEN_ENDED,
    GenerationRequest,
    LikelihoodRequest,
    Message,
    Prompt,
    Reply,
    Request,
    Task,
    images_of,
)
from ultracat.errors import UserError


class Prompter:
    def __init__(self, job: Job, seed: int) -> None:
        self._name = job.name
        self._seed = seed
        self._given = job.given
        self._variants = {
            subject: (protocol, build_template(protocol.template, job.folder))
            for subject, protocol in job.protocol.variants().items()
        }

    def digest(self) -> str:
        return f"{stable_hash(*(repr(template.fingerprint()) for _, template in self._variants.values())):016x}"

    def check(self) -> None:
        """Raises UserError for a template that cannot be compiled."""
        for _, template in self._variants.values():
            template.givens(Question("", ""))

    def options(self, question: Question) -> tuple[str, ...]:
        protocol, template = self._variant(question)
        return (question.text,) if protocol.rolling else template.options(question)

    def request(self, task: Task) -> Request:
        question = task.question
        protocol, template = self._variant(question)
        if protocol.rolling:
            return LikelihoodRequest("", (question.text,), rolling=True)
        if not protocol.chat and (question.tools or question.tool_turns):
            raise UserError(f"{self._name}, item {question.id}: tools need a protocol with `chat: true`")
        written = with_transcripts(task, protocol.chat)
        prompt = template.render(written, protocol.chat)
        prompt = with_history(_framed(prompt, task), task)
        if question.images and not set(question.images) <= set(images_of(prompt)):
            cause = "its template leaves out an image" if protocol.chat else "images need a protocol with `chat: true`"
            raise UserError(f"{self._name}, item {question.id}: {cause}")
        # With no shots to lose, cutting would take the question itself.
        cut_left = protocol.overflow == "cut_left" and bool(task.shots)
        if protocol.mode == "likelihood" and not task.free_tokens:
            options, givens = template.options(question), template.givens(question)
            if not options:
                raise UserError(f"{self._name}, item {question.id}: likelihood needs `choices`")
            join = "" if protocol.chat else template.join(question)
            # A given start is subtracted from its option, which holds only if both are read after the same prompt.
            return LikelihoodRequest(prompt, tuple(join + text for text in options + givens), cut_left and not givens)
        temperature = protocol.temperature if task.temperature is None else task.temperature
        seed = stable_hash(self._seed, question.id, task.sample) % 2**31 if temperature else None
        stops = tuple(protocol.stop)
        if task.free_tokens:
            # A stop that is only a line break would end free text at once. A base model needs some end, though.
            stops = () if protocol.chat else tuple(stop for stop in stops if stop.strip()) or ("\n\n",)
        limit = task.free_tokens or protocol.max_tokens or OPEN_ENDED
        return GenerationRequest(
            prompt,
            limit,
            stops,
            temperature,
            protocol.top_p,
            seed,
            task.sample,
            cut_left,
            protocol.sampling,
            open_ended=limit == OPEN_ENDED,
            _users_settings=self._given,
            tools=question.tools + task.tools,
            _shots_end=template.shots_end(written, prompt) if task.shots else 0,
        )

    @staticmethod
    def less_givens(reply: Reply, options: int) -> Reply:
        """The likelihood of the rest of an option is that of all of it, less that of its given start."""
        if len(reply.logprobs) <= options:
            return reply
        pairs = zip(reply.logprobs[:options], reply.logprobs[options:], strict=True)
        return replace(reply, logprobs=tuple(whole - given for whole, given in pairs), greedy=())

    def _variant(self, question: Question) -> tuple[Protocol, Template]:
        return self._variants.get(question.subject) or self._variants[""]


def _framed(prompt: Prompt, task: Task) -> Prompt:
    if not (task.preface or task.cue):
        return prompt
    if isinstance(prompt, str):
        prompt = f"{task.preface}\n\n{prompt}" if task.preface else prompt
        return f"{prompt} {task.cue}" if task.cue else prompt
    messages = list(prompt)
    messages[0] = _joined(messages[0], task.preface, "")
    messages[-1] = _joined(messages[-1], "", task.cue)
    return tuple(messages)


def _joined(message: Message, before: str, after: str) -> Message:
    if isinstance(message.content, str):
        return replace(message, content="\n\n".join(filter(None, (before, message.content, after))))
    start = [f"{before}\n\n"] if before else []
    end = [f"\n\n{after}"] if after else []
    return replace(message, content=(*start, *message.content, *end))


def with_context_cut(task: Task, length: int) -> Task:
    """Cuts the middle out of the context, as its two ends tend to hold what matters."""
    context = task.question.context
    if length >= len(context):
        return task
    kept = context[: length - length // 2] + context[len(context) - length // 2 :]
    return replace(task, question=replace(task.question, context=kept))
