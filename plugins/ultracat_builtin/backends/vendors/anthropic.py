"""The `anthropic` back end: the Messages API."""

import base64
import json
import re
from collections import defaultdict
from typing import TYPE_CHECKING, Any, ClassVar

from ultracat import (
    GenerationRequest,
    Image,
    Part,
    PromptRefusedError,
    Reasoning,
    ToolCall,
    ToolResult,
    TransientError,
    UserError,
)
from ultracat_builtin.backends.remote.tool_names import ToolNames
from ultracat_builtin.backends.vendors.base import Conversation, Draft, Json, Vendor, merged, url_in

if TYPE_CHECKING:
    from ultracat_builtin.backends.vendors.connection import Connection

_HOME = "https://api.anthropic.com"
# Redacted thinking has no text. Its data is kept as the signature, after this prefix.
_REDACTED = "redacted:"
_ENDED = ("end_turn", "stop_sequence", "tool_use")
_CUT_OFF = ("max_tokens", "model_context_window_exceeded")


class Anthropic(Vendor):
    """Claude through Anthropic's own API, or any server that speaks it. The key is in ANTHROPIC_API_KEY."""

    packages: ClassVar[tuple[str, ...]] = ("anthropic",)
    extra: ClassVar[str] = "anthropic"
    home: ClassVar[str] = _HOME
    url_variable: ClassVar[str] = "ANTHROPIC_BASE_URL"
    key_variables: ClassVar[tuple[str, ...]] = ("ANTHROPIC_API_KEY",)
    reasoning_names: ClassVar[str] = r"claude-(?:[a-z]+-(?:[5-9]|\d\d)\b|mythos)"
    sampling_names: ClassVar[str] = reasoning_names + r"|claude-[a-z]+-4[-.][7-9]\b"

    base_url: str = url_in(url_variable, _HOME)

    def _sdk_client(self, connection: "Connection") -> Any:
        import anthropic

        from ultracat_builtin.backends.vendors.connection import NO_KEY

        url, client = connection.base_url.removesuffix("/v1"), connection.client
        # Unless it is given a timeout, the SDK sets one of its own once a stream has begun.
        return anthropic.AsyncAnthropic(
            api_key=NO_KEY, base_url=url, http_client=client, timeout=self.timeout, max_retries=0, open_telemetry=False
        )

    def _arguments(self, request: GenerationRequest, conversation: Conversation, fields: Json) -> Json:
        names, turns = conversation.names, list[tuple[str, list[Json]]]()
        for count, message in enumerate(conversation.messages, 1):
            blocks = [block for part in message.parts if (block := _block(part, names))]
            goes_on = count == len(conversation.messages) and message.role == "tool"
            if blocks and "cache_mark" in fields and (count == conversation.shots_end or goes_on):
                blocks[-1]["cache_control"] = {"type": "ephemeral"}
            turns.append(("assistant" if message.role == "assistant" else "user", blocks))
        tools = [
            {
                "name": names.sent(tool.name),
                "description": tool.description,
                "input_schema": {"type": "object", **tool.parameters},
            }
            for tool in request.tools
        ]
        if "top_p" in fields and "temperature" in fields and "claude" in self.name:
            if request.set_by_user("top_p"):
                raise UserError("Claude takes no top_p beside a temperature, so leave the setting top_p out")
            self._notes.add("Claude takes no top_p beside a temperature, so the protocol's top_p was left out.")
            del fields["top_p"]
        # The SDK no longer has arguments for sampling, though earlier models take them.
        sampling = {name: fields[name] for name in ("temperature", "top_p", "top_k") if name in fields}
        arguments = {
            "model": self.name,
            "max_tokens": fields["max_tokens"],
            "system": conversation.system,
            "messages": merged(turns, "content"),
            "tools": tools,
            "stop_sequences": fields.get("stop"),
            "thinking": self._thinking("summary" in fields),
            "output_config": None if self.reasoning_effort in (None, "none") else {"effort": self.reasoning_effort},
            "extra_body": sampling | self.extra_body,
        }
        return {name: value for name, value in arguments.items() if value}

    def _thinking(self, adaptive: bool) -> Json | None:
        if self.reasoning_effort == "none":
            return {"type": "disabled"}
        if self.thinking_budget:
            return {"type": "enabled", "budget_tokens": self.thinking_budget}
        return {"type": "adaptive", "display": "summarized"} if adaptive else None

    async def _stream(self, arguments: Json, draft: Draft) -> None:
        blocks: dict[int, defaultdict[str, Any]] = {}
        usage: Json = {}
        reason = None
        try:
            async with await self._sdk.messages.create(stream=True, **arguments) as events:
                async for event in events:
                    if event.type == "content_block_start":
                        blocks[event.index] = defaultdict(str, _fields_of(event.content_block))
                    elif event.type == "content_block_delta":
                        self._stalls.note_progress()
                        for name in ("text", "thinking", "signature", "partial_json"):
                            blocks[event.index][name] += getattr(event.delta, name, None) or ""
                    elif event.type == "message_start":
                        # Its count of output tokens is only a start. Without one, a broken stream's is estimated.
                        usage |= _fields_of(event.message.usage) | {"output_tokens": 0}
                    elif event.type == "message_delta":
                        reason = event.delta.stop_reason or reason
                        usage |= _fields_of(event.usage)
        finally:
            _fill(draft, list(blocks.values()), usage)
        if reason == "refusal":
            raise PromptRefusedError("the server's content filter withheld the reply")
        if reason not in (*_ENDED, *_CUT_OFF):
            raise TransientError(f"the stream ended before the reply did (stop_reason {str(reason)[:40]})")
        draft.cut_off = reason in _CUT_OFF


