"""The interface between the engine and a model."""

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

from pydantic import Field, model_validator

from ultracat.components.options import Choices, Options
from ultracat.data.parts import tools_text
from ultracat.data.requests import (
    GenerationRequest,
    LikelihoodRequest,
    Message,
    Prompt,
    Reply,
    Request,
    Sampling,
    Trace,
    TraceRequest,
)
from ultracat.errors import RequestError, UserError
from ultracat.text.tokens import estimated_tokens


@dataclass(frozen=True)
class ModelInfo:
    """What a back end knows of its model once it is open."""

    chat: bool
    # Whether it gives log-probabilities. With None, a likelihood protocol is tried when named, but is no default.
    likelihood: bool | None
    # A text that identifies the weights for certain. Only with it are replies reused between runs.
    identity: str | None = None
    # The context's length in tokens. Give it only if `check_fit` can measure requests against it.
    window: int | None = None
    concurrency: int = 32
    # True if the back end lowers the limit of an open-ended request to what the context leaves. If not, the engine
    # tries lower limits after a PromptTooLongError.
    fits_replies: bool = False
    # False if an open-ended request needs no limit, as the back end itself ends a reply that loops.
    needs_limit: bool = True
    # False if a reply without token counts may have been cut off without saying so.
    tells_cut_off: bool = True
    # True if the model samples at a temperature of its own, whatever the request says.
    always_samples: bool = False


class Price(Options):
    """What a million tokens cost, in any currency. It is written as "2.5,10", or as one number for both.

    A third and a fourth number are for prompt tokens that the server reads from its cache, and writes to it.
    """

    input: float = Field(ge=0)
    output: float = Field(ge=0)
    cached: float | None = Field(None, ge=0)
    cache_write: float | None = Field(None, ge=0)

    @model_validator(mode="before")
    @classmethod
    def _from_numbers(cls, given: Any) -> Any:
        if isinstance(given, Mapping):
            return given
        numbers = given if isinstance(given, list | tuple) else str(given).replace("$", "").split(",")
        if not 1 <= len(numbers) <= len(cls.model_fields):
            raise ValueError("give INPUT,OUTPUT for a million tokens, as in 2.5,10, or INPUT,OUTPUT,CACHED,CACHE_WRITE")
        return {"output": numbers[0], **dict(zip(cls.model_fields, numbers, strict=False))}

    def of(
        self, prompt_tokens: float, completion_tokens: float, cached_tokens: float = 0, cache_write_tokens: float = 0
    ) -> float:
        """The last two counts are parts of the first. Without prices of their own they cost what other input does."""
        cost = prompt_tokens * self.input + completion_tokens * self.output
        if self.cached is not None:
            cost += min(cached_tokens, prompt_tokens) * (self.cached - self.input)
        if self.cache_write is not None:
            cost += min(cache_write_tokens, prompt_tokens) * (self.cache_write - self.input)
        return cost / 1e6

    def at_most(self, prompt_tokens: float, completion_tokens: float) -> float:
        """The cost if the whole prompt is charged at its highest price, which may be that of writing to the cache."""
        highest = max(self.input, self.cached or 0, self.cache_write or 0)
        return (prompt_tokens * highest + completion_tokens * self.output) / 1e6


class Size(NamedTuple):
    """The size of a request in tokens, before it is sent. It is `exact` if the model's own tokenizer counted."""

    prompt: int
    longest_reply: int
    exact: bool = False


