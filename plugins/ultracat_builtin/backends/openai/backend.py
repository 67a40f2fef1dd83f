"""The `openai` back end: chat and completions on any compatible server."""

import functools
import os
import re
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar, Literal
from urllib.parse import urlsplit

from pydantic import Field, PrivateAttr

from ultracat import (
    GenerationRequest,
    LikelihoodRequest,
    ModelInfo,
    Prompt,
    Reply,
    Request,
    RequestError,
    Size,
    UserError,
)
from ultracat_builtin.backends.openai import wire
from ultracat_builtin.backends.openai.adapter import Adapter
from ultracat_builtin.backends.openai.fields import Fields
from ultracat_builtin.backends.remote.hosted import Hosted
from ultracat_builtin.backends.vendors.responses import Responses

if TYPE_CHECKING:
    from ultracat_builtin.backends.openai.api import Api

_OPENAI = "https://api.openai.com/v1"
_REASONING_NAME = re.compile(r"(?:ft:|openai/|azure/)?(?:o\d|codex-|gpt-(?!5-chat)(?:[5-9]|\d\d(?!-turbo)))")
_RESPONSES_NAME = re.compile(r"(?:o\d|gpt-[\d.]+)-(?:pro|codex)|codex-")
# The API takes at most four stops. We apply all of them to the reply afterwards.
_MOST_STOPS = 4
_LIMITS = ("max_tokens", "max_completion_tokens")
# A reply of up to this many tokens comes well within the timeout, and costs less to read whole.
_LONGEST_UNSTREAMED = 256
_WANTS_REASONING_FIELDS = re.compile(r"use .?max_completion_tokens.? instead", re.IGNORECASE)


