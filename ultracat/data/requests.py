"""What is asked of a back end, and what it replies."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from ultracat.data.items import Image, Item, Question

Content = str | tuple[str | Image, ...]


@dataclass(frozen=True, slots=True)
class Message:
    role: Literal["system", "user", "assistant"]
    content: Content

    @property
    def parts(self) -> tuple[str | Image, ...]:
        return (self.content,) if isinstance(self.content, str) else self.content

    @property
    def images(self) -> tuple[Image, ...]:
        return tuple(part for part in self.parts if isinstance(part, Image))

    @property
    def text(self) -> str:
        """For people to read. An image is only named."""
        return "".join(map(str, self.parts))


# Text reaches the model as it is. Messages go through the model's chat template.
Prompt = str | tuple[Message, ...]


@dataclass(frozen=True, slots=True)
class Sampling:
    """The rarer controls, with vLLM's meanings. Only the service's clients set them."""

    top_k: int = 0
    min_p: float = 0.0
    presence_penalty: float = 0.0
    frequency_penalty: float = 0.0
    repetition_penalty: float = 1.0
    ignore_eos: bool = False
    stop_token_ids: tuple[int, ...] = ()


@dataclass(frozen=True, slots=True)
class GenerationRequest:
    prompt: Prompt
    max_tokens: int
    stop: tuple[str, ...] = ()
    temperature: float = 0.0
    top_p: float = 1.0
    seed: int | None = None
    sample: int = 0
    cut_left: bool = False
    sampling: Sampling | None = None
    # Lower max_tokens to what the context leaves, instead of refusing.
    fit_reply: bool = False


@dataclass(frozen=True, slots=True)
class LikelihoodRequest:
    prompt: Prompt
    options: tuple[str, ...]
    cut_left: bool = False


Request = GenerationRequest | LikelihoodRequest


@dataclass(frozen=True, slots=True)
class Reply:
    """`text` answers a generation request; `logprobs`, one sum for each option, a likelihood request."""

    text: str = ""
    logprobs: tuple[float, ...] = ()
    cut_off: bool = False
    prompt_cut: bool = False
    prompt_tokens: int = 0
    completion_tokens: int = 0
    # For each option, whether greedy decoding would write it. Empty where the back end cannot tell.
    greedy: tuple[bool, ...] = ()

    @classmethod
    def from_json(cls, fields: Mapping[str, Any]) -> "Reply":
        return cls(**{**fields, "logprobs": tuple(fields["logprobs"]), "greedy": tuple(fields["greedy"])})


@dataclass(frozen=True, slots=True)
class TraceRequest:
    """A generation, token by token. Its `max_tokens` may be 0."""

    generation: GenerationRequest
    # If given, these are the prompt.
    token_ids: tuple[int, ...] = ()
    # List the prompt's tokens too.
    echo: bool = False
    # How many of the likeliest tokens to list at each place. None lists no tokens at all.
    top: int | None = None


@dataclass(frozen=True, slots=True)
class Token:
    text: str
    # Where it starts in the text.
    offset: int
    # None for the first token of the prompt.
    logprob: float | None
    top: tuple[tuple[str, float], ...]


@dataclass(frozen=True, slots=True)
class Trace:
    prompt: str
    reply: Reply
    tokens: tuple[Token, ...]


@dataclass(frozen=True, slots=True)
class Step:
    """One request and its reply."""

    request: Request
    reply: Reply
    shots_dropped: int = 0
    cached: bool = False
    # What was said between the question and the reply.
    turns: tuple[Message, ...] = ()


@dataclass(frozen=True, slots=True)
class Task:
    """One try at a question, as strategies hand it on."""

    question: Question
    shots: tuple[Item, ...] = ()
    # These follow the question in the prompt.
    turns: tuple[Message, ...] = ()
    sample: int = 0
    # Text before all else, and text at the very end.
    preface: str = ""
    cue: str = ""
    # If given, the reply is free text of up to this many tokens, whatever the protocol asks for in the end.
    free_tokens: int | None = None
    temperature: float | None = None


def images_of(prompt: Prompt) -> tuple[Image, ...]:
    return () if isinstance(prompt, str) else tuple(image for message in prompt for image in message.images)


def before_stop(text: str, stops: tuple[str, ...]) -> tuple[str, bool]:
    """The text up to the earliest stop, and whether there was one."""
    found = [at for stop in stops if (at := text.find(stop)) >= 0]
    return (text[: min(found)], True) if found else (text, False)