class Backend(Options, ABC):
    """Answers requests, many at a time. A RequestError fails one item, and a UserError stops the run."""

    # Options that cannot change a reply. They may change on resume and are not in the cache key.
    operational: ClassVar[frozenset[str]] = frozenset()
    # Packages whose versions the run folder records.
    packages: ClassVar[tuple[str, ...]] = ()
    # How many GPUs one copy can use. Above 0, the service shares out all visible GPUs by default.
    most_gpus: ClassVar[float] = 0
    # Whether `generate` follows all of a request's `sampling`. One that follows a part overrides `follows`.
    full_sampling: ClassVar[bool] = False

    name: str = Field(description="The model, as in BACKEND:NAME.")
    system: str | None = Field(None, description="System prompt. It heads a plain-text prompt.")
    postprocessors: Choices | None = Field(
        None, description="Model-level postprocessors, run before the protocol's own."
    )
    price: Price | None = Field(None, description="INPUT,OUTPUT[,CACHED[,CACHE_WRITE]]: what a million tokens cost.")

    @classmethod
    def name_of(cls, model: object) -> str | None:
        """Names a model that was given as a Python object, or returns None if this back end cannot run it.

        The object then arrives as the option `in_memory`.
        """
        return None

    @abstractmethod
    async def open(self) -> ModelInfo:
        """Prepares the back end, and describes its model. Slow work, such as loading weights, should wait."""

    async def peek(self) -> ModelInfo:
        """Takes the place of `open` in a preview. No request follows, so it should need no key."""
        return await self.open()

    async def load(self, gpus: int) -> None:
        """Loads the model now, in this process. The service calls it with the number of GPUs that it has given."""

    def healthy(self) -> bool:
        """Returns false once the model is beyond use. The service then replaces the process."""
        return True

    async def close(self) -> None:
        """Releases everything. It is also called after `open` has failed."""

    @abstractmethod
    async def generate(self, request: GenerationRequest) -> Reply:
        """Continues the prompt. The reply's text ends before the first stop, as `until_stop` finds it."""

    async def likelihood(self, request: LikelihoodRequest) -> Reply:
        """Sums the log-probabilities of each option's tokens."""
        raise UserError(f"the back end of '{self.name}' gives no log-probabilities")

    async def rolling_likelihood(self, request: LikelihoodRequest) -> Reply:
        """Takes the place of `likelihood` for a request with `rolling`, whose options are whole texts."""
        raise UserError(f"the back end of '{self.name}' cannot score whole texts. hf, vllm and their service can.")

    async def trace(self, request: TraceRequest) -> Trace:
        """Generates for a client of the service that sends token ids, or wants each token's log-probability."""
        raise UserError(f"the back end of '{self.name}' takes no token ids and gives no log-probabilities of tokens")

    def takes_images(self) -> bool:
        """Says whether messages may hold images. It is called after `open`."""
        return False

    def takes_tools(self) -> bool:
        """Says whether requests may hold tools, and messages their calls and results. It is called after `open`."""
        return False

    def check_fit(self, request: Request) -> None:
        """Raises PromptTooLongError if the request cannot fit in the window."""

    def as_sent(self, request: Request) -> Prompt:
        """Returns the prompt as the model gets it, for a preview."""
        return self.with_system(request.prompt)

    def size_of(self, request: Request) -> Size:
        """Counts a request's tokens, for previews and budgets. By default it only estimates them."""
        prompt = estimated_tokens(self.with_system(request.prompt))
        if isinstance(request, GenerationRequest):
            return Size(prompt + estimated_tokens(tools_text(request.tools)), request.max_tokens)
        return Size(prompt + sum(map(estimated_tokens, request.options)), 0)

    def measured(self) -> dict[str, Any]:
        """Returns the settings that decide the replies, free of secrets. A folder resumes only with the same."""
        return self.model_dump(mode="json", exclude={*self.operational, "postprocessors", "price"})

    def resume(self, measured: Mapping[str, Any], settings: Mapping[str, Any], role: str) -> dict[str, Any]:
        """Is shown what a folder recorded of its "model" or "judge", and may refuse to go on with a UserError.

        It returns those recorded entries of `measured` that are to stand for its own.
        """
        return {}

    def follows(self, control: str) -> bool:
        """Whether the open model follows this field of a request's `sampling`. If not, asking for it is refused."""
        return self.full_sampling

    def check_sampling(self, sampling: Sampling | None) -> None:
        if strays := [name for name in (sampling.in_use() if sampling else ()) if not self.follows(name)]:
            raise UserError(f"'{self.name}' cannot sample with {' or '.join(strays)}")

    def private_settings(self) -> Any:
        """Returns settings that can change a reply but must not be written down. The cache key hashes them."""
        return None

    def unsafe_options(self) -> set[str]:
        return type(self).model_fields.keys() - {"system", "price", "postprocessors"}

    def secrets(self) -> list[str]:
        """Returns the texts that must reach no log and no run folder."""
        return []

    def notes(self) -> list[str]:
        """Returns what the reader of the result should know about how the model was asked."""
        return []

    def redact(self, text: str) -> str:
        # Placeholder keys such as "x" or "EMPTY" guard nothing, and hiding them would garble the text.
        for secret in sorted((s for s in self.secrets() if len(s) >= 6), key=len, reverse=True):
            text = text.replace(secret, "***")
        return text

    @contextlib.contextmanager
    def redacting_errors(self, prefix: str = "") -> Iterator[None]:
        """Takes the secrets out of the message of an error that passes through."""
        try:
            yield
        except (UserError, RequestError) as error:
            error.args = (prefix + self.redact(str(error)),)
            raise error from None

    def with_system(self, prompt: Prompt) -> Prompt:
        if not self.system:
            return prompt
        if isinstance(prompt, str):
            return f"{self.system}\n\n{prompt}"
        if prompt[0].role == "system":
            return (Message("system", f"{self.system}\n\n{prompt[0].text}"), *prompt[1:])
        return (Message("system", self.system), *prompt)
