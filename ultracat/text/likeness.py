"""Whether two questions ask the same."""

from ultracat.data.items import Question


def gives_away(example: Question, question: Question) -> bool:
    """Whether the example, shown with its answer, would be no fair shot for the question."""
    return _asks(example) == _asks(question)


def _asks(question: Question) -> tuple[str, ...]:
    texts = question.context, question.text, *sorted(question.choices)
    return tuple(" ".join(text.casefold().split()) for text in texts)
