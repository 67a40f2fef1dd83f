"""A protocol's stops end the answer. A chat model's reasoning may quote them freely."""

from ultracat import GenerationRequest, Question, UnfinishedError, before_stop
from ultracat_builtin.postprocessors.model_level import Reasoning

_REASONING, _ANY_QUESTION = Reasoning(), Question("", "")


def answer_start(text: str) -> int:
    """Where the answer starts after any reasoning. While there is only reasoning, that is the end."""
    try:
        answer = _REASONING.extract(text, _ANY_QUESTION, False) or ""
    except UnfinishedError:
        return len(text)
    return 0 if len(answer) == len(text) else len(text) - len(answer.lstrip())


def until_stop(text: str, request: GenerationRequest) -> tuple[str, bool]:
    """The reply up to the first stop in its answer, and whether there was one."""
    start = answer_start(text) if request.stop and not isinstance(request.prompt, str) else 0
    answer, stopped = before_stop(text[start:], request.stop)
    return text[:start] + answer, stopped
