"""Hands requests from the event loop to the model's thread, which loads the weights on first use."""

import asyncio
from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import torch

from ultracat import GenerationRequest, LikelihoodRequest, ModelInfo, Reply, UserError
from ultracat_builtin.backends.hf.backend import HuggingFace
from ultracat_builtin.backends.hf.checkpoint import Checkpoint
from ultracat_builtin.backends.hf.encoder import Encoder
from ultracat_builtin.backends.hf.runtime import Finished, Runtime
from ultracat_builtin.backends.hf.work import Finisher, Generation, Scoring


class Session:
    def __init__(self, options: HuggingFace) -> None:
        self._options = options
        self._checkpoint = checkpoint = Checkpoint(options)
        self.encoder = Encoder(checkpoint.tokenizer, options, checkpoint.window)
        self.info = ModelInfo(
            chat=bool(checkpoint.tokenizer.chat_template) if options.chat is None else options.chat,
            likelihood=True,
            identity=checkpoint.identity,
            window=checkpoint.window,
            concurrency=max(256 if checkpoint.device.type == "cpu" else 1024, 2 * (options.batch_size or 0)),
        )
        self.runtime: Runtime | None = None
        self._thread = ThreadPoolExecutor(1, "ultracat-model")
        self._inbox: deque[Scoring | Generation] = deque()
        self._waiting: dict[Scoring | Generation, asyncio.Future[Reply]] = {}
        self._pump: asyncio.Task[None] | None = None

    async def generate(self, request: GenerationRequest) -> Reply:
        return await self._submit(self.encoder.generation(request))

    async def likelihood(self, request: LikelihoodRequest) -> Reply:
        return await self._submit(self.encoder.scoring(request))

    async def close(self) -> None:
        if self._pump is not None:
            self._pump.cancel()
        self._thread.shutdown()
        self.runtime = None

    def _submit(self, work: Scoring | Generation) -> asyncio.Future[Reply]:
        future = self._waiting[work] = asyncio.get_running_loop().create_future()
        self._inbox.append(work)
        if self._pump is None or self._pump.done():
            self._pump = asyncio.create_task(self._drive())
        return future

    async def _drive(self) -> None:
        loop = asyncio.get_running_loop()
        try:
            while self._inbox:
                passes = self._serve()
                while (finished := await loop.run_in_executor(self._thread, _next_pass, passes)) is not None:
                    for work, reply in finished:
                        if not (future := self._waiting.pop(work)).done():
                            future.set_result(reply)
        except Exception as error:
            self._fail(error)

    def _fail(self, error: Exception) -> None:
        if not isinstance(error, UserError):
            hint = " Lower model.batch_tokens or model.batch_size." if "memory" in str(error).lower() else ""
            error = UserError(f"{self._options.name} failed with {type(error).__name__}: {error}.{hint}")
        for future in self._waiting.values():
            if not future.done():
                future.set_exception(error)
        self._waiting.clear()
        self._inbox.clear()
        self.runtime = None

    def _serve(self) -> Iterator[Finished]:
        if self.runtime is None:
            if self._options.threads:
                torch.set_num_threads(self._options.threads)
            model = self._checkpoint.load_model()
            finisher = Finisher(self.encoder.decode, _end_tokens(model, self._checkpoint.tokenizer))
            self.runtime = Runtime(model, finisher, self._options)
        yield from self.runtime.serve(self._inbox)


def _next_pass(passes: Iterator[Finished]) -> Finished | None:
    with torch.inference_mode():
        return next(passes, None)


def _end_tokens(model: Any, tokenizer: Any) -> set[int]:
    listed = model.generation_config.eos_token_id
    return {tokenizer.eos_token_id, *(listed if isinstance(listed, list) else [listed])} - {None}
