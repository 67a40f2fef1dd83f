"""What the vendors' back ends share: keys, the rules for sampling and reasoning, and adapting to refusals."""

import itertools
import os
import re
from abc import abstractmethod
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, ClassVar

from pydantic import Field, PrivateAttr

from ultracat import (
    OPEN_ENDED,
    GenerationRequest,
    Message,
    ModelInfo,
    Prompt,
    Reasoning,
    Reply,
    Request,
    RequestError,
    Size,
    ToolCall,
    TransientError,
    UserError,
    missing_extra,
    until_stop,
)
from ultracat_builtin.backends.remote.hosted import Hosted
from ultracat_builtin.backends.remote.stalls import StallGuard
from ultracat_builtin.backends.remote.tool_names import ToolNames

if TYPE_CHECKING:
    from ultracat_builtin.backends.openai.api import Pacer
    from ultracat_builtin.backends.vendors.connection import Connection

Json = dict[str, Any]

# The fields that a request can do without, and how a refusal names each.
_OPTIONAL = {
    "top_p": r"top_?p\b",
    "temperature": r"temperature",
    "seed": r"\bseed\b",
    "stop": r"stop.?sequences",
    "summary": r"reasoning.summar|adaptive|include_?thoughts",
    "cache_mark": r"cache_control|prompt_cache",
}
_SETTINGS = re.compile(r"effort|thinking.?(?:level|budget|config|type)|budget_tokens|top_?k\b", re.IGNORECASE)
_LIMIT = re.compile(r"max_?(?:output_?)?tokens", re.IGNORECASE)
# A smaller number in a refusal is no model's cap.
_CAP = re.compile(r"(?<![\w.-])(\d{4,})(?![\w-])( \(exclusive)?")


@dataclass
class Draft:
    """A reply while its stream lasts."""

    text: str = ""
    reasoning: list[Reasoning] = field(default_factory=list)
    calls: list[ToolCall] = field(default_factory=list)
    # The token counts, under the names that `Reply` has for them.
    usage: Json = field(default_factory=dict)
    # It is None until the stream has said how the reply ended.
    cut_off: bool | None = None

    def reply(self) -> Reply:
        usage: Json = {name: count for name, count in self.usage.items() if type(count) is int}
        reasoning, calls = tuple(self.reasoning), tuple(self.calls)
        return Reply(self.text, cut_off=bool(self.cut_off), reasoning=reasoning, tool_calls=calls, **usage)


@dataclass
class Conversation:
    system: str
    messages: list[Message]
    # How many of the messages reach to the end of the shots.
    shots_end: int
    names: ToolNames


def merged(turns: list[tuple[str, list[Json]]], key: str) -> list[Json]:
    """Joins the neighbouring turns of one role into one message, whose parts are under `key`."""
    runs = itertools.groupby((turn for turn in turns if turn[1]), lambda turn: turn[0])
    return [{"role": role, key: [part for _, parts in run for part in parts]} for role, run in runs]


