"""Stands in for Inspect's model providers, and converts between its messages and ours."""

import contextlib
import json
from collections.abc import Awaitable, Callable, Iterator
from contextvars import ContextVar
from typing import Any
from unittest import mock

from inspect_ai import Task
from inspect_ai import model as inspect
from inspect_ai._eval.task.run import resolve_plan
from inspect_ai._util.registry import is_registry_object, registry_info
from inspect_ai.model import _assistant_internal, _model
from inspect_ai.model._call_tools import parse_tool_call
from inspect_ai.tool import ToolChoice, ToolInfo

from ultracat import (
    OPEN_ENDED,
    GenerationRequest,
    Image,
    Message,
    Part,
    Reasoning,
    Reply,
    Sampling,
    Tool,
    ToolCall,
    ToolResult,
    UserError,
)

# The name of the evaluated model until the run has opened it.
MODEL = "model"
# A back end takes these settings for a whole run, or not at all. Dropping one in silence could change the score.
_NOT_SENT = (
    *("logprobs", "prompt_logprobs", "logit_bias", "response_schema", "extra_body", "best_of"),
    *("effort", "verbosity", "reasoning_effort", "reasoning_tokens", "reasoning_mode"),
)
_PLAIN_STEPS = {
    f"inspect_ai/{name}"
    for name in ("chain_of_thought", "generate", "multiple_choice", "prompt_template", "system_message")
}
# It takes the name that the task asked for, and the arguments of `generate`.
answer: ContextVar[Callable[..., Awaitable[inspect.ModelOutput]]] = ContextVar("answer")


@inspect.modelapi("ultracat")
class Routed(inspect.ModelAPI):
    def __init__(self, model_name: str, **_: Any) -> None:
        super().__init__(model_name)

    async def generate(
        self, input: list[Any], tools: list[ToolInfo], tool_choice: ToolChoice, config: inspect.GenerateConfig
    ) -> inspect.ModelOutput:
        return await answer.get()(self.model_name, input, tools, tool_choice, config)

    async def count_text_tokens(self, text: str) -> int:
        # Inspect's own estimate downloads a vocabulary.
        return len(text.encode(errors="replace")) // 3 + 1


class _EveryRole(dict[str, Any]):
    def get(self, role: str, default: Any = None) -> Any:
        return super().get(role) or inspect.get_model("ultracat/judge", config=inspect.GenerateConfig(), memoize=False)


@contextlib.contextmanager
def routed() -> Iterator[None]:
    """Makes every model that a task asks for, by role or by name, one of ours. None reaches a vendor on its own."""
    roles = _model.model_roles
    changes: dict[str, Any] = {"registry_find": lambda _: [Routed], "model_roles": lambda: _EveryRole(roles())}
    with mock.patch.multiple(_model, _models={}, **changes):
        yield


def without_unused_sdks(task: Task) -> contextlib.AbstractContextManager[Any]:
    """Inspect spends seconds on importing vendors' SDKs. Here only an agent that speaks their API has use for them."""
    steps = resolve_plan(task, None).steps
    if all(is_registry_object(step) and registry_info(step).name in _PLAIN_STEPS for step in steps):
        return mock.patch.multiple(_assistant_internal, _HAS_OPENAI=False, _HAS_ANTHROPIC=False, create=True)
    return contextlib.nullcontext()


def unsent_settings(config: inspect.GenerateConfig, tools: list[ToolInfo], choice: ToolChoice) -> list[str]:
    names = [name for name in _NOT_SENT if getattr(config, name)]
    if (config.num_choices or 1) > 1:
        names.append("num_choices")
    if tools and choice not in ("auto", "none"):
        names.append("tool_choice")
    if tools and config.parallel_tool_calls is False:
        names.append("parallel_tool_calls")
    return names


def request_of(messages: list[Any], tools: list[ToolInfo], config: inspect.GenerateConfig) -> GenerationRequest:
    turns: list[Message] = []
    for message in messages:
        parts = _parts(message)
        if message.role == "tool" and turns and turns[-1].role == "tool":
            parts = (*turns.pop().parts, *parts)
        is_text = all(isinstance(part, str) for part in parts)
        turns.append(Message(message.role, "\n".join(map(str, parts)) if is_text else parts))
    controls = config.model_dump(include={"top_k", "presence_penalty", "frequency_penalty"}, exclude_none=True)
    sampling = Sampling(**controls)
    return GenerationRequest(
        tuple(turns),
        config.max_tokens or OPEN_ENDED,
        tuple(config.stop_seqs or ()),
        config.temperature or 0.0,
        config.top_p or 1.0,
        sampling=sampling if sampling.in_use() else None,
        fit_reply=True,
        open_ended=not config.max_tokens,
        tools=tuple(Tool(one.name, one.description, one.parameters.model_dump(exclude_none=True)) for one in tools),
    )


def output_of(reply: Reply, model: str, tools: list[ToolInfo]) -> inspect.ModelOutput:
    thoughts = [inspect.ContentReasoning(reasoning=one.text, signature=one.signature) for one in reply.reasoning]
    text = reply.text
    # Scorers must not read the reasoning that a model writes into its text.
    if "</think>" in text or text.lstrip().startswith("<think>"):
        thought, _, text = text.partition("</think>")
        thoughts.append(inspect.ContentReasoning(reasoning=thought.strip().removeprefix("<think>")))
        text = text.lstrip()
    calls = [parse_tool_call(call.id, call.name, call.arguments, tools) for call in reply.tool_calls]
    message = inspect.ChatMessageAssistant(
        content=[*thoughts, inspect.ContentText(text=text)] if thoughts else text,
        tool_calls=calls or None,
        model=model,
        source="generate",
        metadata={f"signature {call.id}": call.signature for call in reply.tool_calls if call.signature} or None,
    )
    ended: inspect.StopReason = "tool_calls" if calls else "stop"
    output = inspect.ModelOutput.from_message(message, "max_tokens" if reply.cut_off else ended)
    output.model = model
    output.usage = inspect.ModelUsage(
        input_tokens=reply.prompt_tokens,
        output_tokens=reply.completion_tokens,
        total_tokens=reply.prompt_tokens + reply.completion_tokens,
    )
    return output


def _parts(message: Any) -> tuple[Part, ...]:
    if message.role == "tool":
        text = f"Error: {message.error.message}" if message.error else message.text
        return (ToolResult(message.tool_call_id or "", text, bool(message.error)),)
    parts: list[Part] = []
    for content in message.content_list:
        if content.type == "text":
            parts += [content.text] if content.text else []
        elif content.type == "reasoning":
            parts.append(Reasoning(content.reasoning, content.signature))
        elif content.type == "image":
            parts.append(Image(content.image))
        else:
            raise UserError(f"the task sends {content.type}, and a back end takes only text and images")
    for call in getattr(message, "tool_calls", None) or ():
        signature = (message.metadata or {}).get(f"signature {call.id}")
        parts.append(ToolCall(call.id, call.function, json.dumps(call.arguments), signature))
    return tuple(parts)
