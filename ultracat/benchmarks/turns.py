"""Puts the turns that come before a question into its prompt, whatever the template."""

from dataclasses import replace

from ultracat.data.items import Question
from ultracat.data.requests import Message, Prompt, Task


def with_transcripts(task: Task, chat: bool) -> Task:
    """Writes the earlier turns into the text of each shot, and into the question's if the prompt is plain text."""
    if any(shot.question.history for shot in task.shots):
        task = replace(task, shots=tuple(replace(shot, question=_transcribed(shot.question)) for shot in task.shots))
    return task if chat or not task.question.history else replace(task, question=_transcribed(task.question))


def with_history(prompt: Prompt, task: Task) -> Prompt:
    """A system message opens the prompt. The other turns stand between the shots and the question.

    Calls that have already followed the question stand right after it.
    """
    history, later = task.question.history, task.question.tool_turns
    if not (history or later):
        return prompt
    if isinstance(prompt, str):
        return "\n\n".join([*(turn.text for turn in history if turn.role == "system"), prompt])
    earlier = [turn if isinstance(turn, Message) else Message(turn.role, turn.text) for turn in history]
    system = [earlier.pop(0)] if earlier and earlier[0].role == "system" else []
    asked = len(prompt) - len(task.turns) - 1
    return (*system, *prompt[:asked], *earlier, prompt[asked], *later, *prompt[asked + 1 :])


def _transcribed(question: Question) -> Question:
    lines = [f"{turn.role.title()}: {turn.text}" for turn in question.history if turn.role != "system"]
    return replace(question, text="\n".join([*lines, f"User: {question.text}"])) if lines else question