class Vendor(Hosted):
    """A chat model behind a vendor's SDK. Every reply is streamed."""

    # The extra that installs the SDK, and the header that takes the key.
    extra: ClassVar[str]
    key_header: ClassVar[tuple[str, str]] = ("Authorization", "Bearer {}")
    # The names of the models that reason unless told not to, and of those that take no temperature.
    reasoning_names: ClassVar[str]
    sampling_names: ClassVar[str]

    reasoning: bool | None = Field(None, description="Whether the model reasons. By default by name and settings.")
    reasoning_effort: str | None = Field(None, description="As the vendor names it, or none to turn reasoning off.")
    thinking_budget: int | None = Field(None, gt=0, description="Tokens to think with, for models that take that.")
    reasoning_tokens: int = Field(16_384, ge=0, description="Added to a set max_tokens for a reasoning model.")

    _connection: "Connection | None" = PrivateAttr(None)
    _pacers: "tuple[Pacer, Pacer]" = PrivateAttr()
    _stalls: StallGuard = PrivateAttr()
    _sdk: Any = PrivateAttr(None)
    _refused: set[str] = PrivateAttr(default_factory=set)
    _cap: int = PrivateAttr(2 * OPEN_ENDED)
    _seen_shots: set[int] = PrivateAttr(default_factory=set)
    _notes: set[str] = PrivateAttr(default_factory=set)

    @abstractmethod
    def _sdk_client(self, connection: "Connection") -> Any:
        """Imports the SDK and makes its client, with retries off."""

    @abstractmethod
    def _arguments(self, request: GenerationRequest, conversation: Conversation, fields: Json) -> Json:
        """Returns the arguments of the SDK's call. `fields` holds `max_tokens`, `top_k` and the optional ones."""

    @abstractmethod
    async def _stream(self, arguments: Json, draft: Draft) -> None:
        """Makes the call, and fills the draft as the reply arrives. It tells `_stalls` of each new piece."""

    async def open(self) -> ModelInfo:
        from ultracat_builtin.backends.openai.api import Pacer

        self._pacers = Pacer(self.requests_per_minute), Pacer(self.tokens_per_minute)
        self._stalls = StallGuard(self.timeout)
        try:
            from ultracat_builtin.backends.vendors.connection import Connection

            self._connection = Connection(self.base_url, self.all_headers(*self.key_header), self.timeout, self.redact)
            self._sdk = self._sdk_client(self._connection)
        except ModuleNotFoundError as error:
            raise missing_extra(f"'{self.name}'", error, self.extra) from None
        return await self.peek()

    async def peek(self) -> ModelInfo:
        if self.thinking_budget and self.reasoning_effort == "none":
            raise UserError("model.thinking_budget asks for reasoning, and model.reasoning_effort=none turns it off")
        return ModelInfo(chat=True, likelihood=False, always_samples=self._always_samples)

    async def close(self) -> None:
        if self._connection is not None:
            await self._connection.client.aclose()

    async def generate(self, request: GenerationRequest) -> Reply:
        conversation = self._conversation(request)
        fields, dropped = self._fields(request, conversation), set[str]()
        wanted, reserved = fields["max_tokens"], sum(self.size_of(request)[:2]) if self.tokens_per_minute else 0
        while True:
            fields = {name: value for name, value in fields.items() if name not in dropped | self._refused}
            if request.max_tokens <= self._cap or not request.set_by_user("max_tokens"):
                fields["max_tokens"] = min(fields["max_tokens"], self._cap)
            try:
                reply = await self._ask(self._arguments(request, conversation, fields), reserved)
                break
            except RequestError as error:
                if type(error) is not RequestError:
                    raise
                self._adapt(error, request, fields, dropped)
        # Only a reply shows that these changes were the cure.
        self._refused |= dropped
        if fields["max_tokens"] < wanted:
            self._cap = min(self._cap, fields["max_tokens"])
            self._notes.add(f"The model writes at most {self._cap:,} tokens, so max_tokens was lowered to that.")
        if reply.reasoning and fields.get("stop") and not (reply.text.strip() or reply.cut_off):
            self._refused.add("stop")
            unanswered = TransientError("a stop ended the model's reasoning")
            unanswered.partial = reply
            raise unanswered
        # The line breaks that followed the reasoning could be taken for a stop.
        text, stopped = until_stop(reply.text.lstrip() if reply.reasoning else reply.text, request)
        calls = tuple(replace(call, name=conversation.names.original(call.name)) for call in reply.tool_calls)
        cut_off = reply.cut_off and not (stopped and not calls)
        return replace(reply, text=text, cut_off=cut_off, tool_calls=calls, sampled="temperature" not in fields)

    def follows(self, control: str) -> bool:
        return control == "top_k" and not self._always_samples

    def takes_images(self) -> bool:
        return True

    def takes_tools(self) -> bool:
        return True

    def as_sent(self, request: Request) -> Prompt:
        prompt = request.prompt
        return self.with_system((Message("user", prompt),) if isinstance(prompt, str) else prompt)

    def size_of(self, request: Request) -> Size:
        size = super().size_of(request)
        return size._replace(longest_reply=self._limit(request)) if isinstance(request, GenerationRequest) else size

    def notes(self) -> list[str]:
        notes = sorted(self._notes)
        if self._refused:
            notes.append(f"Requests went without what the server did not take: {', '.join(sorted(self._refused))}.")
        if self._always_samples or "temperature" in self._refused:
            notes.append("The model samples at its own temperature, not the protocol's, so another run may differ.")
        return notes

    @property
    def _reasons(self) -> bool:
        if self.reasoning_effort or self.thinking_budget:
            return self.reasoning_effort != "none"
        return bool(re.search(self.reasoning_names, self.name)) if self.reasoning is None else self.reasoning

    @property
    def _always_samples(self) -> bool:
        return self._reasons or bool(re.search(self.sampling_names, self.name))

    def _limit(self, request: GenerationRequest) -> int:
        """The APIs count reasoning against the limit, so it gets room of its own."""
        room = self.reasoning_tokens if self._reasons and not request.open_ended else 0
        return request.max_tokens + (self.thinking_budget or room)

    def _conversation(self, request: GenerationRequest) -> Conversation:
        """Plain text becomes two user messages, which meet where the shots end. They are merged when they are sent."""
        prompt, end = request.prompt, request.shots_end
        if isinstance(prompt, str):
            self._notes.add("Plain-text prompts went as chat messages, as this API takes nothing else.")
            pieces = (prompt[:end], prompt[end:]) if end and prompt[end:].strip() else (prompt,)
            prompt, end = tuple(Message("user", piece) for piece in pieces), len(pieces) - 1
        system = filter(None, [self.system, *(message.text for message in prompt if message.role == "system")])
        end -= sum(message.role == "system" for message in prompt[:end])
        messages = [message for message in prompt if message.role != "system"]
        return Conversation("\n\n".join(system), messages, end, ToolNames(request))

    def _fields(self, request: GenerationRequest, conversation: Conversation) -> Json:
        fields: Json = {"max_tokens": self._limit(request), "seed": request.seed, "summary": self._reasons or None}
        if not self._always_samples:
            fields |= {"temperature": request.temperature, **(request.sampling.in_use() if request.sampling else {})}
            fields["top_p"] = request.top_p if request.temperature and request.top_p < 1 else None
        # Stops only save tokens, as all are applied to the reply. A server could apply them to reasoning or a call.
        if not (self._reasons or request.tools):
            fields["stop"] = [stop for stop in request.stop if stop.strip()][:4] or None
        if conversation.messages and conversation.messages[-1].role == "tool":
            # An episode's next request repeats all of this one.
            fields["cache_mark"] = True
        elif conversation.shots_end:
            # Writing to the cache costs extra, so shots that are drawn for each item are not marked.
            shots = hash(tuple(message.text for message in conversation.messages[: conversation.shots_end]))
            fields["cache_mark"] = shots in self._seen_shots or not self._seen_shots or None
            self._seen_shots.add(shots)
        return {name: value for name, value in fields.items() if value is not None}

    async def _ask(self, arguments: Json, reserved: int) -> Reply:
        assert self._connection is not None
        requests, tokens = self._pacers
        await tokens.spend(reserved)
        await requests.spend(1)
        draft = Draft()
        try:
            async with self._stalls.watching():
                await self._stream(arguments, draft)
            if draft.cut_off is None:
                raise TransientError("the stream ended before the reply did")
        # The SDKs check little of what arrives, so a malformed stream may raise anything.
        except Exception as error:
            failure = error if isinstance(error, RequestError | UserError) else self._connection.failure(error)
            if isinstance(failure, RequestError) and draft != Draft():
                failure.partial = draft.reply()
            raise failure from None
        reply = draft.reply()
        if reply.prompt_tokens:
            tokens.refund(reserved - reply.prompt_tokens - reply.completion_tokens)
        return reply

    def _adapt(self, error: RequestError, request: GenerationRequest, fields: Json, dropped: set[str]) -> None:
        """Lowers the limit or drops a field, as the refusal asks. It raises if neither would help."""
        said = str(error).partition(": ")[2]
        own = [name for name in self.extra_body if re.search(rf"\b{re.escape(name)}\b", said)]
        if own or _SETTINGS.search(said):
            settings = "model.extra_body" if own else "model.reasoning_effort, model.thinking_budget and top_k"
            raise UserError(f"{error}\nCheck {settings}: this model does not take what was given.")
        numbers = [int(number) - bool(exclusive) for number, exclusive in _CAP.findall(said)]
        if _LIMIT.search(said) and (caps := [cap for cap in numbers if cap < fields["max_tokens"]]):
            if request.set_by_user("max_tokens") and max(caps) < request.max_tokens and not request.open_ended:
                raise UserError(f"{error}\nGive a max_tokens of at most {max(caps)}.")
            fields["max_tokens"] = max(caps)
            return
        named = [name for name, words in _OPTIONAL.items() if name in fields and re.search(words, said, re.IGNORECASE)]
        if not named:
            raise error
        if request.set_by_user(named[0]) and named[0] in ("temperature", "top_p"):
            raise UserError(f"{error}\nThis model does not take the setting {named[0]}.")
        dropped.add(named[0])


def url_in(variable: str, default: str) -> Any:
    """Declares the option `base_url`."""
    return Field(
        default_factory=lambda: os.environ.get(variable) or default,
        validate_default=True,
        description=f"The server. By default {variable}, or else the vendor's.",
    )
