"""The errors that cross the boundary between the core, its plugins and the user."""

import difflib
from collections.abc import Iterable
from typing import Any


class UserError(Exception):
    """Something the user can put right. It ends the run and is shown without a traceback."""


class LoadError(UserError):
    """A benchmark's data cannot be had or read. The other benchmarks of a run go on."""


class ResultWarning(UserWarning):
    """A result that Python returns is incomplete, or has a note that the command line prints as a warning."""


class RequestError(Exception):
    """One request failed. Its item counts as an error, never as a wrong answer."""

    # The `Reply` so far, as when a stream breaks off. It is paid for, but never graded.
    partial: Any = None


class TransientError(RequestError):
    """A request failed in a way that asking again may cure."""

    def __init__(self, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class RateLimitError(TransientError):
    """The server asks for fewer requests."""


class OverloadedError(RateLimitError):
    """The requests in flight do not fit in the server's memory together. The engine sends fewer at a time."""


class UnreachableError(TransientError):
    """No connection could be made."""


class PromptRefusedError(RequestError):
    """The server refuses this prompt for its size or content, which says nothing about other prompts."""


class PromptTooLongError(PromptRefusedError):
    """The request does not fit in the model's context. The engine drops a shot and asks again."""


# The kinds of failure that the service tells its client, the narrowest first.
FAILURES: dict[str, type[Exception]] = {
    "too_long": PromptTooLongError,
    "rate_limit": RateLimitError,
    "transient": TransientError,
    "request": RequestError,
    "fatal": UserError,
}


class ToolError(Exception):
    """A tool call failed. The model reads the message, and its episode goes on."""


class UnfinishedError(Exception):
    """A postprocessor found that the reply stops before its answer begins."""


def missing_extra(what: str, error: ModuleNotFoundError, extra: str) -> UserError:
    return UserError(
        f"{what} needs {error.name}. Install UltraCAT as you did before, with [{extra}] after its wheel or folder. "
        f'In a clone, run: pip install ".[{extra}]"'
    )


def unknown(what: str, name: str, known: Iterable[str]) -> str:
    """Describe a misspelt name, with the nearest match or else the choices."""
    choices = sorted(known)
    nearest = [choice for choice in choices if choice.endswith(f".{name}")]
    nearest += difflib.get_close_matches(name.lower(), choices, n=1)
    if nearest:
        return f"unknown {what} '{name}'. Did you mean '{nearest[0]}'?"
    listed = ", ".join(choices[:30]) + (", ..." if len(choices) > 30 else "")
    return f"unknown {what} '{name}'. Choose from: {listed or '(none)'}"
