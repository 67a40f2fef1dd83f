"""Postprocessors for a model's habits, whatever the task."""

import re

from ultracat import Postprocessor, Question, UnfinishedError

_TAGS = "think|thinking|thought|reasoning|scratchpad|seed:think"
_OPENS = re.compile(rf"<(?:{_TAGS})>|\[THINK\]|<\|begin_of_thought\|>|<\|channel\|>analysis", re.IGNORECASE)
_CLOSES = re.compile(rf"</(?:{_TAGS})>|\[/THINK\]|<\|end_of_thought\|>|<\|channel\|>final<\|message\|>", re.IGNORECASE)
_HEADER = re.compile(
    r"\s*(?:<\|im_start\|>assistant|<\|start_header_id\|>assistant<\|end_header_id\|>"
    r"|<start_of_turn>model|<\|assistant\|>|assistant:|assistant\n)",
    re.IGNORECASE,
)
_END_OF_TURN = re.compile(
    r"<\|(?:im_end|im_start|eot_id|eom_id|end|endoftext|end_of_text|return|user|start_header_id)\|>"
    r"|<end_of_turn>|<｜end▁of▁sentence｜>|</s>\s*\Z"
)


class Reasoning(Postprocessor):
    """Keeps what follows the reasoning. A block that never closes is a truncated reply."""

    def extract(self, text: str, question: Question, cut_off: bool) -> str | None:
        # A chat template may open the block itself, so a close needs no opening.
        answer = _CLOSES.split(text)[-1]
        if _OPENS.search(answer):
            raise UnfinishedError
        return answer


class ChatWrapper(Postprocessor):
    """Removes a leaked assistant header, and everything from an end-of-turn mark on."""

    def extract(self, text: str, question: Question, cut_off: bool) -> str | None:
        header = _HEADER.match(text)
        return _END_OF_TURN.split(text[header.end() if header else 0 :], maxsplit=1)[0]