def _fields_of(model: Any) -> Json:
    return {name: value for name, value in model or () if value is not None}


def _fill(draft: Draft, blocks: list[defaultdict[str, Any]], usage: Json) -> None:
    for block in blocks:
        if block["type"] == "text":
            draft.text += block["text"]
        elif block["type"] == "thinking":
            draft.reasoning.append(Reasoning(block["thinking"], block["signature"] or None))
        elif block["type"] == "redacted_thinking":
            draft.reasoning.append(Reasoning("", _REDACTED + block["data"]))
        elif block["type"] == "tool_use":
            arguments = block["partial_json"] or json.dumps(block["input"] or {})
            draft.calls.append(ToolCall(block["id"], block["name"], arguments))
    if usage:
        read, written = usage.get("cache_read_input_tokens", 0), usage.get("cache_creation_input_tokens", 0)
        draft.usage = {
            "prompt_tokens": usage.get("input_tokens", 0) + read + written,
            "completion_tokens": usage.get("output_tokens"),
            "cached_tokens": read,
            "cache_write_tokens": written,
            "reasoning_tokens": getattr(usage.get("output_tokens_details"), "thinking_tokens", 0),
        }


def _block(part: Part, names: ToolNames) -> Json | None:
    """The API refuses blank text, and thinking that it has not signed."""
    if isinstance(part, Image):
        source = {"type": "base64", "media_type": part.media_type, "data": base64.b64encode(part.content).decode()}
        return {"type": "image", "source": source}
    if isinstance(part, ToolCall):
        return {"type": "tool_use", "id": _id(part.id), "name": names.sent(part.name), "input": part.parsed() or {}}
    if isinstance(part, ToolResult):
        text = part.text or ("error" if part.is_error else "")
        return {"type": "tool_result", "tool_use_id": _id(part.call_id), "content": text, "is_error": part.is_error}
    if isinstance(part, str):
        return {"type": "text", "text": part} if part.strip() else None
    if not part.signature:
        return None
    if part.signature.startswith(_REDACTED):
        return {"type": "redacted_thinking", "data": part.signature.removeprefix(_REDACTED)}
    return {"type": "thinking", "thinking": part.text, "signature": part.signature}


def _id(call_id: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", call_id)
