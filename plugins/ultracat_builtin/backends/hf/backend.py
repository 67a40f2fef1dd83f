"""The `hf` back end: a transformers model in this process."""

from typing import TYPE_CHECKING, Any, ClassVar, Literal

from pydantic import Field, PrivateAttr

from ultracat import Backend, GenerationRequest, LikelihoodRequest, ModelInfo, Reply, Request, UserError

if TYPE_CHECKING:
    from ultracat_builtin.backends.hf.session import Session


class HuggingFace(Backend):
    """A transformers model from the hub or a folder, on CPU or GPU."""

    operational: ClassVar[frozenset[str]] = frozenset(
        {"device", "threads", "batch_tokens", "batch_size", "cache_gib", "revision", "packed"}
    )
    packages: ClassVar[tuple[str, ...]] = ("torch", "transformers")

    revision: str | None = Field(None, description="A branch, tag or commit on the hub.")
    dtype: Literal["float32", "bfloat16", "float16"] | None = Field(
        None, description="By default float32 on CPU, and the checkpoint's own on GPU."
    )
    device: str | None = Field(None, description="By default cuda if there is one, or else cpu.")
    chat: bool | None = Field(None, description="By default, whether the model has a chat template.")
    chat_template_args: dict[str, Any] = Field(
        default_factory=dict, description="Passed to the chat template, such as enable_thinking."
    )
    bos: bool | None = Field(None, description="Start with the BOS token. By default as the tokenizer does.")
    max_length: int | None = Field(None, ge=2, description="Context length, if less than the model's.")
    trust_remote_code: bool = Field(False, description="Run the code that comes with the model.")
    threads: int | None = Field(None, ge=1, description="CPU threads.")
    batch_tokens: int | None = Field(None, ge=1, description="Tokens in one pass: 512 on CPU, 8192 on GPU.")
    batch_size: int | None = Field(None, ge=1, description="Replies at a time: 64 on CPU, 256 on GPU.")
    cache_gib: float | None = Field(
        None, gt=0, description="Memory for replies in progress: 4 on CPU, half of what is free on GPU."
    )
    packed: bool = Field(True, description="Share prefixes between requests, where the model allows it.")

    _session: "Session | None" = PrivateAttr(None)

    async def open(self) -> ModelInfo:
        try:
            from ultracat_builtin.backends.hf.session import Session
        except ModuleNotFoundError as error:
            raise UserError(
                f'the hf back end needs {error.name}. In a checkout of UltraCAT, run: pip install ".[hf]"'
            ) from None
        self._session = Session(self)
        return self._session.info

    async def close(self) -> None:
        if self._session is not None:
            await self._session.close()
            self._session = None

    async def generate(self, request: GenerationRequest) -> Reply:
        return await self._opened.generate(request)

    async def likelihood(self, request: LikelihoodRequest) -> Reply:
        return await self._opened.likelihood(request)

    def check_fit(self, request: Request) -> None:
        self._opened.encoder.check_fit(request)

    @property
    def _opened(self) -> "Session":
        assert self._session is not None
        return self._session
