"""Schedules requests on a loaded model.

A request takes the packed path, which shares prefixes between requests, wherever that gives the model's exact results.
Any other takes the plain path, which is the model's own forward pass.
"""

import contextlib
import gc
import logging
import math
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import torch
import transformers

from ultracat import Reply, RequestError
from ultracat_builtin.backends.hf import likelihood, plain, probes
from ultracat_builtin.backends.hf.budget import Budget, is_out_of_memory
from ultracat_builtin.backends.hf.decoding import Decoder
from ultracat_builtin.backends.hf.linear import accelerated
from ultracat_builtin.backends.hf.options import HuggingFaceOptions
from ultracat_builtin.backends.hf.packing import PackedModel
from ultracat_builtin.backends.hf.patching import attention_set, replaced
from ultracat_builtin.backends.hf.plain_decoding import PlainDecoder
from ultracat_builtin.backends.hf.prefill import Prefiller
from ultracat_builtin.backends.local.tokenized import (
    StopChecker,
    TokenizedGeneration,
    TokenizedLikelihood,
    TokenizedRequest,
    TokenScores,
)

_FIRST_ROOM = 1024
_SMALLER = "Out of memory. Going on with batch_tokens=%d and batch_size=%d."
log = logging.getLogger("ultracat")

Finished = Sequence[tuple[TokenizedRequest, Reply | TokenScores | RequestError]]


@contextlib.contextmanager
def prepared(model: Any) -> Iterator[None]:
    """Set the model up for evaluation, and restore its settings afterwards."""
    config = model.config.get_text_config()
    with contextlib.ExitStack() as undo:
        # The protocol alone decides the sampling, not the checkpoint's own suggestions.
        undo.enter_context(replaced(model, "generation_config", transformers.GenerationConfig()))
        # Some versions of transformers choose sdpa for such a model, and sdpa ignores the soft cap.
        if config._attn_implementation == "sdpa" and getattr(config, "attn_logit_softcapping", None):
            undo.enter_context(attention_set(model, "eager"))
        undo.enter_context(accelerated(model))
        yield


class Runtime:
    def __init__(self, model: Any, stop_checker: StopChecker, options: HuggingFaceOptions, window: int | None) -> None:
        self._model = model
        self._stop_checker = stop_checker
        self._limit = limit = probes.stable_length(model.config.get_text_config())
        self.budget = Budget.of(model, options, limit)
        self._first_budget = replace(self.budget)
        probes.check_causal(model, options.name)
        self.prefiller = Prefiller(PackedModel(model), self.budget)
        # This is the longest sequence that the packed path computes exactly. No pass may be longer either.
        self.packed_limit = min(limit, probes.packable_length(self.prefiller)) if options.packed else 0
        self._plain_decoder = PlainDecoder(model, stop_checker, self.budget, limit, window or math.inf)

    def serve(self, inbox: deque[TokenizedRequest]) -> Iterator[Finished]:
        """Work until nothing is left, yielding after each pass. The inbox may grow meanwhile.

        When memory runs out, all that is unfinished starts again in smaller batches. A reply keeps its tokens.
        With the smallest batches, requests run one at a time, so that only one that cannot fit fails.
        """
        while inbox:
            queues = _Queues(inbox, self.packed_limit, singly=self.budget.is_smallest)
            try:
                yield from self._serve(queues)
            except Exception as error:
                if not is_out_of_memory(error):
                    raise
            else:
                continue
            # The error held the failed pass's tensors, so they can be freed only now.
            self.prefiller.release()
            gc.collect()
            torch.cuda.empty_cache()
            budget = self.budget
            if budget.is_smallest:
                budget.reset(self._first_budget)
                yield queues.fail("out of memory, even with this request alone. A lower model.max_length may help.")
                continue
            budget.halve()
            log.warning(_SMALLER, budget.batch_tokens, budget.batch_size)
            yield queues.give_back()

    def _serve(self, queues: "_Queues") -> Iterator[Finished]:
        packed = self.prefiller.packed
        # The queues take turns, so that a stream of requests in one cannot starve another.
        while queues.sort_inbox():
            if batch := _taken(queues.likelihoods):
                with packed.switched():
                    yield from map(queues.finished, likelihood.score(self.prefiller, batch))
            if queues.generations:
                with packed.switched():
                    for progress in Decoder(queues.generations, self.prefiller, self._stop_checker, self.budget).run():
                        yield queues.finished(progress)
                        if not (queues.likelihoods or queues.plain_likelihoods or queues.plain_generations):
                            queues.sort_inbox()
            scored = _taken(queues.plain_likelihoods)
            texts = [work for work in scored if not work.inputs]
            for batch in filter(None, [texts, *([work] for work in scored if work.inputs)]):
                yield from map(queues.finished, plain.score(self._model, batch, self.budget.batch_tokens, self._limit))
            if queues.plain_generations:
                yield queues.finished(self._plain_decoder.run(queues.plain_generations))