class OpenAI(Hosted):
    """OpenAI's API, or any server that speaks it.

    A reply that may exceed 256 tokens is streamed, unless extra_body.stream is false. Keep-alive comments alone hold
    a request open for ten times the timeout. The cost of a broken stream is estimated, and that of an unstreamed
    reply that never arrives is not counted. Stops are applied to a reasoning model's reply instead of being sent.
    """

    home: ClassVar[str] = _OPENAI
    url_variable: ClassVar[str] = "OPENAI_BASE_URL"
    key_variables: ClassVar[tuple[str, ...]] = ("OPENAI_API_KEY",)

    base_url: str = Field(
        default_factory=lambda: os.environ.get("OPENAI_BASE_URL") or _OPENAI,
        validate_default=True,
        description="The server, up to /v1. By default OPENAI_BASE_URL, or else OpenAI.",
    )
    api: Literal["chat", "responses"] | None = Field(None, description="By default responses for pro and codex models.")
    chat: bool = Field(True, description="False for a base model: few-shot protocols, on /completions.")
    logprobs: bool | None = Field(
        None, description="Whether /completions echoes log-probabilities. Assumed of a base model."
    )
    text_as_chat: bool = Field(False, description="Send plain-text prompts as one user message.")
    reasoning: bool | None = Field(
        None, description="Send max_completion_tokens, and no temperature or stops. By default by name."
    )
    reasoning_effort: str | None = Field(None, description="Passed on as it is.")
    reasoning_tokens: int = Field(16_384, ge=0, description="Added to a set max_tokens for a reasoning model.")
    extra_body: dict[str, Any] = Field(default_factory=dict, description="More fields; null removes one.")

    _api: "Api | None" = PrivateAttr(None)
    _adapter: Adapter = PrivateAttr()
    _found_to_reason: bool = PrivateAttr(False)
    _responses: Responses | None = PrivateAttr(None)
    _sent_text_as_chat: bool = PrivateAttr(False)
    _stops_end_reasoning: bool = PrivateAttr(False)

    def model_post_init(self, context: Any) -> None:
        if self.api == "responses" or (self.api is None and self.chat and _RESPONSES_NAME.match(self.name)):
            options = {name: value for name, value in self if name in Responses.model_fields}
            self._responses = Responses(**options | {"reasoning": self._is_reasoning})

    async def open(self) -> ModelInfo:
        if self._responses is not None:
            return await self._responses.open()
        from ultracat_builtin.backends.openai.api import Api
        from ultracat_builtin.backends.remote.transport import Transport

        transport = Transport(self.base_url, self.all_headers(), self.timeout, self.redact)
        self._api = Api(transport, self.requests_per_minute, self.tokens_per_minute)
        options = {name: f"model.extra_body.{name}" for name in self.extra_body}
        # OpenAI's own defaults are neutral, and it takes no further fields.
        is_openai = self.at_home or bool(_REASONING_NAME.match(self.name))
        fields = Fields({"reasoning_effort": "model.reasoning_effort"} | options, needs_defaults=not is_openai)
        is_local = urlsplit(self.base_url).hostname in ("localhost", "127.0.0.1", "::1")
        self._adapter = Adapter(fields, head_start=0.2 if is_local else 2.0)
        return await self.peek()

    async def peek(self) -> ModelInfo:
        if self._responses is not None:
            return await self._responses.peek()
        assumed = None if self.chat else True
        likelihood = assumed if self.logprobs is None else self.logprobs
        always_samples = self._reasons or "temperature" in self.extra_body
        return ModelInfo(self.chat, likelihood, fits_replies=True, always_samples=always_samples)

    async def close(self) -> None:
        if self._responses is not None:
            await self._responses.close()
        if self._api is not None:
            await self._api.transport.close()

    async def generate(self, request: GenerationRequest) -> Reply:
        if self._responses is not None:
            return await self._responses.generate(request)
        if self.text_as_chat and isinstance(request.prompt, str):
            self._sent_text_as_chat = True
        if (prompt := self.as_sent(request)) is not request.prompt:
            request = replace(request, prompt=prompt)
        await self._adapter.follow_first_request()
        was_reasoning = self._is_reasoning
        try:
            return await self._generate(request)
        except UserError as error:
            # On Azure a reasoning model goes by the name of its deployment.
            if was_reasoning or self.reasoning is False or not _WANTS_REASONING_FIELDS.search(str(error)):
                raise
        self._found_to_reason = True
        return await self._generate(request)

    async def _generate(self, request: GenerationRequest) -> Reply:
        route, body = self._route_and_body(request)
        body |= self._settings(request) | {name: one for name, one in self.extra_body.items() if name not in _LIMITS}
        reply, unanswered = await self._ask(route, request, body)
        if unanswered and body.get("stop") and "messages" in body:
            # Many servers apply stops to the reasoning too, and the answer then never comes.
            self._stops_end_reasoning = True
            again, _ = await self._ask(route, request, body | {"stop": None})
            reply = replace(
                again,
                prompt_tokens=reply.prompt_tokens + again.prompt_tokens,
                completion_tokens=reply.completion_tokens + again.completion_tokens,
            )
        return reply

    async def likelihood(self, request: LikelihoodRequest) -> Reply:
        context = self.with_system(request.prompt)
        if not isinstance(context, str):
            raise UserError("this API gives no likelihoods under a chat template. Use a plain-text protocol.")
        prompts = [context, *(context + option for option in request.options)]
        body = {"prompt": prompts, "echo": True, "logprobs": 1, "max_tokens": 0, "temperature": 0}
        return wire.read_likelihoods(await self._post("completions", body), prompts)

    def follows(self, control: str) -> bool:
        """A field of `extra_body` would replace the protocol's."""
        return control in ("top_k", "min_p") and control not in self.extra_body and self._responses is None

    def takes_images(self) -> bool:
        """Assume that a chat model does. The API cannot be asked, and a server refuses at the first request."""
        return self.chat

    def takes_tools(self) -> bool:
        return self.chat

    def as_sent(self, request: Request) -> Prompt:
        prompt = request.prompt
        as_chat = (self.text_as_chat or self._responses is not None) and isinstance(request, GenerationRequest)
        return self.with_system(wire.as_chat(prompt) if as_chat and isinstance(prompt, str) else prompt)

    def size_of(self, request: Request) -> Size:
        if self._responses is not None:
            return self._responses.size_of(request)
        size = super().size_of(request)
        if isinstance(request, LikelihoodRequest):
            # The context is sent alone, and again with each option.
            return Size(size.prompt + len(request.options) * super().size_of(replace(request, options=())).prompt, 0)
        return size._replace(longest_reply=size.longest_reply + self._reasoning_allowance(request))

    def notes(self) -> list[str]:
        if self._responses is not None:
            return self._responses.notes()
        notes = []
        if self._sent_text_as_chat:
            notes.append("Plain-text prompts went as chat messages, so the server's template changed them.")
        if self._found_to_reason:
            notes.append("The server refused max_tokens, so we asked as for a reasoning model (model.reasoning).")
        if self._reasons:
            notes.append("A reasoning model samples at its own temperature, so another run may differ.")
        if self._api is None:
            return notes
        if not self._api.streams:
            notes.append("The server's stream did not say why its reply ended, so we asked for whole replies.")
        return notes + self._adapter.notes()

    @property
    def _is_reasoning(self) -> bool:
        if self.reasoning is not None:
            return self.reasoning
        return self._found_to_reason or bool(_REASONING_NAME.match(self.name))

    @property
    def _reasons(self) -> bool:
        return self._is_reasoning and self.reasoning_effort != "none"

    def _reasoning_allowance(self, request: GenerationRequest) -> int:
        return self.reasoning_tokens if not request.open_ended and self._reasons else 0

    def _settings(self, request: GenerationRequest) -> dict[str, Any]:
        """Return the body's sampling fields. A value of None leaves its field out."""
        settings: dict[str, Any] = {"seed": request.seed, "reasoning_effort": self.reasoning_effort}
        # While they reason, OpenAI's models refuse any temperature but their own. Others take one to sample with.
        if not self._reasons or (request.temperature and not _REASONING_NAME.match(self.name)):
            settings |= {"temperature": request.temperature, "top_p": request.top_p if request.top_p < 1 else None}
        settings |= request.sampling.in_use() if request.sampling else {}
        limit = request.max_tokens + self._reasoning_allowance(request)
        if limit > _LONGEST_UNSTREAMED and (api := self._api) and api.streams:
            settings["stream"] = True
        if self._is_reasoning:
            return settings | {"max_completion_tokens": limit}
        stops = () if self._stops_end_reasoning else request.stop[:_MOST_STOPS]
        return settings | {"max_tokens": limit, "stop": stops or None}

    def _route_and_body(self, request: GenerationRequest) -> tuple[str, dict[str, Any]]:
        if not isinstance(request.prompt, str):
            return "chat/completions", wire.chat_fields(request.prompt, request)
        if request.tools:
            raise UserError("tools need a chat protocol, and this protocol's prompts are plain text")
        return "completions", {"prompt": request.prompt}

    async def _ask(self, route: str, request: GenerationRequest, body: dict[str, Any]) -> tuple[Reply, bool]:
        answer = await self._adapter.post(functools.partial(self._post, route), request, body)
        try:
            return wire.read_generation(answer, request)
        except RequestError as error:
            if any((counts := wire.usage(answer)).values()):
                error.partial = Reply(**counts)
            raise

    async def _post(self, route: str, body: dict[str, Any]) -> dict[str, Any]:
        assert self._api is not None
        fields = {"model": self.name, **body, **self.extra_body}
        return await self._api.post(route, {k: v for k, v in fields.items() if v is not None})
