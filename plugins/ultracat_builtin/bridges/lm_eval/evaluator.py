"""Puts a document's lm-eval requests to the run's model, and hands the replies to the task's grader."""

import asyncio
import contextlib
import json
from collections.abc import Sequence
from importlib import metadata
from typing import Any

from lm_eval.models.utils import normalize_gen_kwargs

from ultracat import (
    Answer,
    Evaluator,
    GenerationRequest,
    Item,
    LikelihoodRequest,
    Message,
    Outcome,
    Prompt,
    Reply,
    Request,
    RunContext,
    Sampling,
    UserError,
    all_of,
    answer_start,
    as_json,
    stable_hash,
)
from ultracat_builtin.bridges.lm_eval.prompts import CHAT_MARK
from ultracat_builtin.bridges.lm_eval.tasks import Aggregated, Doc, TaskSet, is_score

_NEUTRAL = {"num_beams": 1}


class DocEvaluator(Evaluator):
    def __init__(self, tasks: TaskSet, run: RunContext, chat: bool) -> None:
        self.metrics = tasks.metrics
        self._tasks, self._run, self._chat = tasks, run, chat
        # By task, the answered requests that wait for its filters.
        self._unfiltered: dict[str, list[Any]] = {}
        model = run.model
        if chat and not model.info.chat:
            raise UserError(f"chat=true needs a chat model, and '{model.name}' counts as a base model")
        kinds = {one.request_type for doc in tasks.telling_docs for one in doc.instances}
        if model.info.likelihood is False and kinds != {"generate_until"}:
            raise UserError(f"this lm-eval task needs log-probabilities, which '{model.name}' does not give")

    async def open(self) -> None:
        # Whatever a task asks for and cannot have shows in the requests of any one of its documents.
        for doc in {doc.task.task_name: doc for doc in self._tasks.docs.values()}.values():
            self._plan(doc)

    def measured(self) -> dict[str, Any]:
        digests = {"requests": self._tasks.requests_digest, "task_code": self._tasks.code_digest}
        return {"lm_eval": metadata.version("lm_eval"), **digests}

    def first_requests(self, item: Item) -> Sequence[Request]:
        return [request for request, _ in self._plan(self._tasks.docs[item.question.id])]

    async def evaluate(self, item: Item, earlier: Outcome | None) -> Outcome:
        doc = self._tasks.docs[item.question.id]
        plan = self._plan(doc)
        asked = await all_of(self._run.model.ask(request) for request, _ in plan)
        responses: list[list[Any]] = [[] for _ in doc.instances]
        outcome = Outcome(prompt=as_json(plan[0][0].prompt), scores={}, cached=all(cached for _, cached in asked))
        for (request, places), (reply, _) in zip(plan, asked, strict=True):
            for place, response in zip(places, self._responses(request, reply), strict=True):
                responses[place].append(response)
            outcome.add_usage(reply)
            outcome.shortened |= reply.prompt_cut
            if isinstance(request, LikelihoodRequest):
                outcome.options = (*(outcome.options or ()), *request.options)
                outcome.logprobs = (*(outcome.logprobs or ()), *reply.logprobs)
            else:
                outcome.sampled |= bool(request.temperature) or reply.sampled
                if outcome.output is None:
                    outcome.output, outcome.cut_off, outcome.truncated = reply.text, reply.cut_off, reply.cut_off
        if len(plan) > 1 and outcome.output is not None:
            outcome.steps = [
                as_json({"request": one, "reply": pair[0]}) for (one, _), pair in zip(plan, asked, strict=True)
            ]
        if outcome.output is None:
            values = self._grade_likelihoods(doc, responses)
        else:
            answered = doc.answered(responses)
            await self._filter_with_others(doc.task, answered)
            values = doc.grade(answered)
            outcome.answer = str(next(iter(answered[0].filtered_resps.values())))
        self._record(values, item, outcome)
        return outcome

    async def _filter_with_others(self, task: Any, answered: list[Any]) -> None:
        """Some filters take a quarter of a second to start, so documents that end together are filtered together."""
        self._unfiltered.setdefault(task.task_name, []).extend(answered)
        await asyncio.sleep(0)
        if waiting := self._unfiltered.pop(task.task_name, None):
            # If this fails, `grade` filters each document by itself, and only the faulty one becomes an error.
            with contextlib.suppress(Exception):
                for ensemble in task._filters:
                    ensemble.apply(waiting)

    def _grade_likelihoods(self, doc: Doc, responses: list[list[Any]]) -> dict[str, Any]:
        """Where the back end cannot tell `is_greedy`, the grade must be the same whatever that is."""
        if not any(isinstance(own[0], tuple) and own[0][1] is None for own in responses):
            return doc.grade(doc.answered(responses))
        never, always = (doc.grade(doc.answered([[(own[0][0], flag)] for own in responses])) for flag in (False, True))
        for name in self.metrics:
            if repr(never.get(name)) != repr(always.get(name)):
                raise UserError(f"{name} asks whether greedy decoding writes the answer, which this model cannot tell")
        return never

    def _record(self, values: dict[str, Any], item: Item, outcome: Outcome) -> None:
        tallies = {}
        for name, metric in self.metrics.items():
            value = values.get(name)
            if isinstance(metric, Aggregated):
                text = json.dumps(value, default=lambda array: array.tolist()) if name in values else None
                outcome.scores[name], tallies[name] = None, list(metric.tally(Answer(text), item))
            elif is_score(value):
                outcome.scores[name] = float(values[name])
            else:
                raise UserError(
                    f"item {item.question.id}: {name} is {value!r:.50}, which is no score from 0 to 1. "
                    f"Give a new folder and --set corpus_metrics={name}"
                )
        outcome.tallies = tallies or None

    def _responses(self, request: Request, reply: Reply) -> Sequence[Any]:
        if isinstance(request, GenerationRequest):
            return [reply.text[answer_start(reply.text) :] if self._chat else reply.text]
        if request.rolling:
            return reply.logprobs
        return list(zip(reply.logprobs, reply.greedy or [None] * len(reply.logprobs), strict=True))

    def _plan(self, doc: Doc) -> list[tuple[Request, list[int]]]:
        """Returns our requests, each with the places of the lm-eval requests that it answers."""
        plan: list[tuple[Request, list[int]]] = []
        by_context: dict[str, list[int]] = {}
        for place, instance in enumerate(doc.instances):
            if instance.request_type == "generate_until":
                plan += ((request, [place]) for request in self._generations(instance, doc.item))
            elif instance.request_type == "loglikelihood_rolling":
                plan.append((LikelihoodRequest("", instance.args[:1], rolling=True), [place]))
            else:
                by_context.setdefault(instance.args[0], []).append(place)
        for context, places in by_context.items():
            prompt, space = self._prompt(context, as_text=True), ""
            if isinstance(prompt, str):
                # lm-eval scores the whitespace at the end of a context as a part of each option.
                prompt, space = prompt.rstrip(), prompt[len(prompt.rstrip()) :]
            options = tuple(space + doc.instances[place].args[1] for place in places)
            plan.append((LikelihoodRequest(prompt, options, cut_left=True), places))
        return plan

    def _generations(self, instance: Any, item: Item) -> list[GenerationRequest]:
        given = dict(normalize_gen_kwargs(instance.args[1]))
        prompt, limit, stop = self._prompt(instance.args[0]), given.pop("max_gen_toks"), given.pop("until")
        sampled, temperature, top_p = given.pop("do_sample"), given.pop("temperature", 0.0), given.pop("top_p", 1.0)
        controls = {name: given.pop(name) for name in given.keys() & Sampling.__dataclass_fields__}
        if strays := [name for name, value in given.items() if value != _NEUTRAL.get(name)]:
            raise UserError(f"this task generates with {strays[0]}={given[strays[0]]}, which no back end here follows")
        sampling = Sampling(**controls) if Sampling(**controls).in_use() else None
        self._run.model.backend.check_sampling(sampling)
        common: dict[str, Any] = {"stop": tuple(filter(None, stop)), "cut_left": True, "sampling": sampling}
        if not (sampled and temperature):
            return [GenerationRequest(prompt, limit, **common)]
        common |= {"temperature": float(temperature), "top_p": top_p}
        seeds = (stable_hash(self._run.seed, item.question.id, instance.idx, at) for at in range(instance.repeats or 1))
        return [
            GenerationRequest(prompt, limit, seed=seed % 2**31, sample=at, **common) for at, seed in enumerate(seeds)
        ]

    def _prompt(self, context: str, as_text: bool = False) -> Prompt:
        """With `as_text`, a chat is written out by the model's template, where the back end has that at hand."""
        if CHAT_MARK not in context:
            return context
        try:
            turns = json.loads(context.removeprefix(CHAT_MARK))
        except ValueError:
            raise UserError("this task edits the text of the chat template, so it runs only with chat=false") from None
        start = turns.pop()["content"] if turns[-1]["role"] == "assistant" else ""
        messages, backend = tuple(Message(turn["role"], turn["content"]) for turn in turns), self._run.model.backend
        # A back end would put its own system prompt before a text once more.
        if (start or as_text) and not backend.system:
            text = backend.as_sent(GenerationRequest(messages, 1, cut_left=True))
            if isinstance(text, str):
                return text + start
        if start:
            raise UserError("this task begins the model's reply for it, which needs hf or vllm, without model.system")
        return messages
