"""Hands requests from the event loop to the model's thread, which loads the weights on first use."""

import asyncio
import contextlib
from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import torch

from ultracat import Reply, UserError
from ultracat_builtin.backends.hf.images import expand_images
from ultracat_builtin.backends.hf.options import HuggingFaceOptions
from ultracat_builtin.backends.hf.runtime import Finished, Runtime, prepared
from ultracat_builtin.backends.hf.weights import InMemoryWeights, SavedWeights
from ultracat_builtin.backends.local.engine import InferenceEngine
from ultracat_builtin.backends.local.tokenized import (
    TokenizedGeneration,
    TokenizedLikelihood,
    TokenizedRequest,
    TokenScores,
)


class HuggingFaceEngine(InferenceEngine):
    def __init__(self, options: HuggingFaceOptions, weights: SavedWeights | InMemoryWeights) -> None:
        self._options = options
        self._weights = weights
        concurrency = max(256 if weights.device.type == "cpu" else 1024, 2 * (options.batch_size or 0))
        super().__init__(weights.checkpoint, weights.dtype, weights.checkpoint.window, concurrency)
        # Closing this undoes our changes to the model.
        self._restore = contextlib.ExitStack()
        self.runtime: Runtime | None = None
        self._thread = ThreadPoolExecutor(1, "ultracat-model")
        self._inbox: deque[TokenizedRequest] = deque()
        self._waiting: dict[TokenizedRequest, asyncio.Future[Any]] = {}
        self._driver: asyncio.Task[None] | None = None
        self._passes: Generator[Finished] | None = None
        # An image's tensors are large, so one request is prepared while one runs.
        self._image_slots = asyncio.Semaphore(2)

    async def load(self, gpus: int) -> None:
        await asyncio.get_running_loop().run_in_executor(self._thread, self._next_pass, self._serve())

    def healthy(self) -> bool:
        return self.runtime is not None

    async def complete(self, work: TokenizedGeneration) -> Reply:
        reply: Reply = await self._answer(work)
        return reply

    async def score(self, work: TokenizedLikelihood) -> TokenScores:
        scored: TokenScores = await self._answer(work)
        return scored

    async def close(self) -> None:
        if self._driver is not None:
            self._driver.cancel()
        self._thread.shutdown()
        # Interrupted work must switch the model back before the rest is undone.
        if self._passes is not None:
            self._passes.close()
        self._restore.close()
        self.runtime = None

    async def _answer(self, work: TokenizedRequest) -> Any:
        if work.image_prompt is None:
            return await self._submit(work)
        assert self.checkpoint.vision is not None
        async with self._image_slots:
            return await self._submit(
                await asyncio.to_thread(expand_images, work, self.checkpoint.vision, self.encoder)
            )

    async def _submit(self, work: TokenizedRequest) -> Any:
        future = self._waiting[work] = asyncio.get_running_loop().create_future()
        self._inbox.append(work)
        if self._driver is None or self._driver.done():
            self._driver = asyncio.create_task(self._drive())
        try:
            return await future
        finally:
            work.abandoned = future.cancelled()
            del self._waiting[work]

    async def _drive(self) -> None:
        loop = asyncio.get_running_loop()
        try:
            while self._inbox:
                self._passes = passes = self._serve()
                while (finished := await loop.run_in_executor(self._thread, self._next_pass, passes)) is not None:
                    for work, outcome in finished:
                        if (future := self._waiting.get(work)) is None or future.done():
                            continue
                        if isinstance(outcome, Exception):
                            future.set_exception(outcome)
                        else:
                            future.set_result(outcome)
        except Exception as error:
            self._fail(error)

    def _fail(self, error: Exception) -> None:
        if not isinstance(error, UserError):
            error = UserError(f"{self._options.name} failed with {type(error).__name__}: {error}")
        for future in self._waiting.values():
            if not future.done():
                future.set_exception(error)
        self._inbox.clear()
        self._restore.close()
        self.runtime = None

    def _serve(self) -> Generator[Finished]:
        self.runtime = self.runtime or self._start()
        yield from self.runtime.serve(self._inbox)

    def _start(self) -> Runtime:
        if self._options.threads:
            torch.set_num_threads(self._options.threads)
        model = self._restore.enter_context(self._weights.in_use())
        self._restore.enter_context(prepared(model))
        return Runtime(model, self.stop_checker, self._options, self.checkpoint.window)

    def _next_pass(self, passes: Iterator[Finished]) -> Finished | None:
        # A buffer that is created in inference mode could not be used when the caller trains the model again.
        with torch.no_grad() if isinstance(self._weights, InMemoryWeights) else torch.inference_mode():
            return next(passes, None)
