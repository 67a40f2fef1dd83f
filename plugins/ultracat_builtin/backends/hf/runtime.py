"""The loaded model: sends each request down the packed path where that is exact, or else the plain one."""

import contextlib
from collections import deque
from collections.abc import Iterator, Sequence
from typing import Any

import torch
import transformers

from ultracat import Reply
from ultracat_builtin.backends.hf import plain, probes, scoring
from ultracat_builtin.backends.hf.attention import packed
from ultracat_builtin.backends.hf.backend import HuggingFace
from ultracat_builtin.backends.hf.decoding import Decoder
from ultracat_builtin.backends.hf.linear import accelerated
from ultracat_builtin.backends.hf.prefill import Prefiller
from ultracat_builtin.backends.local.work import Finisher, Generation, Scored, Scoring

Finished = Sequence[tuple[Scoring | Generation, Reply | Scored]]


@contextlib.contextmanager
def prepared(model: Any) -> Iterator[None]:
    """The model as a runtime needs it, and afterwards as it was."""
    generation, attention = model.generation_config, model.config._attn_implementation
    # The protocol alone decides the sampling, not the checkpoint's own suggestions.
    model.generation_config = transformers.GenerationConfig()
    try:
        # Some versions of transformers choose sdpa here, which leaves the cap out.
        if attention == "sdpa" and getattr(model.config.get_text_config(), "attn_logit_softcapping", None):
            model.set_attn_implementation("eager")
        with accelerated(model):
            yield
    finally:
        model.generation_config = generation
        if model.config._attn_implementation != attention:
            model.set_attn_implementation(attention)


class Runtime:
    def __init__(self, model: Any, finisher: Finisher, options: HuggingFace) -> None:
        on_cpu = model.device.type == "cpu"
        self._model = model
        self._finisher = finisher
        self._batch_tokens = options.batch_tokens or (512 if on_cpu else 8192)
        self._limit = limit = probes.steady_length(model.config.get_text_config())
        probes.check_causal(model, options.name)
        self.prefiller = Prefiller(model, int(min(self._batch_tokens, limit)))
        # The longest sequence that the packed path computes exactly. No pass may be longer either.
        self.packed_limit = min(limit, probes.packable(self.prefiller)) if options.packed else 0
        if self.packed_limit:
            free = torch.cuda.mem_get_info(model.device)[0] if model.device.type == "cuda" else 2**33
            cache_bytes = options.cache_gib * 2**30 if options.cache_gib else free / 2
            batch_size = int(min(options.batch_size or (64 if on_cpu else 256), limit))
            self._decoder = Decoder(self.prefiller, finisher, batch_size, cache_bytes)

    def serve(self, inbox: deque[Scoring | Generation]) -> Iterator[Finished]:
        """Work until nothing is left, yielding after each pass. The inbox may grow meanwhile."""
        scorings: list[Scoring] = []
        generations: deque[Generation] = deque()
        unpacked: deque[Scoring | Generation] = deque()

        def sort_inbox() -> None:
            while inbox:
                work = inbox.popleft()
                if work.sight or _length(work) > self.packed_limit:
                    unpacked.append(work)
                elif isinstance(work, Scoring):
                    scorings.append(work)
                else:
                    generations.append(work)

        # The kinds take turns, so that a stream of one cannot starve another.
        while inbox or scorings or generations or unpacked:
            sort_inbox()
            batch, scorings = [work for work in scorings if not work.abandoned], []
            if batch:
                with packed(self._model):
                    yield from scoring.score(self.prefiller, batch)
            if generations:
                with packed(self._model):
                    for finished in self._decoder.run(generations):
                        yield finished
                        if not (scorings or unpacked):
                            sort_inbox()
            if unpacked and not (work := unpacked.popleft()).abandoned:
                if isinstance(work, Scoring):
                    # Padding must not take a short option past the limit.
                    straddles = min(map(len, work.sequences)) - 1 <= self._limit < _length(work)
                    yield [(work, plain.score(self._model, work, 1 if straddles else self._batch_tokens))]
                else:
                    yield [(work, plain.generate(self._model, work, self._finisher))]


def _length(work: Scoring | Generation) -> int:
    if isinstance(work, Scoring):
        return max(map(len, work.sequences))
    return len(work.prompt) + work.request.max_tokens
