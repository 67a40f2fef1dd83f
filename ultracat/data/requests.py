"""What is asked of a back end, and what it replies."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any

import msgspec

from ultracat.data.items import Image, Item, Question
from ultracat.data.messages import Content as Content
from ultracat.data.messages import Message as Message
from ultracat.data.parts import Part, Reasoning, Tool, ToolCall
from ultracat.data.surrogates import well_formed

# A limit of this many tokens stands for no limit at all.
OPEN_ENDED = 2**18
# The fields that count tokens, in replies, records and results. The first four are the arguments of `Price.of`.
TOKEN_COUNTS = ("prompt_tokens", "completion_tokens", "cached_tokens", "cache_write_tokens", "reasoning_tokens")
_CUT_OFF = re.compile(r"length|max|limit|context|window|trunc|repet|incomplete|unfinished|budget|time.?d?.?out", re.I)
_ENDED = re.compile(r"stop|eos|end|complete|finish|done|normal|success|tool|function|refus|null|none|nan|^$", re.I)


# Text reaches the model as it is. Messages go through the model's chat template.
Prompt = str | tuple[Message, ...]


@dataclass(frozen=True, slots=True)
class Sampling:
    """The rarer sampling controls, such as `top_k` and `min_p`.

    They have vLLM's meanings. Protocols set the first two, and the service's clients any.
    """

    top_k: int = 0
    min_p: float = 0.0
    presence_penalty: float = 0.0
    frequency_penalty: float = 0.0
    repetition_penalty: float = 1.0
    ignore_eos: bool = False
    stop_token_ids: tuple[int, ...] = ()

    def in_use(self) -> dict[str, Any]:
        """Returns the controls that are not neutral, by name."""
        return {one.name: getattr(self, one.name) for one in fields(self) if getattr(self, one.name) != one.default}


@dataclass(frozen=True, slots=True)
class GenerationRequest:
    """Asks the model to continue a prompt."""

    prompt: Prompt
    max_tokens: int
    stop: tuple[str, ...] = ()
    temperature: float = 0.0
    top_p: float = 1.0
    seed: int | None = None
    # Which of an item's samples this is, counted from 0.
    sample: int = 0
    # If true, a prompt that is too long loses its start instead of being refused.
    cut_left: bool = False
    sampling: Sampling | None = None
    # If true, `max_tokens` is lowered to what the context leaves instead of being refused.
    fit_reply: bool = False
    # If true, nobody has chosen `max_tokens`. A back end may lower it to fit, and may end a reply that loops.
    open_ended: bool = False
    # The model may call these. The prompt is then messages.
    tools: tuple[Tool, ...] = ()
    # These are private because they change no reply, so they belong in no cache key and no record.
    _users_settings: frozenset[str] = field(default=frozenset(), compare=False)
    _shots_end: int = field(default=0, compare=False)

    def set_by_user(self, setting: str) -> bool:
        """Whether the user gave this setting. If a server refuses it, the run should stop instead of adapting."""
        return setting in self._users_settings

    @property
    def shots_end(self) -> int:
        """How many of the prompt's messages, or characters, reach to the end of its shots. A server may cache them."""
        return self._shots_end


@dataclass(frozen=True, slots=True)
class LikelihoodRequest:
    """Asks how likely each option is to follow the prompt."""

    prompt: Prompt
    options: tuple[str, ...]
    cut_left: bool = False
    # If true, the prompt is not read. Each option is a whole text of any length, which is scored window by window.
    rolling: bool = False


Request = GenerationRequest | LikelihoodRequest


@dataclass(frozen=True, slots=True)
class Reply:
    """A model's reply. A generation fills `text`, and a likelihood request fills `logprobs`."""

    text: str = ""
    # For each option, the sum of its tokens' log-probabilities.
    logprobs: tuple[float, ...] = ()
    # True if a limit on tokens ended the reply.
    cut_off: bool = False
    # True if the prompt was shortened to fit the context.
    prompt_cut: bool = False
    prompt_tokens: int = 0
    completion_tokens: int = 0
    # For each option, whether greedy decoding would write it. It is empty where the back end cannot tell.
    greedy: tuple[bool, ...] = ()
    reasoning: tuple[Reasoning, ...] = ()
    tool_calls: tuple[ToolCall, ...] = ()
    # How many of the prompt tokens came from the server's cache, and how many completion tokens were reasoning.
    cached_tokens: int = 0
    reasoning_tokens: int = 0
    # True if the model sampled at a temperature of its own, because it would not take the request's.
    sampled: bool = False
    # How many of the prompt tokens the server wrote to its cache, where it charges for that.
    cache_write_tokens: int = 0

    def __post_init__(self) -> None:
        object.__setattr__(self, "text", well_formed(self.text))

    @property
    def parts(self) -> tuple[Part, ...]:
        """The whole reply, as the content of an assistant's message in a later turn."""
        texts = (self.text,) if self.text else ()
        return (*self.reasoning, *texts, *self.tool_calls)

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Reply":
        """Fields that this release does not know are ignored."""
        return msgspec.convert(stored, cls)


@dataclass(frozen=True, slots=True)
class TraceRequest:
    """Asks for a generation together with its tokens. The generation's `max_tokens` may be 0."""

    generation: GenerationRequest
    # If given, these tokens are the prompt.
    token_ids: tuple[int, ...] = ()
    # If true, the prompt's tokens are listed too.
    echo: bool = False
    # How many of the likeliest tokens to list at each place. None lists no tokens at all.
    top: int | None = None


@dataclass(frozen=True, slots=True)
class Token:
    text: str
    # Where the token starts in the text.
    offset: int
    # The first token of the prompt has none.
    logprob: float | None
    top: tuple[tuple[str, float], ...]


@dataclass(frozen=True, slots=True)
class Trace:
    """The answer to a `TraceRequest`."""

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
    # The messages between the question and the reply.
    turns: tuple[Message, ...] = ()


@dataclass(frozen=True, slots=True)
class Task:
    """A question with all else that goes into its prompt. Strategies change it, and a template renders it."""

    question: Question
    shots: tuple[Item, ...] = ()
    # These messages follow the question in the prompt.
    turns: tuple[Message, ...] = ()
    sample: int = 0
    # The preface opens the prompt, and the cue ends it.
    preface: str = ""
    cue: str = ""
    # If given, the reply is free text of up to this many tokens, whatever kind of answer the protocol asks for.
    free_tokens: int | None = None
    temperature: float | None = None
    # The model may call these, besides the question's own.
    tools: tuple[Tool, ...] = ()


def images_of(prompt: Prompt) -> tuple[Image, ...]:
    return () if isinstance(prompt, str) else tuple(image for message in prompt for image in message.images)


def is_cut_off(finish_reason: object) -> bool:
    """Whether a server's finish reason says that the reply did not end. Servers have many words for that."""
    reason = str(finish_reason).strip()
    return bool(_CUT_OFF.search(reason)) or not _ENDED.search(reason)


def before_stop(text: str, stops: tuple[str, ...]) -> tuple[str, bool]:
    """Returns the text up to the earliest stop, and whether there was one."""
    found = [at for stop in stops if (at := text.find(stop)) >= 0]
    return (text[: min(found)], True) if found else (text, False)
