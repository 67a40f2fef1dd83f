"""What runs a checkpoint: tokens in, tokens and their scores out."""

from abc import ABC, abstractmethod

from ultracat import ModelInfo, Reply
from ultracat_builtin.backends.local.checkpoint import Checkpoint
from ultracat_builtin.backends.local.encoder import Encoder
from ultracat_builtin.backends.local.work import Finisher, Generation, Scored, Scoring


class Engine(ABC):
    def __init__(self, checkpoint: Checkpoint, dtype: str, window: int | None, concurrency: int) -> None:
        options = checkpoint.options
        self.checkpoint = checkpoint
        self.dtype = dtype
        self.encoder = Encoder(checkpoint, window)
        self.finisher = Finisher(self.encoder.decode, checkpoint.end_tokens)
        self.info = ModelInfo(
            chat=bool(checkpoint.tokenizer.chat_template) if options.chat is None else options.chat,
            likelihood=True,
            identity=checkpoint.weights and f"{checkpoint.weights} {dtype}",
            window=window,
            concurrency=concurrency,
        )

    @abstractmethod
    async def load(self, gpus: int) -> None: ...

    @abstractmethod
    def healthy(self) -> bool: ...

    @abstractmethod
    async def complete(self, work: Generation) -> Reply:
        """Generate, and leave the new tokens in `work`."""

    @abstractmethod
    async def score(self, work: Scoring) -> Scored: ...

    @abstractmethod
    async def close(self) -> None: ...
