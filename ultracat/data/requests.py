"""What is asked of a back end, and what it replies."""

from dataclasses import dataclass
from typing import Literal

from ultracat.data.items import Image, Item, Question


@dataclass(frozen=True, slots=True)
class Message:
    role: Literal["system", "user", "assistant"]
    content: str | tuple[str | Image, ...]


# Text reaches the model as it is. Messages go through the model's chat template.
Prompt = str | tuple[Message, ...]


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


@dataclass(frozen=True, slots=True)
class Step:
    """One request and its reply."""

    request: Request
    reply: Reply
    shots_dropped: int = 0
    cached: bool = False
    backend: str = "model"


@dataclass(frozen=True, slots=True)
class Task:
    """One try at a question, as strategies hand it on. `turns` follow the question in the prompt."""

    question: Question
    shots: tuple[Item, ...] = ()
    turns: tuple[Message, ...] = ()
    sample: int = 0
