"""The `hf` back end: a transformers model in this process."""

import contextlib
import gc
from collections.abc import Iterator
from typing import Any, ClassVar

from pydantic import Field, PrivateAttr

from ultracat import ModelInfo, UserError, missing_extra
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
    in_memory: Any = Field(None, exclude=True, description="A loaded model, which only Python can give.")

    _digest: str | None = PrivateAttr(None)

    @classmethod
    def name_of(cls, model: object) -> str | None:
        network = _parts(model)[0]
        if not (hasattr(network, "can_generate") and hasattr(network, "config")):
            return None
        return f"{network.name_or_path or type(network).__name__} (in memory)"

    async def open(self) -> ModelInfo:
        try:
            with _without_collection():
                from ultracat_builtin.backends.hf.session import Session
                from ultracat_builtin.backends.hf.weights import Borrowed, Saved
        except ModuleNotFoundError as error:
            raise missing_extra("the hf back end", error, "hf") from None
        if self.in_memory is None:
            self._engine = Session(self, Saved(self, self.device))
        elif self.device:
            raise UserError("a model in memory runs where it is, so it takes no device")
        else:
            borrowed = Borrowed(self, *_parts(self.in_memory))
            self._engine, self._digest = Session(self, borrowed), borrowed.digest()
        return self._engine.info

    def measured(self) -> dict[str, Any]:
        return super().measured() | ({"weights": self._digest} if self._digest else {})


@contextlib.contextmanager
def _without_collection() -> Iterator[None]:
    """Importing torch and transformers makes many objects and no garbage, so looking for it only costs time."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if collecting:
            gc.enable()


def _parts(given: Any) -> tuple[Any, Any]:
    """The network and its tokenizer, if there is one, from a model, a pair or a pipeline."""
    if isinstance(given, tuple) and len(given) == 2:
        model, tokenizer = given
    elif hasattr(given, "postprocess"):
        model, tokenizer = given.model, given.tokenizer
    else:
        model, tokenizer = given, None
    # torch.compile and the data-parallel wrappers hold the model under these names.
    while (inner := getattr(model, "_orig_mod", None) or getattr(model, "module", None)) is not None:
        model = inner
    return model, tokenizer