class _Queues:
    """The requests that have left the inbox and are not finished."""

    def __init__(self, inbox: deque[TokenizedRequest], packed_limit: float, singly: bool) -> None:
        self.likelihoods: list[TokenizedLikelihood] = []
        self.plain_likelihoods: list[TokenizedLikelihood] = []
        self.generations: deque[TokenizedGeneration] = deque()
        self.plain_generations: deque[TokenizedGeneration] = deque()
        self._inbox = inbox
        self._packed_limit = packed_limit
        self._singly = singly
        # This is a set that keeps the order of arrival.
        self._unfinished: dict[TokenizedRequest, None] = {}

    def sort_inbox(self) -> bool:
        """Put each new request in its queue, and tell whether any is waiting."""
        if self._inbox:
            self._unfinished = {work: None for work in self._unfinished if not work.abandoned}
        while self._inbox and not (self._singly and self._unfinished):
            work = self._inbox.popleft()
            self._unfinished[work] = None
            if isinstance(work, TokenizedLikelihood):
                packs = not work.image_prompt and _length(work) <= self._packed_limit
                (self.likelihoods if packs else self.plain_likelihoods).append(work)
                continue
            if work.request.open_ended:
                self._give_room(work)
            packs = not work.image_prompt and len(work.prompt) + work.room <= self._packed_limit
            (self.generations if packs else self.plain_generations).append(work)
        return any((self.likelihoods, self.plain_likelihoods, self.generations, self.plain_generations))

    def finished(self, progress: Sequence[tuple[TokenizedRequest, Reply | TokenScores | None]]) -> Finished:
        """Return the requests that have an outcome. The others go through the inbox again."""
        for work, outcome in progress:
            self._unfinished.pop(work, None)
            if outcome is None:
                self._inbox.append(work)
        return [(work, outcome) for work, outcome in progress if outcome is not None]

    def give_back(self) -> Finished:
        """Return the unfinished requests to the inbox, except replies that had just got their last token."""
        ended = {work: work.reply for work in self._unfinished if isinstance(work, TokenizedGeneration) and work.reply}
        # The longest goes first: if it is the one that cannot fit, the others need not wait in small batches.
        self._inbox.extendleft(sorted((work for work in self._unfinished if work not in ended), key=_length))
        return list(ended.items())

    def fail(self, message: str) -> Finished:
        return [(work, RequestError(message)) for work in self._unfinished]

    def _give_room(self, work: TokenizedGeneration) -> None:
        """Planning for the whole context would leave memory for few rows, so the room grows with the reply."""
        work.room = min(work.request.max_tokens, max(_FIRST_ROOM, 2 * len(work.tokens)))
        packable = self._packed_limit - len(work.prompt)
        if packable > len(work.tokens):
            work.room = int(min(work.room, packable))


def _length(work: TokenizedRequest) -> int:
    return max(map(len, work.sequences)) if isinstance(work, TokenizedLikelihood) else len(work.sequence)


def _taken(queue: list[TokenizedLikelihood]) -> list[TokenizedLikelihood]:
    batch = [work for work in queue if not work.abandoned]
    queue.clear()
    return batch
