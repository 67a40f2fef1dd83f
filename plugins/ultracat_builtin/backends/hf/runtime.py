"""The loaded model: sends each request down the packed path where that is exact, or else the plain one."""

import contextlib
import math
from collections import deque
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
import transformers

from ultracat import Reply
from ultracat_builtin.backends.hf import plain, scoring
from ultracat_builtin.backends.hf.attention import IMPLEMENTATION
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
        self._own_attention = model.config._attn_implementation
        self._batch_tokens = options.batch_tokens or (512 if on_cpu else 8192)
        self.prefiller = Prefiller(model, self._batch_tokens)
        # The longest sequence that the packed path computes exactly.
        self.packed_limit = self._packed_limit() if options.packed and self._packing_agrees() else 0
        if self.packed_limit:
            free = torch.cuda.mem_get_info(model.device)[0] if model.device.type == "cuda" else 2**33
            cache_bytes = options.cache_gib * 2**30 if options.cache_gib else free / 2
            batch_size = options.batch_size or (64 if on_cpu else 256)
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
                with self._packed():
                    yield from scoring.score(self.prefiller, batch)
            if generations:
                with self._packed():
                    for finished in self._decoder.run(generations):
                        yield finished
                        if not (scorings or unpacked):
                            sort_inbox()
            if unpacked and not (work := unpacked.popleft()).abandoned:
                if isinstance(work, Scoring):
                    yield [(work, plain.score(self._model, work, self._batch_tokens))]
                else:
                    yield [(work, plain.generate(self._model, work, self._finisher))]

    @contextlib.contextmanager
    def _packed(self) -> Iterator[None]:
        self._model.set_attn_implementation(IMPLEMENTATION)
        try:
            yield
        finally:
            self._model.set_attn_implementation(self._own_attention)

    def _packing_agrees(self) -> bool:
        """Try both paths on a small tree. Layers that carry state from token to token would differ."""
        model = self._model
        if not getattr(model, "_supports_attention_backend", False) or getattr(model, "_is_stateful", False):
            return False
        tokens = np.random.default_rng(0).integers(8, model.get_input_embeddings().num_embeddings, (2, 8), np.int32)
        tokens[1, :3] = tokens[0, :3]
        work = Scoring(list(tokens), [3, 3])
        try:
            with self._packed():
                packed = [scored for done in scoring.score(self.prefiller, [work]) for _, scored in done]
        except Exception:
            return False
        tolerance = 1e-3 if model.dtype == torch.float32 else 0.5
        expected = plain.score(model, work, self._batch_tokens).logprobs
        every_layer = len(self.prefiller.stores) == model.config.get_text_config().num_hidden_layers
        return every_layer and np.allclose(packed[0].logprobs, expected, rtol=0, atol=tolerance)

    def _packed_limit(self) -> float:
        """Past these lengths a model changes its masks or its positions in ways the packed path cannot see."""
        config = self._model.config.get_text_config()
        limits = [getattr(config, "attention_chunk_size", None)]
        if not self.prefiller.windows:
            limits.append(getattr(config, "sliding_window", None))
        rope = getattr(config, "rope_parameters", None) or {}
        if rope.get("rope_type") == "longrope":
            limits.append(rope.get("original_max_position_embeddings"))
        return float(min(filter(None, limits), default=math.inf))


def _length(work: Scoring | Generation) -> int:
    if isinstance(work, Scoring):
        return max(map(len, work.sequences))
    return len(work.prompt) + work.request.max_tokens
