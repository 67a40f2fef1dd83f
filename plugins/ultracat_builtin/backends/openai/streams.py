"""Puts the chunks of a streamed reply together, as the reply that the server would have sent whole."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

from ultracat import Reply, RequestError, TransientError
from ultracat_builtin.backends.openai import wire
from ultracat_builtin.backends.remote.transport import DONE

Body = dict[str, Any]

_TEXTS = frozenset({"content", "reasoning_content", "reasoning", "thinking", "refusal"})
# Both are far above any limit that we send. They bound the memory that an endless stream can take.
_MOST_CHUNKS, _MOST_CHARACTERS = 2**21, 2**24
# A call or a block of reasoning counts for this much, even if it is empty.
_CHARACTERS_PER_BLOCK = 40


class Stream:
    def __init__(self, on_progress: Callable[[], None]) -> None:
        self._on_progress = on_progress
        self.said_done = False
        self.finish_reason: Any = None
        # The first chunk that reports an error.
        self.failure: Body | None = None
        self._chunks = self._characters = 0
        self._texts: defaultdict[str, list[str]] = defaultdict(list)
        self._calls: list[Body] = []
        self._latest_call: dict[int | None, Body] = {}
        self._details: list[Body] = []
        self._counts: Body = {}

    def take(self, chunk: Any) -> None:
        if chunk is DONE:
            self.said_done = True
            return
        self._chunks += 1
        if self._chunks > _MOST_CHUNKS or self._characters > _MOST_CHARACTERS:
            raise RequestError("the streamed reply does not end")
        try:
            if chunk.get("usage"):
                self._counts = {"usage": chunk["usage"], "timings": chunk.get("timings")}
            if chunk.get("error") or chunk.get("object") == "error":
                self.failure = self.failure or chunk
            for choice in (chunk.get("choices") or ())[:1]:
                if choice.get("error"):
                    self.failure = self.failure or chunk
                if not choice.get("index"):
                    self.finish_reason = choice.get("finish_reason") or self.finish_reason
                    self._add(choice.get("delta") or choice.get("message") or {"content": choice.get("text")})
        except (LookupError, TypeError, AttributeError):
            raise TransientError("the stream holds a chunk that is no part of a completion") from None

    def whole(self) -> Body:
        message: Body = {name: "".join(pieces) for name, pieces in self._texts.items()}
        message |= {"tool_calls": self._calls, "reasoning_details": self._details}
        return {"choices": [{"message": message, "finish_reason": self.finish_reason}], **self._counts}

    def partial(self) -> Reply | None:
        """Returns what there is to pay for. The server's counts come last, so they usually have to be estimated."""
        if not (self._characters or self._counts):
            return None
        counts = wire.usage(self._counts)
        estimate = max(self._chunks, self._characters // 4)
        return Reply(prompt_tokens=counts["prompt_tokens"], completion_tokens=counts["completion_tokens"] or estimate)

    def _add(self, delta: Body) -> None:
        for name, piece in delta.items():
            if not piece or name == "role":
                continue
            self._on_progress()
            if name in _TEXTS and isinstance(piece, str):
                self._texts[name].append(piece)
                self._characters += len(piece)
            elif name == "content":
                self._add({"content": wire.text_in(piece), "thinking": wire.reasoning_in({"content": piece})})
            elif name == "tool_calls":
                for call in piece:
                    self._add_call(call)
            elif name == "reasoning_details":
                for detail in piece:
                    self._add_detail(detail)

    def _add_call(self, delta: Body) -> None:
        """Gemini gives no index, and some servers give all calls the same. A new name and id then start a new call."""
        index, own_id, function = delta.get("index"), delta.get("id"), delta.get("function") or {}
        name, arguments = function.get("name") or "", function.get("arguments") or ""
        call = self._latest_call.get(index)
        if call is None or (name and call["function"]["name"] and (own_id != call["id"] if own_id else index is None)):
            call = self._latest_call[index] = {"id": None, "function": {"name": "", "arguments": ""}}
            self._calls.append(call)
            self._characters += _CHARACTERS_PER_BLOCK
        call["id"] = call["id"] or own_id
        call["extra_content"] = call.get("extra_content") or delta.get("extra_content")
        held = call["function"]
        if name != held["name"]:
            held["name"] += name
        held["arguments"] = held["arguments"] + arguments if isinstance(arguments, str) else arguments
        self._characters += len(name) + len(str(arguments))

    def _add_detail(self, detail: Body) -> None:
        """OpenRouter sends a block of reasoning in pieces, with its signature last, and wants it back whole."""
        # The text usually comes as `reasoning` too, and is counted there.
        if "reasoning" not in self._texts:
            self._characters += len(detail.get("text") or detail.get("summary") or "")
        self._characters += len(detail.get("data") or "")
        last = self._details[-1] if self._details else {}
        if "data" in detail or not last or any(last.get(key) != detail.get(key) for key in ("type", "index")):
            self._details.append(last := {})
            self._characters += _CHARACTERS_PER_BLOCK
        for key, value in detail.items():
            last[key] = (
                last.get(key, "") + (value or "") if key in ("text", "summary") else value or last.get(key, value)
            )
