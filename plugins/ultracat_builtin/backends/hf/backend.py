"""The `hf` back end: a transformers model in this process."""

import contextlib
import gc
import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, ClassVar

from pydantic import PrivateAttr

from ultracat import ModelInfo, UserError, missing_extra
from ultracat_builtin.backends.hf.options import HuggingFaceOptions
from ultracat_builtin.backends.local.backend import LocalModel


class HuggingFace(HuggingFaceOptions, LocalModel):
    """A transformers model from the hub or a folder, on CPU or GPU."""

    operational: ClassVar[frozenset[str]] = frozenset(
        {"device", "threads", "batch_tokens", "batch_size", "cache_gib", "revision", "packed"}
    )
    packages: ClassVar[tuple[str, ...]] = ("torch", "transformers")
    most_gpus: ClassVar[float] = math.inf

    _digest: str | None = PrivateAttr(None)

    @classmethod
    def name_of(cls, model: object) -> str | None:
        network = _model_and_tokenizer(model)[0]
        if not (hasattr(network, "can_generate") and hasattr(network, "config")):
            return None
        return f"{network.name_or_path or type(network).__name__} (in memory)"

    async def open(self) -> ModelInfo:
        try:
            with _gc_paused():
                from ultracat_builtin.backends.hf.engine import HuggingFaceEngine
                from ultracat_builtin.backends.hf.weights import InMemoryWeights, SavedWeights
        except ModuleNotFoundError as error:
            raise missing_extra("the hf back end", error, "hf") from None
        if self.in_memory is None:
            self._engine = HuggingFaceEngine(self, SavedWeights(self, self.device))
        elif self.device:
            raise UserError("a model in memory runs where it is, so it takes no device")
        else:
            weights = InMemoryWeights(self, *_model_and_tokenizer(self.in_memory))
            self._engine, self._digest = HuggingFaceEngine(self, weights), weights.digest()
        return replace(self._engine.info, needs_limit=False)

    def measured(self) -> dict[str, Any]:
        return super().measured() | ({"weights": self._digest} if self._digest else {})


@contextlib.contextmanager
def _gc_paused() -> Iterator[None]:
    """Pause the garbage collector. Importing torch and transformers makes many objects and no garbage."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if collecting:
            gc.enable()


def _model_and_tokenizer(given: Any) -> tuple[Any, Any]:
    """Return the network and its tokenizer (or None) from a model, a pair of the two, or a pipeline."""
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
