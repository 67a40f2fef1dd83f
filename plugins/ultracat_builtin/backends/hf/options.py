"""The options of the `hf` back end."""

from typing import Any

from pydantic import Field

from ultracat_builtin.backends.local.options import LocalOptions


class HuggingFaceOptions(LocalOptions):
    device: str | None = Field(
        None,
        description="By default one GPU, all GPUs if the model needs them, or else the CPU. auto takes all GPUs.",
    )
    threads: int | None = Field(None, ge=1, description="CPU threads.")
    batch_tokens: int | None = Field(None, ge=1, description="Tokens in one pass: 512 on CPU, 8192 on GPU.")
    batch_size: int | None = Field(None, ge=1, description="Replies at a time: 64 on CPU, 256 on GPU.")
    cache_gib: float | None = Field(
        None, gt=0, description="Memory for replies in progress: 4 on CPU, half of what is free on GPU."
    )
    packed: bool = Field(True, description="Share prefixes between requests, where the model allows it.")
    in_memory: Any = Field(None, exclude=True, description="A loaded model, which only Python can give.")
