"""The `gemini` back end: the Gemini Developer API."""

import base64
import contextlib
import json
import re
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar

from ultracat import (
    GenerationRequest,
    Image,
    Message,
    PromptRefusedError,
    Reasoning,
    ToolCall,
    ToolResult,
    TransientError,
)
from ultracat_builtin.backends.remote.tool_names import ToolNames
from ultracat_builtin.backends.vendors.base import Conversation, Draft, Json, Vendor, merged, url_in

if TYPE_CHECKING:
    from ultracat_builtin.backends.vendors.connection import Connection

_HOME = "https://generativelanguage.googleapis.com"
_VERSIONED = re.compile(r"(.*?)(?:/(v1(?:alpha|beta)?))?")
# Google's stand-in for the signature of a call that Gemini did not make itself.
_UNSIGNED = "skip_thought_signature_validator"
# A call that comes without an id gets one with this prefix, which is not sent back.
_OUR_ID = "gemini_call_"
_FILTERED = re.compile("SAFETY|RECITATION|LANGUAGE|BLOCKLIST|PROHIBITED|SPII|ESCALATION|ARMOR")
_CUT_OFF = ("MAX_TOKENS", "CONTINUATION")
_BAD_CALL = ("MALFORMED_FUNCTION_CALL", "UNEXPECTED_TOOL_CALL")


class Gemini(Vendor):
    """Gemini through Google's own API. The key is in GEMINI_API_KEY or GOOGLE_API_KEY."""

    packages: ClassVar[tuple[str, ...]] = ("google-genai",)
    extra: ClassVar[str] = "gemini"
    home: ClassVar[str] = _HOME
    url_variable: ClassVar[str] = "GOOGLE_GEMINI_BASE_URL"
    key_variables: ClassVar[tuple[str, ...]] = ("GEMINI_API_KEY", "GOOGLE_API_KEY")
    key_header: ClassVar[tuple[str, str]] = ("x-goog-api-key", "{}")
    reasoning_names: ClassVar[str] = r"gemini-(?!1\.|2\.0|2\.5-flash-lite)"
    # From Gemini 3 on, a temperature is advised against or ignored.
    sampling_names: ClassVar[str] = r"gemini-(?![12]\.)"

    base_url: str = url_in(url_variable, _HOME)

    @property
    def _always_samples(self) -> bool:
        return bool(re.search(self.sampling_names, self.name))

    def _sdk_client(self, connection: "Connection") -> Any:
        from google.genai.client import Client, DebugConfig

        from ultracat_builtin.backends.vendors.connection import NO_KEY

        url, version = _VERSIONED.fullmatch(connection.base_url).groups()  # type: ignore[union-attr]
        options: Any = {"base_url": url, "api_version": version, "httpx_async_client": connection.client}
        # Left to the environment, the SDK may turn to Vertex AI and its credentials, or replay recorded replies.
        return Client(vertexai=False, api_key=NO_KEY, http_options=options, debug_config=DebugConfig(client_mode=None))

    def _arguments(self, request: GenerationRequest, conversation: Conversation, fields: Json) -> Json:
        names, called, turns = conversation.names, dict[str, str](), []
        for message in conversation.messages:
            called |= {part.id: names.sent(part.name) for part in message.parts if isinstance(part, ToolCall)}
            turns.append(("model" if message.role == "assistant" else "user", _parts(message, names, called)))
        if isinstance(request.prompt, str):
            # Gemini finds shared prefixes itself, so the text need not be split.
            turns = [("user", [{"text": request.prompt}])]
        functions = [
            {"name": names.sent(tool.name), "description": tool.description, "parameters_json_schema": tool.parameters}
            for tool in request.tools
        ]
        thinking = {"include_thoughts": fields.get("summary"), "thinking_budget": self.thinking_budget}
        if self.reasoning_effort == "none":
            thinking["thinking_budget"] = 0
        elif self.reasoning_effort:
            thinking["thinking_level"] = self.reasoning_effort.upper()
        config = {
            **{name: fields.get(name) for name in ("temperature", "top_p", "top_k", "seed")},
            "max_output_tokens": fields["max_tokens"],
            "stop_sequences": fields.get("stop"),
            "system_instruction": conversation.system or None,
            "tools": [{"function_declarations": functions}] if functions else None,
            "thinking_config": thinking if any(value is not None for value in thinking.values()) else None,
            # Either would make requests that the budget does not know of.
            "automatic_function_calling": {"disable": True},
            "automatic_continuation": False,
            "http_options": {"extra_body": self.extra_body},
        }
        return {"model": self.name, "contents": merged(turns, "parts"), "config": config}

    async def _stream(self, arguments: Json, draft: Draft) -> None:
        reason, detail = None, None
        async with contextlib.aclosing(await self._sdk.aio.models.generate_content_stream(**arguments)) as chunks:
            async for chunk in chunks:
                if (usage := chunk.usage_metadata) and usage.prompt_token_count:
                    draft.usage = {
                        "prompt_tokens": usage.prompt_token_count,
                        "completion_tokens": (usage.candidates_token_count or 0) + (usage.thoughts_token_count or 0),
                        "cached_tokens": usage.cached_content_token_count,
                        "reasoning_tokens": usage.thoughts_token_count,
                    }
                if chunk.prompt_feedback and (blocked := chunk.prompt_feedback.block_reason):
                    raise PromptRefusedError(f"the server's content filter refused the prompt ({blocked.value})")
                for candidate in (chunk.candidates or ())[:1]:
                    for part in getattr(candidate.content, "parts", None) or ():
                        if part.text or part.function_call:
                            self._stalls.note_progress()
                        _add(part, draft, len(arguments["contents"]))
                    if candidate.finish_reason:
                        reason, detail = candidate.finish_reason.value, candidate.finish_message
        if reason and _FILTERED.search(reason):
            raise PromptRefusedError(f"the server's content filter withheld the reply ({reason})")
        if reason in _BAD_CALL and arguments["config"]["tools"]:
            draft.calls.append(ToolCall(f"{_OUR_ID}{len(arguments['contents'])}", "", detail or reason))
        elif reason not in ("STOP", *_CUT_OFF):
            raise TransientError(f"the stream ended before the reply did (finishReason {str(reason)[:40]})")
        draft.cut_off = reason in _CUT_OFF


