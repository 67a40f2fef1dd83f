"""How much work the model takes on at a time."""

from dataclasses import dataclass
from typing import Any

import torch

from ultracat_builtin.backends.hf.options import HuggingFaceOptions

# One pass computes at most this many logits, and has attention masks with at most this many entries.
MOST_LOGITS = MOST_MASK_ENTRIES = 2**28
_FEWEST_TOKENS = 16


@dataclass
class Budget:
    batch_tokens: int
    batch_size: int
    # This is for the keys, values and states of the replies in progress.
    cache_bytes: float

    @classmethod
    def of(cls, model: Any, options: HuggingFaceOptions, longest_pass: float) -> "Budget":
        on_cpu = model.device.type == "cpu"
        gpus = {parameter.device for parameter in model.parameters() if parameter.is_cuda}
        # The layers are spread evenly, so the fullest GPU sets the share of each.
        free = len(gpus) * min(map(_free_bytes, gpus)) if gpus else 2**33
        return cls(
            int(min(options.batch_tokens or (512 if on_cpu else 8192), longest_pass)),
            int(min(options.batch_size or (64 if on_cpu else 256), longest_pass)),
            options.cache_gib * 2**30 if options.cache_gib else free / 2,
        )

    @property
    def is_smallest(self) -> bool:
        return self.batch_tokens <= _FEWEST_TOKENS and self.batch_size == 1

    def halve(self) -> None:
        self.batch_tokens = max(min(_FEWEST_TOKENS, self.batch_tokens), self.batch_tokens // 2)
        self.batch_size = max(1, self.batch_size // 2)
        self.cache_bytes /= 2

    def reset(self, to: "Budget") -> None:
        self.batch_tokens, self.batch_size, self.cache_bytes = to.batch_tokens, to.batch_size, to.cache_bytes


def _free_bytes(gpu: torch.device) -> int:
    # During training, torch holds on to most of the memory that it is not using.
    return torch.cuda.mem_get_info(gpu)[0] + torch.cuda.memory_reserved(gpu) - torch.cuda.memory_allocated(gpu)


def is_out_of_memory(error: Exception) -> bool:
    # The allocators of the CPU and of Apple's GPUs, and cuBLAS, raise a plain RuntimeError.
    signs = ("out of memory", "can't allocate memory", "ALLOC_FAILED")
    return isinstance(error, torch.OutOfMemoryError | MemoryError) or any(sign in str(error) for sign in signs)
