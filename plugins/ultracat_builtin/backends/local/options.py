"""The options of every back end that holds the weights."""

from typing import Any, Literal

from pydantic import Field, model_validator

from ultracat import Backend, Options


class Rope(Options):
    """Changes to a model's RoPE, under the names that transformers has for them. The rest stays the model's own."""

    rope_type: Literal["yarn", "linear"] | None = None
    factor: float | None = Field(None, ge=1)
    original_max_position_embeddings: int | None = Field(None, ge=1)
    rope_theta: float | None = Field(None, gt=0)

    @model_validator(mode="after")
    def _complete(self) -> "Rope":
        scaling = (self.rope_type, self.factor)
        if not all(scaling) and (any(scaling) or self.original_max_position_embeddings):
            raise ValueError("scaling needs both rope_type and factor")
        return self


class LocalOptions(Backend):
    revision: str | None = Field(None, description="A branch, tag or commit on the hub.")
    adapter: str | None = Field(None, description="A LoRA adapter to lay over the model: a folder, or on the hub.")
    tokenizer: str | None = Field(None, description="Where the tokenizer is, for a checkpoint saved without one.")
    dtype: Literal["float32", "bfloat16", "float16"] | None = Field(
        None, description="By default the checkpoint's own, but float32 for hf on CPU."
    )
    chat: bool | None = Field(None, description="By default, whether the model has a chat template.")
    chat_template_args: dict[str, Any] = Field(
        default_factory=dict, description="Passed to the chat template, such as enable_thinking."
    )
    bos: bool | None = Field(None, description="Start with the BOS token. By default as the tokenizer does.")
    max_length: int | None = Field(None, ge=2, description="Context length, if less than the model's.")
    rope_parameters: Rope | None = Field(None, description="Extends the context: {rope_type: yarn, factor: 4}.")
    trust_remote_code: bool = Field(False, description="Run the code that comes with the model.")
