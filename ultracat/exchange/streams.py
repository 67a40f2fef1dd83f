"""Reads JSON a value at a time. Both tools write NaN and Infinity, which streaming parsers refuse."""

import contextlib
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TextIO

from ultracat.errors import UserError

MAX_VALUE_SIZE = 200 * 2**20
_CHUNK = 2**20
_TOKEN = re.compile(r"\S")
_DECODER = json.JSONDecoder()


class JsonStream:
    def __init__(self, file: TextIO) -> None:
        self._file, self._text, self._at = file, "", 0

    def peek(self) -> str:
        """The next character that is no white space, or "" at the end."""
        while not (found := _TOKEN.search(self._text, self._at)):
            self._at = len(self._text)
            if not self._more():
                return ""
        self._at = found.start()
        return found[0]

    def value(self) -> Any:
        self.peek()
        while True:
            try:
                value, end = _DECODER.raw_decode(self._text, self._at)
            except json.JSONDecodeError as error:
                if not self._more():
                    raise ValueError(f"it is cut short, or is not JSON: {error.msg}") from None
                continue
            # A number may go on in the next chunk.
            if self._text[end : end + 1] not in "0123456789.eE+-" or not self._more():
                self._at = end
                return value

    def elements(self) -> Iterator[Any]:
        return (self.value() for _ in self.entries("[]"))

    def keys(self) -> Iterator[str]:
        """The caller reads each key's value."""
        for _ in self.entries("{}"):
            key = self.value()
            self._expect(":")
            yield key

    def entries(self, brackets: str) -> Iterator[None]:
        self._expect(brackets[0])
        if self.peek() != brackets[1]:
            yield
            while self.peek() == ",":
                self._at += 1
                yield
        self._expect(brackets[1])

    def _expect(self, character: str) -> None:
        if self.peek() != character:
            raise ValueError(f"it is cut short, or is not JSON: expecting '{character}'")
        self._at += 1

    def _more(self) -> bool:
        held = len(self._text) - self._at
        if held >= MAX_VALUE_SIZE:
            raise ValueError(f"it is not JSON, or one value is over the limit of {MAX_VALUE_SIZE // 2**20} MiB")
        if chunk := self._file.read(min(max(_CHUNK, held), MAX_VALUE_SIZE - held)):
            self._text, self._at = self._text[self._at :] + chunk, 0
        return bool(chunk)


@contextlib.contextmanager
def json_stream(path: Path) -> Iterator[JsonStream]:
    with path.open(encoding="utf-8-sig") as file:
        yield JsonStream(file)


@contextlib.contextmanager
def reading(where: object) -> Iterator[None]:
    """Whatever shape a log turns out to have, the message names the place."""
    try:
        yield
    except KeyError as error:
        raise UserError(f"{where}: {error} is missing") from None
    except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError) as error:
        raise UserError(f"{where} cannot be read: {error}") from None
