"""The interface between the engine and a model."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

from pydantic import Field, model_validator

from ultracat.components.options import Choices, Options
from ultracat.data.requests import (
    GenerationRequest,
    LikelihoodRequest,
    Message,
    Prompt,
    Reply,
    Request,
    Trace,
    TraceRequest,
)
from ultracat.errors import UserError
from ultracat.text.tokens import estimated_tokens


@dataclass(frozen=True)
class ModelInfo:
    chat: bool
    # None: unknown. A likelihood protocol is then tried when named, but is never the default.
    likelihood: bool | None
    # Names the weights for certain, so that replies may be reused between runs. None: not known.
    identity: str | None = None
    # Context length in tokens, where `check_fit` can measure requests against it.
    window: int | None = None
    concurrency: int = 32


class Price(Options):
    """For a million tokens, in any currency. "2.5,10" gives both, and one number stands for both."""

    input: float = Field(ge=0)
    output: float = Field(ge=0)

    @model_validator(mode="before")
    @classmethod
    def _from_numbers(cls, given: Any) -> Any:
        if isinstance(given, Mapping):
            return given
        numbers = given if isinstance(given, list | tuple) else str(given).replace("$", "").split(",")
        if len(numbers) not in (1, 2):
            raise ValueError("give INPUT,OUTPUT for a million tokens, as in 2.5,10")
        return {"input": numbers[0], "output": numbers[-1]}

    def of(self, prompt_tokens: float, completion_tokens: float) -> float:
        return (prompt_tokens * self.input + completion_tokens * self.output) / 1e6


class Size(NamedTuple):
    """A request in tokens, before it is sent."""

    prompt: int
    longest_reply: int
    exact: bool = False


class Backend(Options, ABC):
    """Answers requests, many at a time. Raise RequestError for one request, UserError for the run."""

    # Options that cannot change a reply. They may change on resume and are not in the cache key.
    operational: ClassVar[frozenset[str]] = frozenset()
    # Packages whose versions the run folder records.
    packages: ClassVar[tuple[str, ...]] = ()
    # How many GPUs one copy can use. Above 0, the service shares out all visible GPUs by default.
    most_gpus: ClassVar[float] = 0
    # Whether `generate` follows a request's `sampling`. If not, the service refuses such requests.
    full_sampling: ClassVar[bool] = False

    name: str = Field(description="The model, as in BACKEND:NAME.")
    system: str | None = Field(None, description="System prompt. It heads a plain-text prompt.")
    postprocessors: Choices | None = Field(
        None, description="Model-level postprocessors, run before the protocol's own."
    )
    price: Price | None = Field(None, description="INPUT,OUTPUT: what a million tokens cost.")

    @classmethod
    def name_of(cls, model: object) -> str | None:
        """For an object that Python gives as the model: a name, if this back end takes it as its `in_memory`."""
        return None

    @abstractmethod
    async def open(self) -> ModelInfo:
        """Get ready. Leave slow work, such as loading weights, to the first request."""

    async def peek(self) -> ModelInfo:
        """As `open`, for a preview. No request follows, so it should need no key."""
        return await self.open()

    async def load(self, gpus: int) -> None:
        """Do that slow work now, in this process. The service calls it, with the number of GPUs it gave."""

    def healthy(self) -> bool:
        """False once the model is beyond use. The service then replaces the process."""
        return True

    async def close(self) -> None:
        """Release everything. It is also called after `open` has failed."""

    @abstractmethod
    async def generate(self, request: GenerationRequest) -> Reply:
        """Continue the prompt. The reply's text ends before the first stop, as `until_stop` finds it."""

    async def likelihood(self, request: LikelihoodRequest) -> Reply:
        """Sum the log-probabilities of each option's tokens."""
        raise UserError(f"the back end of '{self.name}' gives no log-probabilities")

    async def trace(self, request: TraceRequest) -> Trace:
        """For the service's clients that send token ids, or ask for each token's log-probability."""
        raise UserError(f"the back end of '{self.name}' takes no token ids and gives no log-probabilities of tokens")

    def takes_images(self) -> bool:
        """Whether messages may hold images, once it is open. If not, a benchmark with images is refused."""
        return False

    def check_fit(self, request: Request) -> None:
        """Raise PromptTooLongError if the request cannot fit in the window."""

    def as_sent(self, request: Request) -> Prompt:
        """The prompt as the model gets it, for a preview."""
        return self.with_system(request.prompt)

    def size_of(self, request: Request) -> Size:
        """For previews and budgets."""
        prompt = estimated_tokens(self.with_system(request.prompt))
        if isinstance(request, GenerationRequest):
            return Size(prompt, request.max_tokens)
        return Size(prompt + sum(map(estimated_tokens, request.options)), 0)

    def measured(self) -> dict[str, Any]:
        """The settings that decide the replies, free of secrets."""
        return self.model_dump(mode="json", exclude={*self.operational, "postprocessors", "price"})

    def private_settings(self) -> Any:
        """Settings that can change a reply but must not be written down. The cache key hashes them."""
        return None

    def secrets(self) -> list[str]:
        """Texts that must reach no log and no run folder."""
        return []

    def notes(self) -> list[str]:
        """What the reader of the result should know about how the model was asked."""
        return []

    def redact(self, text: str) -> str:
        # Placeholder keys such as "x" or "EMPTY" guard nothing, and hiding them would garble the text.
        for secret in sorted((s for s in self.secrets() if len(s) >= 6), key=len, reverse=True):
            text = text.replace(secret, "***")
        return text

    def with_system(self, prompt: Prompt) -> Prompt:
        if not self.system:
            return prompt
        if isinstance(prompt, str):
            return f"{self.system}\n\n{prompt}"
        return prompt if prompt[0].role == "system" else (Message("system", self.system), *prompt)
