"""OpenAI's Responses API, to which the `openai` back end hands the models that need it."""

import re
from typing import TYPE_CHECKING, Any, ClassVar

from ultracat import (
    GenerationRequest,
    Image,
    Message,
    PromptRefusedError,
    Reasoning,
    ToolCall,
    ToolResult,
)
from ultracat_builtin.backends.remote.tool_names import ToolNames
from ultracat_builtin.backends.vendors.base import Conversation, Draft, Json, Vendor

if TYPE_CHECKING:
    from ultracat_builtin.backends.vendors.connection import Connection

# Earlier models find shared prefixes themselves, and take no mark.
_TAKES_MARKS = re.compile(r"gpt-(?:5\.(?:[6-9]|\d\d)|[6-9])")
_LEAST_TOKENS = 16


class Responses(Vendor):
    """Nothing is stored at the server, so each request carries the earlier reasoning, encrypted."""

    extra: ClassVar[str] = "openai"
    home: ClassVar[str] = "https://api.openai.com/v1"
    url_variable: ClassVar[str] = "OPENAI_BASE_URL"
    key_variables: ClassVar[tuple[str, ...]] = ("OPENAI_API_KEY",)
    reasoning_names: ClassVar[str] = "-pro|codex"
    sampling_names: ClassVar[str] = "-pro|codex"

    def follows(self, control: str) -> bool:
        return False

    def _sdk_client(self, connection: "Connection") -> Any:
        import openai

        from ultracat_builtin.backends.vendors.connection import NO_KEY

        url, client = connection.base_url, connection.client
        return openai.AsyncOpenAI(api_key=NO_KEY, base_url=url, http_client=client, max_retries=0)

    def _limit(self, request: GenerationRequest) -> int:
        return max(_LEAST_TOKENS, super()._limit(request))

    def _arguments(self, request: GenerationRequest, conversation: Conversation, fields: Json) -> Json:
        # The API takes neither.
        fields.pop("stop", None)
        fields.pop("seed", None)
        names, items, takes_marks = conversation.names, list[Json](), _TAKES_MARKS.search(self.name)
        for count, message in enumerate(conversation.messages, 1):
            items += _items(message, names)
            if count == conversation.shots_end and "cache_mark" in fields and takes_marks:
                # Only a user's content takes a mark, so in a chat the last shot's answer lies after it.
                asked = [item for item in items if item.get("role") == "user"]
                asked[-1]["content"][-1]["prompt_cache_breakpoint"] = {"mode": "explicit"}
        if isinstance(request.prompt, str):
            parts = [part for item in items for part in item["content"]]
            whole = [{"type": "input_text", "text": request.prompt}]
            items = [{"type": "message", "role": "user", "content": parts if takes_marks else whole}]
        tools = [
            # A strict schema would have to require every argument, and would keep the model from making mistakes.
            {"type": "function", **tool.as_json()["function"], "name": names.sent(tool.name), "strict": False}
            for tool in request.tools
        ]
        reasoning = {"effort": self.reasoning_effort, "summary": "auto" if "summary" in fields else None}
        arguments: Json = {
            "instructions": conversation.system,
            "tools": tools,
            "reasoning": {name: value for name, value in reasoning.items() if value},
            "include": ["reasoning.encrypted_content"] if self._reasons else None,
            "extra_body": {name: value for name, value in self.extra_body.items() if value is not None},
        }
        arguments = {name: value for name, value in arguments.items() if value}
        arguments |= {name: fields[name] for name in ("temperature", "top_p") if name in fields}
        arguments |= {"input": items, "max_output_tokens": fields["max_tokens"], "store": False}
        removed = [name for name, value in self.extra_body.items() if value is None]
        return {"model": self.name} | {name: value for name, value in arguments.items() if name not in removed}

    async def _stream(self, arguments: Json, draft: Draft) -> None:
        assert self._connection is not None
        items: list[Any] = []
        response = None
        async with await self._sdk.responses.create(stream=True, **arguments) as events:
            async for event in events:
                if event.type == "response.output_item.done":
                    items.append(event.item)
                    self._stalls.note_progress()
                elif event.type in ("response.completed", "response.incomplete", "response.failed"):
                    response = event.response
                elif event.type == "error":
                    raise self._connection.refusal(200, event.to_dict())
                elif event.type.endswith(".delta"):
                    # This only tells what a broken stream has cost.
                    draft.text += event.delta
                    self._stalls.note_progress()
        if response is None:
            return
        if usage := response.usage:
            draft.usage = {
                "prompt_tokens": usage.input_tokens,
                "completion_tokens": usage.output_tokens,
                "cached_tokens": getattr(usage.input_tokens_details, "cached_tokens", 0),
                "cache_write_tokens": getattr(usage.input_tokens_details, "cache_write_tokens", 0),
                "reasoning_tokens": getattr(usage.output_tokens_details, "reasoning_tokens", 0),
            }
        if response.error or response.status not in ("completed", "incomplete"):
            raise self._connection.refusal(200, response.error.to_dict() if response.error else response.status)
        if getattr(response.incomplete_details, "reason", None) == "content_filter":
            raise PromptRefusedError("the server's content filter withheld the reply")
        _fill(draft, response.output or items)
        # llama.cpp calls every reply completed, and only the count shows that the limit was reached.
        at_limit = draft.usage.get("completion_tokens") == arguments.get("max_output_tokens", -1)
        draft.cut_off = response.status == "incomplete" or at_limit


def _fill(draft: Draft, items: list[Any]) -> None:
    texts: dict[bool, list[str]] = {False: [], True: []}
    for item in items:
        if item.type == "message":
            text = "".join(part.refusal if part.type == "refusal" else part.text for part in item.content)
            texts[item.phase == "commentary"].append(text)
        elif item.type == "function_call":
            draft.calls.append(ToolCall(item.call_id, item.name, item.arguments))
        elif item.type == "reasoning":
            text = "\n\n".join(part.text for part in item.content or item.summary or ())
            signature = f"{item.id} {item.encrypted_content}" if item.encrypted_content else None
            draft.reasoning.append(Reasoning(text, signature))
    # Commentary is what the model says on the way to its answer.
    draft.text = "\n\n".join(texts[False] or texts[True])


def _items(message: Message, names: ToolNames) -> list[Json]:
    if message.role == "user":
        content = [
            {"type": "input_image", "image_url": part.url, "detail": "auto"}
            if isinstance(part, Image)
            else {"type": "input_text", "text": part}
            for part in message.text_and_images
        ]
        return [{"type": "message", "role": "user", "content": content}]
    items: list[Json] = []
    for part in message.parts:
        if isinstance(part, Reasoning) and part.signature:
            item_id, _, encrypted = part.signature.partition(" ")
            summary = [{"type": "summary_text", "text": part.text}] if part.text else []
            items.append({"type": "reasoning", "id": item_id, "summary": summary, "encrypted_content": encrypted})
        elif isinstance(part, ToolCall):
            name = names.sent(part.name)
            items.append({"type": "function_call", "call_id": part.id, "name": name, "arguments": part.arguments})
        elif isinstance(part, ToolResult):
            items.append({"type": "function_call_output", "call_id": part.call_id, "output": part.text})
        elif isinstance(part, str):
            items.append({"type": "message", "role": "assistant", "content": part})
    return items
