"""The `function` back end: a Python function from a prompt to its reply."""

import asyncio
import contextlib
import functools
import inspect
import os
import re
import uuid
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any, ClassVar

from pydantic import Field, PrivateAttr

from ultracat import (
    Backend,
    GenerationRequest,
    ModelInfo,
    PromptTooLongError,
    Reply,
    RequestError,
    UserError,
    keys_among,
    safe_error,
    until_stop,
)
from ultracat_builtin.backends.function.identity import Identity
from ultracat_builtin.backends.openai import tool_calls, wire
from ultracat_builtin.backends.remote.tool_names import ToolNames

_SETTINGS = ("max_tokens", "stop", "temperature", "top_p", "seed")
_MOST_THREADS = 4096
_LIMIT_REFUSED = re.compile(r"max\w*_tokens|context (length|window|size)", re.IGNORECASE)
# Release 0.1.0 stored digests without this mark. They covered too little to show that a function is the same.
_MARK = "v2-"
# A function may change its own state, such as a count of its calls. This maps the digest that it had after a run to
# the one that it had before.
_BEFORE_RUN: dict[str, str] = {}


class Function(Backend):
    """A Python function from a prompt to its reply, as in ultracat.run(..., model=function).

    It must take `top_k` and `min_p` if they are set. Stops are applied to its reply in any case. If no limit is set, a
    text that may have reached `max_tokens` is asked again with more; a `Reply` with token counts and `cut_off` saves
    those calls. It gets `tools` in OpenAI's shape, and may then return a list of calls, or a message with `content`
    and `tool_calls`. A `version` can be added to a folder that has begun, and is then all that is compared.
    """

    operational: ClassVar[frozenset[str]] = frozenset({"version"})

    in_memory: Any = Field(None, exclude=True, description="The function. Only Python can give it.")
    chat: bool = Field(True, description="False for a base model, which gets few-shot protocols.")
    version: str | None = Field(None, min_length=1, description="Vouches that the function is unchanged.")

    _parameters: Mapping[str, inspect.Parameter] = PrivateAttr(default_factory=dict)
    _identity: Identity = PrivateAttr()
    _digest: str = PrivateAttr("")
    _called: bool = PrivateAttr(False)
    _keys: list[str] | None = PrivateAttr(None)
    _threads: ThreadPoolExecutor | None = PrivateAttr(None)
    _ignored_temperature: bool = PrivateAttr(False)

    @classmethod
    def name_of(cls, model: object) -> str | None:
        # Networks and pipelines can be called too, but return no text.
        if not callable(model) or hasattr(model, "forward"):
            return None
        return str(getattr(getattr(model, "func", model), "__name__", type(model).__name__)).strip("<>")

    async def open(self) -> ModelInfo:
        if (function := self.in_memory) is None:
            raise UserError("a function is given from Python: ultracat.run(BENCHMARK, model=function)")
        self._identity = Identity(function)
        self._digest = _BEFORE_RUN.get(self._identity.digest, self._identity.digest)
        with contextlib.suppress(ValueError):
            self._parameters = inspect.signature(function).parameters
        if not any(map(inspect.iscoroutinefunction, (function, type(function).__call__))):
            self._threads = ThreadPoolExecutor(_MOST_THREADS, "ultracat-function")
        # An ordinary function may not be safe to call twice at once.
        return ModelInfo(
            chat=self.chat,
            likelihood=False,
            concurrency=1 if self._threads else 32,
            needs_limit="max_tokens" in self._parameters,
            tells_cut_off=False,
        )

    async def close(self) -> None:
        if self._threads is not None:
            self._threads.shutdown(wait=False, cancel_futures=True)
        if self._called:
            _BEFORE_RUN.setdefault(Identity(self.in_memory).digest, self._digest)

    async def generate(self, request: GenerationRequest) -> Reply:
        settings = {name: getattr(request, name) for name in _SETTINGS if name in self._parameters}
        # These are passed only where they are set, as a function may have a `top_k` for another purpose.
        settings |= request.sampling.in_use() if request.sampling else {}
        self._ignored_temperature |= bool(request.temperature) and "temperature" not in settings
        if "tools" in self._parameters and (
            request.tools or self._parameters["tools"].default is inspect.Parameter.empty
        ):
            settings["tools"] = wire.chat_fields((), request)["tools"] or []
        call = functools.partial(self.in_memory, self._argument(request), **settings)
        self._called = True
        our_limit = request.open_ended and "max_tokens" in settings
        try:
            given = await asyncio.get_running_loop().run_in_executor(self._threads, call) if self._threads else call()
            given = await given if inspect.isawaitable(given) else given
        except (UserError, RequestError) as error:
            error.args = (self._without_keys(error),)
            raise error from None
        except Exception as error:
            kind = PromptTooLongError if our_limit and _LIMIT_REFUSED.search(str(error)) else RequestError
            raise kind(f"{type(error).__name__}: {self._without_keys(error)}") from None
        if request.tools and not isinstance(given, str | Reply):
            given = self._reply_with_calls(given, request)
        if not isinstance(given, str | Reply):
            raise RequestError(f"{self.name} returned a {type(given).__name__}, where the reply's text is needed")
        reply = Reply(given) if isinstance(given, str) else given
        text, stopped = until_stop(reply.text, request)
        return replace(reply, text=text, cut_off=reply.cut_off and not stopped)

    def follows(self, control: str) -> bool:
        return control in self._parameters

    def takes_images(self) -> bool:
        return next(iter(self._parameters), None) == "messages"

    def takes_tools(self) -> bool:
        return "tools" in self._parameters

    def measured(self) -> dict[str, Any]:
        """Add a digest of the code, so that a run is not resumed with another function of the same name."""
        return {**super().measured(), "code": _MARK + self._digest}

    def private_settings(self) -> Any:
        """No run gets the cached replies of a function that may have changed since."""
        may_differ = self._identity.unchecked and self.version is None
        return uuid.uuid4().hex if may_differ else [self.version, self._digest]

    def resume(self, measured: Mapping[str, Any], settings: Mapping[str, Any], role: str) -> dict[str, Any]:
        code, version = str(measured.get("code")), settings.get("version")
        if version is not None and version != self.version:
            raise UserError(f"{role}.version was {version!r}, is now {self.version!r}. Choose another folder.")
        if self.version is not None:
            return {"code": code} if version is not None or not code.startswith(_MARK) else {}
        unchecked = list(self._identity.unchecked)
        if not code.startswith(_MARK):
            unchecked.append("the values that it used under an earlier release")
        if unchecked:
            raise UserError(
                f"{self.name} cannot be shown to be the function that began it. Not checked: "
                f"{', '.join(unchecked[:5])}. Choose another folder, or vouch that it is the same with "
                f'{role}={{"name": FUNCTION, "version": "v1"}}, and change the version when its replies may change.'
            )
        return {}

    def notes(self) -> list[str]:
        if self._ignored_temperature:
            return [f"Warning: the protocol samples, and {self.name} takes no `temperature`."]
        return []

    def _reply_with_calls(self, given: Any, request: GenerationRequest) -> Reply:
        """Read an assistant's message in OpenAI's shape, or only its list of calls."""
        try:
            message = _as_dict({"tool_calls": given} if isinstance(given, list | tuple) else given)
            calls = [_as_dict(call) for call in message.get("tool_calls") or ()]
            calls = [call if "function" in call else {**call, "function": call} for call in calls]
            if not message.keys() & {"content", "tool_calls"} or not all("name" in call["function"] for call in calls):
                raise ValueError
            read = tool_calls.read_calls({"tool_calls": calls}, ToolNames(request), len(request.prompt))
            return Reply(message.get("content") or "", tool_calls=read)
        except (AttributeError, TypeError, ValueError):
            raise RequestError(
                f"{self.name} must return a text, a list of tool calls, or a message with `content` and `tool_calls`"
            ) from None

    def _without_keys(self, error: Exception) -> str:
        if self._keys is None:
            self._keys = keys_among([*os.environ.items(), *self._identity.texts])
        return safe_error(str(error), self._keys)

    def _argument(self, request: GenerationRequest) -> Any:
        prompt = self.with_system(request.prompt)
        if self.takes_images():
            return wire.chat_fields(wire.as_chat(prompt) if isinstance(prompt, str) else prompt, request)["messages"]
        if isinstance(prompt, str):
            return prompt
        texts = [one.content for one in prompt if isinstance(one.content, str) and one.role != "assistant"]
        if len(texts) < len(prompt):
            raise UserError(
                f"these prompts have turns or images. To get them, call the parameter of {self.name} `messages`."
            )
        return "\n\n".join(texts)


def _as_dict(given: Any) -> dict[str, Any]:
    """The `openai` package's messages and calls are pydantic models."""
    return dict(given.model_dump() if hasattr(given, "model_dump") else given)
