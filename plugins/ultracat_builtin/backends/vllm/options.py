"""The options of the `vllm` back end."""

import re
from typing import Any

from pydantic import Field, field_validator

from ultracat_builtin.backends.local.options import LocalOptions

# We set these arguments of vLLM ourselves. Each is listed with the setting that it comes from.
_OWN_ARGUMENTS = {
    "model": "the model's name",
    "tokenizer": "model.tokenizer",
    "enable_lora": "model.adapter",
    "lora_target_modules": "the adapter",
    "revision": "model.revision",
    "dtype": "model.dtype",
    "max_model_len": "model.max_length, and model.rope_parameters extends it",
    "trust_remote_code": "model.trust_remote_code",
    "gpu_memory_utilization": "model.gpu_memory_utilization",
    "tensor_parallel_size": "gpus_per_worker",
    "data_parallel_size": "workers",
    "logprobs_mode": "no setting: scores need the raw ones",
}
# A run measures its prompts against the context before vLLM starts, so vLLM may not be given another.
_CONTEXT_KEYS = re.compile(r"rope_\w+|max_position_embeddings")


class VllmOptions(LocalOptions):
    gpu_memory_utilization: float | None = Field(None, gt=0, le=1, description="vLLM's share of each GPU's memory.")
    engine_args: dict[str, Any] = Field(default_factory=dict, description="More of vLLM's, such as quantization.")
    gpus: str | list[str] | None = Field(None, description="For a run: the GPUs to use. By default all visible.")
    gpus_per_worker: int | None = Field(None, ge=1, description="For a run: GPUs that share one copy.")
    workers: int | None = Field(None, ge=1, description="For a run: copies. By default as many as fit.")
    ray: str | None = Field(None, description="For a run: the address of a Ray cluster to hold the copies.")
    timeout: float | None = Field(None, gt=0, description="For a run: seconds to wait while no reply comes.")

    @field_validator("engine_args")
    @classmethod
    def _check_not_reserved(cls, arguments: dict[str, Any]) -> dict[str, Any]:
        reserved = [name for name in arguments if name in _OWN_ARGUMENTS]
        if reserved:
            raise ValueError(f"{reserved[0]} comes from {_OWN_ARGUMENTS[reserved[0]]}")
        if found := _CONTEXT_KEYS.search(str([*arguments, arguments.get("hf_overrides")])):
            raise ValueError(f"{found[0]} comes from model.rope_parameters, as in {{rope_type: yarn, factor: 4}}")
        return arguments
