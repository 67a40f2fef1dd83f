"""Hands requests from the event loop to the model's thread, which loads the weights on first use."""

import asyncio
from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import torch
import transformers

from ultracat import Reply, UserError
from ultracat_builtin.backends.hf.backend import HuggingFace
from ultracat_builtin.backends.hf.runtime import Finished, Runtime
from ultracat_builtin.backends.local.checkpoint import Checkpoint
from ultracat_builtin.backends.local.engine import Engine
from ultracat_builtin.backends.local.work import Generation, Scored, Scoring


class Session(Engine):
    def __init__(self, options: HuggingFace) -> None:
        self._options = options
        self._device = _device(options.device)
        on_cpu = self._device.type == "cpu"
        checkpoint = Checkpoint(options)
        dtype = options.dtype or ("float32" if on_cpu else checkpoint.own_dtype)
        concurrency = max(256 if on_cpu else 1024, 2 * (options.batch_size or 0))
        super().__init__(checkpoint, dtype, checkpoint.window, concurrency)
        self.runtime: Runtime | None = None
        self._thread = ThreadPoolExecutor(1, "ultracat-model")
        self._inbox: deque[Scoring | Generation] = deque()
        self._waiting: dict[Scoring | Generation, asyncio.Future[Any]] = {}
        self._pump: asyncio.Task[None] | None = None

    async def load(self, gpus: int) -> None:
        await asyncio.get_running_loop().run_in_executor(self._thread, _next_pass, self._serve())

    def healthy(self) -> bool:
        return self.runtime is not None

    async def complete(self, work: Generation) -> Reply:
        reply: Reply = await self._submit(work)
        return reply

    async def score(self, work: Scoring) -> Scored:
        scored: Scored = await self._submit(work)
        return scored

    async def close(self) -> None:
        if self._pump is not None:
            self._pump.cancel()
        self._thread.shutdown()
        self.runtime = None

    async def _submit(self, work: Scoring | Generation) -> Any:
        future = self._waiting[work] = asyncio.get_running_loop().create_future()
        self._inbox.append(work)
        if self._pump is None or self._pump.done():
            self._pump = asyncio.create_task(self._drive())
        try:
            return await future
        finally:
            work.abandoned = future.cancelled()
            del self._waiting[work]

    async def _drive(self) -> None:
        loop = asyncio.get_running_loop()
        try:
            while self._inbox:
                passes = self._serve()
                while (finished := await loop.run_in_executor(self._thread, _next_pass, passes)) is not None:
                    for work, outcome in finished:
                        if work in self._waiting and not self._waiting[work].done():
                            self._waiting[work].set_result(outcome)
        except Exception as error:
            self._fail(error)

    def _fail(self, error: Exception) -> None:
        if not isinstance(error, UserError):
            hint = " Lower model.batch_tokens or model.batch_size." if "memory" in str(error).lower() else ""
            error = UserError(f"{self._options.name} failed with {type(error).__name__}: {error}.{hint}")
        for future in self._waiting.values():
            if not future.done():
                future.set_exception(error)
        self._inbox.clear()
        self.runtime = None

    def _serve(self) -> Iterator[Finished]:
        if self.runtime is None:
            if self._options.threads:
                torch.set_num_threads(self._options.threads)
            self.runtime = Runtime(self._load_model(), self.finisher, self._options)
        yield from self.runtime.serve(self._inbox)

    def _load_model(self) -> Any:
        transformers.utils.logging.disable_progress_bar()
        model, report = self.checkpoint.load(
            transformers.AutoModelForCausalLM.from_pretrained,
            dtype=getattr(torch, self.dtype),
            trust_remote_code=self._options.trust_remote_code,
            output_loading_info=True,
        )
        if report["missing_keys"]:
            # transformers would fill them with random numbers, and the score would mean nothing.
            missing = ", ".join(sorted(report["missing_keys"])[:3])
            raise UserError(f"{self._options.name} lacks weights that a language model needs: {missing}")
        return model.to(self._device).eval().requires_grad_(False)


def _next_pass(passes: Iterator[Finished]) -> Finished | None:
    with torch.inference_mode():
        return next(passes, None)


def _device(name: str | None) -> torch.device:
    try:
        device = torch.device(name or ("cuda" if torch.cuda.is_available() else "cpu"))
        torch.empty(0, device=device)
    except (RuntimeError, AssertionError) as error:
        raise UserError(f"cannot use the device '{name}': {str(error).splitlines()[0]}") from None
    return device
