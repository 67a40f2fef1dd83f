"""A question's options as a person is shown them."""

from collections.abc import Iterable

from ultracat.data.items import label


def lettered(choices: Iterable[str]) -> str:
    return "\n".join(f"{label(at)}. {choice.strip()}" for at, choice in enumerate(choices))
