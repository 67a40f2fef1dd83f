"""The `hf` back end: a transformers model in this process."""

from typing import ClassVar

from pydantic import Field

from ultracat import ModelInfo, missing_extra
from ultracat_builtin.backends.local.backend import LocalModel


class HuggingFace(LocalModel):
    """A transformers model from the hub or a folder, on CPU or GPU."""

    operational: ClassVar[frozenset[str]] = frozenset(
        {"device", "threads", "batch_tokens", "batch_size", "cache_gib", "revision", "packed"}
    )
    packages: ClassVar[tuple[str, ...]] = ("torch", "transformers")
    most_gpus: ClassVar[float] = 1

    device: str | None = Field(None, description="By default cuda if there is one, or else cpu.")
    threads: int | None = Field(None, ge=1, description="CPU threads.")
    batch_tokens: int | None = Field(None, ge=1, description="Tokens in one pass: 512 on CPU, 8192 on GPU.")
    batch_size: int | None = Field(None, ge=1, description="Replies at a time: 64 on CPU, 256 on GPU.")
    cache_gib: float | None = Field(
        None, gt=0, description="Memory for replies in progress: 4 on CPU, half of what is free on GPU."
    )
    packed: bool = Field(True, description="Share prefixes between requests, where the model allows it.")

    async def open(self) -> ModelInfo:
        try:
            from ultracat_builtin.backends.hf.session import Session
        except ModuleNotFoundError as error:
            raise missing_extra("the hf back end", error, "hf") from None
        self._engine = Session(self)
        return self._engine.info
