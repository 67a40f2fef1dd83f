"""Postprocessors for a model's habits, whatever the task."""

import re

from ultracat import Postprocessor, Question, UnfinishedError

# A vendor may put its name before the word or a suffix after it, as in <mm:think> and <think:6124c78e>.
_TAG = r"(?i:(?:\w{1,12}[:|])?(?:think|thinking|thought|reasoning|scratchpad)(?:_fast|_faster|:\w{1,16})?)"
# What opens reasoning, and what closes it.
_MARKS = {
    rf"<{_TAG}>": rf"</{_TAG}>",
    r"\[(?i:think)\]": r"\[/(?i:think)\]",
    "◁think▷": "◁/think▷",
    "<ctrl1>": "<ctrl2>",
    r"\[unused16\]": r"\[unused17\]",
    r"<\|channel>": r"<channel\|>",
    r"<\|begin_of_thought\|>": r"<\|end_of_thought\|>",
    r"<\|START_THINKING\|>": r"<\|END_THINKING\|>",
    r"<\|inner_prefix\|>": r"<\|inner_suffix\|>",
    r"<\|content_thinking\|>": r"<\|content_text\|>",
    r"<\|think\|>": r"<\|content\|>",
    r"<\|think:start\|>": r"<\|think:end\|>",
    r"<\|plamo:begin_think:plamo\|>": r"<\|plamo:end_think:plamo\|>",
    r"<\|open\|> ?think ?<\|sep\|>": r"<\|close\|> ?think ?<\|sep\|>",
    r"<\|channel\|> ?(?:analysis|commentary)": r"<\|channel\|> ?final(?: ?<\|constrain\|> ?\w*+)? ?<\|message\|>",
    r"=self<\|message\|>": r"=user<\|message\|>",
}
_OPENS = re.compile("|".join(_MARKS))
_CLOSES = re.compile("|".join([*_MARKS.values(), r"\[BEGIN FINAL RESPONSE\]"]))
# What remains of a close where a server strips special tokens. In the pattern above, these would slow every search.
_BARE_CLOSES = ("assistantfinal", "assistant to=user")
# Without its special tokens, a channel's name runs into its first word. A name in code, such as analysisId, does not.
_NO_CODE = r"(?!\w*+(?: =|\(|\.\w))"
_BARE_OPEN = re.compile(rf"\s*+(?:(?:assistant)?analysis(?!es\b)(?=[A-Za-z\dÀ-ԯ\\$]){_NO_CODE}|to=self)")
_BARE_LABEL = re.compile(rf"thought\n(?=\S)|final(?=[A-Z\d]){_NO_CODE}| ?to=user")
# Other models write these words too, so they mark reasoning only as a pair or in a reply that was cut off.
_SPOKEN_OPEN = re.compile(r"\s*+Here(?:'s| is| are) my (?:thought process|reasoning steps):")
_SPOKEN_CLOSE = re.compile(r"Here(?:'s| is) my response:")
# The space that sets an answer off from a mark. The indentation of its first line is not part of that.
_GAP = re.compile(r"\A(?:<\|message\|>)?(?:\s*\n| (?=\S))?")

_HEADER = re.compile(
    r"\s*+(?:<\|im_start\|>assistant|<\|start_header_id\|>assistant<\|end_header_id\|>|<start_of_turn>model"
    r"|<\|turn>model|<\|assistant\|>|<｜Assistant｜>|assistant:|assistant\n)",
    re.IGNORECASE,
)
_END_OF_TURN = re.compile(
    r"<\|(?:(?:ernie:)?im_end|im_start|eo[tm](?:_id)?|end|endoftext|end_of_text|return|user|start_header_id"
    r"|end_message|end_of_msg|message_sep|assistant_end|content_model_end_sampling|plamo:tag|END_OF_TURN_TOKEN"
    r"|END_RESPONSE|END_TEXT|end_of_solution)\|>|<\|close\|> ?(?:response|message)|<end_of_turn>|<turn\|>"
    r"|<seed:eos>|<｜end▁of▁sentence｜>|\[END FINAL RESPONSE\]|<(?:/s|eos)>\s*+\Z|\[EO[ST]\]\s*+\Z"
)
_START_OF_RESPONSE = re.compile(
    r"\s*+(?:<\|(?:START_RESPONSE|START_TEXT|begin_of_solution)\|>|<\|open\|> ?response ?<\|sep\|>)"
)
_WRAPPERS = {f"<{name}>": f"</{name}>" for name in ("answer", "final_answer", "response", "solution", "output")}
_WRAPPERS |= {opening.upper(): closing.upper() for opening, closing in _WRAPPERS.items()}
_WRAPPERS |= {"<Answer>": "</Answer>", "[ANSWER]": "[/ANSWER]", "<|begin_of_box|>": "<|end_of_box|>"}


class Reasoning(Postprocessor):
    """Keeps what follows the reasoning. A block that never closes is a truncated reply.

    It knows <think> and its variants, [THINK], and the thinking tokens of gpt-oss, Gemma, Command, Kimi and others.
    """

    def extract(self, text: str, question: Question, cut_off: bool) -> str | None:
        for close in _BARE_CLOSES:
            text = text.replace(close, "</think>")
        # A chat template may open the block itself, so a close needs no opening.
        *thoughts, answer = _CLOSES.split(text)
        if not thoughts and _SPOKEN_OPEN.match(text):
            *thoughts, answer = _SPOKEN_CLOSE.split(text, maxsplit=1)
            if cut_off and not thoughts:
                raise UnfinishedError
        if _OPENS.search(answer) or (not thoughts and _BARE_OPEN.match(text)):
            raise UnfinishedError
        # Some formats give the answer first, and the reasons for it afterwards.
        opening = _OPENS.search(text) if thoughts and not answer.strip() else None
        if opening and text[: opening.start()].rstrip().endswith("</answer>"):
            return text[: opening.start()]
        return _GAP.sub("", answer, count=1) if thoughts else _after(_BARE_LABEL, text)


class ChatWrapper(Postprocessor):
    """Removes a leaked assistant header, all from an end-of-turn mark on, and tags around the whole reply."""

    def extract(self, text: str, question: Question, cut_off: bool) -> str | None:
        text = _END_OF_TURN.split(_after(_START_OF_RESPONSE, _after(_HEADER, text)), maxsplit=1)[0]
        if not text.lstrip().startswith(("<", "[")):
            return text
        for opening, closing in _WRAPPERS.items():
            before, opened, rest = text.partition(opening)
            # A stop may have taken the closing tag.
            inner, _, after = rest.partition(closing)
            # Tags around other elements are the reply's own XML.
            is_xml = "answer" not in opening.lower() and re.match(r"\s*+<\w", inner)
            if opened and not (before.strip() or after.strip() or is_xml):
                text = _GAP.sub("", inner, count=1).rstrip()
        return text


def _after(mark: re.Pattern[str], text: str) -> str:
    found = mark.match(text)
    return _GAP.sub("", text[found.end() :], count=1) if found else text
