"""The `vllm` back end. In the service it is one engine; in a run it starts the service and calls that."""

import asyncio
import math
from dataclasses import replace
from importlib.util import find_spec
from typing import ClassVar

from pydantic import PrivateAttr

from ultracat import (
    Backend,
    GenerationRequest,
    LikelihoodRequest,
    ModelInfo,
    Reply,
    Service,
    UserError,
    missing_extra,
    visible_gpus,
)
from ultracat_builtin.backends.local.backend import LocalModel
from ultracat_builtin.backends.remote.service import ServiceClient
from ultracat_builtin.backends.vllm.options import VllmOptions

# A run passes these options on to the service that it starts.
_PLACEMENT = ("gpus", "gpus_per_worker", "workers", "ray")


class Vllm(VllmOptions, LocalModel):
    """A model on vLLM, with a copy on every GPU or group of GPUs.

    A LoRA adapter is refused where vLLM would silently skip its weights, as for embeddings and vision models.
    By default the timeout is 600 seconds, and one more for every four tokens that a reply may have.
    """

    operational: ClassVar[frozenset[str]] = frozenset({"revision", "gpu_memory_utilization", "timeout", *_PLACEMENT})
    packages: ClassVar[tuple[str, ...]] = ("torch", "transformers", "vllm")
    most_gpus: ClassVar[float] = math.inf
    # On vLLM, lm-eval's windows are two tokens shorter than the context, and our `window` is one shorter.
    rolling_margin: ClassVar[int] = 1

    _in_service: bool = PrivateAttr(False)
    _revision: str | None = PrivateAttr(None)
    _service: Service | None = PrivateAttr(None)
    _connecting: "asyncio.Task[Backend] | None" = PrivateAttr(None)
    _client: ServiceClient | None = PrivateAttr(None)

    async def open(self) -> ModelInfo:
        for package in ("vllm", "gunicorn", "flask"):
            if find_spec(package) is None:
                raise missing_extra("the vllm back end", ModuleNotFoundError(name=package), "vllm")
        from ultracat_builtin.backends.vllm.engine import VllmEngine

        self._engine = VllmEngine(self, self._gpus())
        self._revision = self._engine.saved.named.revision
        return replace(self._engine.info, concurrency=self._engine.info.concurrency * self._copies())

    async def load(self, gpus: int) -> None:
        if given := [name for name in _PLACEMENT if getattr(self, name)]:
            raise UserError(f"model.{given[0]} is for `run`. Here, give --{given[0].replace('_', '-')}")
        self._in_service = True
        await super().load(gpus)

    async def close(self) -> None:
        if self._connecting is not None:
            self._connecting.cancel()
        if self._client is not None:
            await self._client.close()
        if self._service is not None:
            self._service.stop()
        await super().close()

    async def generate(self, request: GenerationRequest) -> Reply:
        if self._in_service:
            return await super().generate(request)
        return await (await self._served()).generate(request)

    async def likelihood(self, request: LikelihoodRequest) -> Reply:
        if self._in_service:
            return await super().likelihood(request)
        return await (await self._served()).likelihood(request)

    async def rolling_likelihood(self, request: LikelihoodRequest) -> Reply:
        if self._in_service:
            return await super().rolling_likelihood(request)
        return await (await self._served()).rolling_likelihood(request)

    def _gpus(self) -> list[str]:
        return self.gpus.split(",") if isinstance(self.gpus, str) else self.gpus or visible_gpus()

    def _copies(self) -> int:
        if self.workers or self.ray:
            return self.workers or 8
        return max(1, len(self._gpus()) // (self.gpus_per_worker or 1))

    async def _served(self) -> Backend:
        """Return the service's client. The first request starts the service, so a fully cached run loads nothing."""
        self._connecting = self._connecting or asyncio.create_task(self._connect())
        client = await asyncio.shield(self._connecting)
        assert self._service is not None
        self._service.check()
        return client

    async def _connect(self) -> Backend:
        options = self.model_dump(mode="json", exclude={*_PLACEMENT, "postprocessors"})
        model = {**options, "name": f"vllm:{self.name}", "revision": self._revision}
        self._service = Service(model=model, **{name: getattr(self, name) for name in _PLACEMENT})
        url = await asyncio.to_thread(self._service.start)
        self._client = ServiceClient(name=url, **self.model_dump(include={"timeout"}, exclude_none=True))
        identity = (await self._client.open()).identity
        if not str(identity).startswith(str(self._opened.info.identity)):
            # Ray's GPUs cannot be seen from here, and may need another type.
            if (dtype := str(identity).split()[1]) != self._opened.dtype:
                raise UserError(f"vLLM runs this model in {dtype} there. Give --set model.dtype={dtype}")
            raise UserError(f"{self.name} changed while it was being loaded")
        return self._client