def _add(part: Any, draft: Draft, turn: int) -> None:
    """A signature stays with its call. One that comes with text is kept with the reasoning."""
    signature = base64.urlsafe_b64encode(part.thought_signature).decode() if part.thought_signature else None
    if call := part.function_call:
        call_id = call.id or f"{_OUR_ID}{turn}_{len(draft.calls)}"
        draft.calls.append(ToolCall(call_id, call.name or "", json.dumps(call.args or {}), signature))
        return
    if not part.thought:
        draft.text += part.text or ""
    if part.thought or signature:
        before = draft.reasoning.pop() if draft.reasoning else Reasoning("")
        text = before.text + (part.text or "") if part.thought else before.text
        draft.reasoning.append(replace(before, text=text, signature=signature or before.signature))


def _parts(message: Message, names: ToolNames, called: dict[str, str]) -> list[Json]:
    parts: list[Json] = []
    signature, stand_in = None, _UNSIGNED
    for part in message.parts:
        if isinstance(part, Reasoning):
            signature = part.signature
        elif isinstance(part, Image):
            parts.append({"inline_data": {"mime_type": part.media_type, "data": part.content}})
        elif isinstance(part, ToolCall):
            call = {"id": _id(part.id), "name": names.sent(part.name), "args": part.parsed() or {}}
            parts.append({"function_call": call, "thought_signature": _bytes(part.signature or stand_in)})
            # Only the first call of a turn needs a signature.
            stand_in = ""
        elif isinstance(part, ToolResult):
            response = {"error" if part.is_error else "output": part.text}
            result = {"id": _id(part.call_id), "name": called.get(part.call_id, "_"), "response": response}
            parts.append({"function_response": result})
        elif part:
            parts.append({"text": part, "thought_signature": _bytes(signature)})
            signature = None
    return parts


def _bytes(signature: str | None) -> bytes | None:
    return base64.urlsafe_b64decode(signature) if signature else None


def _id(call_id: str) -> str | None:
    return None if call_id.startswith(_OUR_ID) else call_id
