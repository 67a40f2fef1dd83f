"""Reads the final answer of a mathematical solution."""

import re
from typing import NamedTuple

from ultracat import Postprocessor, Question
from ultracat_builtin.metrics.mathematics import equivalent, is_rounding
from ultracat_builtin.postprocessors.languages import with_english_cues
from ultracat_builtin.postprocessors.markup import TAGGED
from ultracat_builtin.words import ascii_digits

# An answer with no box stands at the end of a reply. Reading only that bounds the time taken.
_TAIL = 4000
_BOX = re.compile(r"\\(?:boxed|fbox|framebox)(?![a-zA-Z])\s*+")
_BRACE = re.compile(r"\\.|[{}]", re.DOTALL)
_UNBRACED = re.compile(r"-?\d++(?:\.\d++)?|[a-zA-Z](?![a-zA-Z])|\\(?:pi|infty)\b")
_ASKS_FOR_A_LIST = re.compile(r"separated\s+by\s+(?:a\s+)?comma", re.IGNORECASE)
_BETWEEN_BOXES = re.compile(r"(?:[\s,$=，、或和]|\\[()\[\], ]|\\q?quad|\\text|[{}]|and|or|[a-z](?:_\d)?\s*+=)*+")
_CONJUNCTION = re.compile(r"(?<!\\),|[，、或和]|and|or")
_NAMED = re.compile(r"(?<![a-zA-Z\\])([a-z])(?:_\d)?\s*+=[\s$\\(]*+\Z")
_MARKER = re.compile(
    r"""<answer>|\banswers?\b[*"']*+[ ]*+(?:(?:is|are)\b[*]*+:?|[:=]|$)"""
    r"|答案[ ]*+[是为:：]+|#{4}(?=[ ]*+[-$\d.,/]++$)",
    re.IGNORECASE | re.MULTILINE,
)
_MATHS = r"\$\$[^$]{1,1000}+\$\$|(?<!\\)\$(?:\\.|[^$\\\n]){1,1000}+\$|\\\(.{1,1000}?\\\)|\\\[.{1,1000}?\\\]"
_SPAN = re.compile(_MATHS, re.DOTALL)
_SENTENCE = re.compile(
    rf"(?:{_MATHS}|(?!(?<![ap]\.m)\.(?:\s|\Z)|。|</answer>|,?\s(?:which|because|since|as|where|when|so)\b)[^\n])*+",
    re.DOTALL,
)
_PROSE = re.compile(r"(?<![\\a-zA-Z])[a-zA-Z]{2,}+\s+(?:is|are|be|equals|get|gives|has|have)\b|[是为]")
_HEDGE = re.compile(r"\A(?:[\s:,]|(?:approximately|about|exactly|therefore|thus|equal to)\b)++", re.IGNORECASE)
_LAST_NUMBER = re.compile(r"(?:\s|[是为])(-?\$?\d[\d,./]*+)%?(?:\s[a-z]++){0,2}[\s.。]*+\Z")
_DELIMITER = re.compile(r"(\\\\|\\\$)|\$|\\[()\[\]]")
_SIZING = re.compile(r"(\\\\)|\\(?:left|right)(?![a-zA-Z])\.?|\\displaystyle\b")
_WRAPPED_NUMBER = re.compile(r"\\(?:text|textbf|mathbf|mathrm)\s*+\{\s*+(-?[\d.]++)\s*+\}")


class Boxed(Postprocessor):
    """The last \\boxed{...}, or else the answer that the reply states, in LaTeX without its styling.

    Boxes joined by commas, "and" or "or" are one answer. If the last box never closes, there is no answer.
    """

    def extract(self, text: str, question: Question, cut_off: bool) -> str | None:
        text = TAGGED.sub(_as_box, ascii_digits(text))
        boxes, unclosed = _boxes(text)
        # The boxes before an interrupted one are drafts.
        if unclosed and (boxes or cut_off):
            return None
        if boxes:
            return _final_answer(boxes, text, question)
        found = _stated(with_english_cues(text[-_TAIL:]), cut_off) or (None if cut_off else _closing(text[-_TAIL:]))
        return _canonical(found or "") or None

    def key(self, text: str, question: Question) -> str:
        boxes, _ = _boxes(text)
        return _final_answer(boxes, text, question) if boxes else _canonical(text) or text


class _Box(NamedTuple):
    start: int
    end: int
    content: str


def _boxes(text: str) -> tuple[list[_Box], bool]:
    """The outermost boxes that hold something, and whether the last box of all is left open."""
    commands = list(_BOX.finditer(text))
    if not commands:
        return [], False
    closes, opened = {}, []
    for brace in _BRACE.finditer(text, commands[0].end()):
        if brace[0] == "{":
            opened.append(brace.start())
        elif brace[0] == "}" and opened:
            closes[opened.pop()] = brace.end()
    boxes, end, unclosed = [], 0, False
    for command in commands:
        if command.start() < end:
            continue
        if command.end() in closes:
            end = closes[command.end()]
            content = text[command.end() + 1 : end - 1]
        elif bare := _UNBRACED.match(text, command.end()):
            end, content = bare.end(), bare[0]
        else:
            # Prose may name the command without opening a box.
            unclosed = unclosed or text[command.end() : command.end() + 1] in ("{", "")
            continue
        unclosed = False
        if content := _canonical(_unboxed(content)):
            boxes.append(_Box(command.start(), end, content))
    return boxes, unclosed


def _unboxed(content: str) -> str:
    if not _BOX.search(content):
        return content
    content = _BOX.sub("", content).strip()
    depth = min(len(content) - len(content.lstrip("{")), len(content) - len(content.rstrip("}")))
    inner = content[depth : len(content) - depth]
    return content if "}" in inner.partition("{")[0] else inner


def _final_answer(boxes: list[_Box], text: str, question: Question) -> str:
    """Return the last box's content, joined with the boxes that are listed before it.

    Listed values are one answer, so that offering several cannot pass for any one of them.
    """
    wants_list = len(boxes) > 1 and _ASKS_FOR_A_LIST.search(question.text)
    first = len(boxes) - 1
    while first and _BETWEEN_BOXES.fullmatch(text, boxes[first - 1].end, boxes[first].start):
        if not (wants_list or _are_listed(boxes[first - 1], boxes[first], text)):
            break
        first -= 1
    contents = list(dict.fromkeys(box.content for box in boxes[first:]))
    # One value may be given in a few forms.
    if len(contents) <= 3 and all(_agree(content, contents[-1]) for content in contents):
        return boxes[-1].content
    return ", ".join(contents)


def _agree(one: str, other: str) -> bool:
    return equivalent(one, other) or is_rounding(one, other) or is_rounding(other, one)


def _are_listed(one: _Box, other: _Box, text: str) -> bool:
    """Whether a comma or a conjunction joins two boxes. Values of different variables are not a list."""
    between = text[one.end : other.start]
    name = _NAMED.search(between)
    earlier = _NAMED.search(text[max(0, one.start - 20) : one.start])
    if name and not (earlier and earlier[1] == name[1]):
        return False
    return _CONJUNCTION.search(between) is not None


def _as_box(tagged: re.Match[str]) -> str:
    """Tags around a bare answer are a box. Prose between them is read as any other prose is."""
    content = tagged[1].strip()
    return tagged[0] if "\n" in content or _PROSE.search(content) else f"\\boxed{{{content}}}"


def _stated(text: str, cut_off: bool) -> str | None:
    for marker in reversed(list(_MARKER.finditer(text))[-20:]):
        rest = text[marker.end() :].lstrip(" \t\r\n*:")
        sentence = _SENTENCE.match(rest)
        # What the token limit interrupted may be half an answer.
        if not sentence or (cut_off and sentence.end() == len(rest)):
            continue
        statement = _HEDGE.sub("", sentence[0]).strip(" *`")
        if _PROSE.search(statement) and not re.match(r"(?i)(?:yes|no|true|false)\b|\([a-z]\)", statement):
            statement = _result(statement)
        # "The answer is correct" only comments on an earlier statement.
        if statement and not re.match(r"(?i)(?:indeed|correct|right|consistent|reasonable|valid)\b", statement):
            return statement
    return None


def _closing(text: str) -> str:
    """A reply that is nothing but an answer, or else the result that its last sentence ends with."""
    text = text.strip().strip("*`")
    if "\n" not in text and len(text) <= 300 and not _PROSE.search(text):
        return text
    return _result(text)


def _result(text: str) -> str:
    spans = list(_SPAN.finditer(text))
    if spans and re.fullmatch(r"(?:\s[a-z]++){0,2}[\s.。*]*+", text[spans[-1].end() :]):
        return spans[-1][0]
    number = _LAST_NUMBER.search(text[-200:].replace("**", ""))
    return number[1] if number else ""


def _canonical(text: str) -> str:
    """Normalise the LaTeX enough for equal samples to vote together, but keep it readable."""
    if not (text.isascii() and text.isdecimal()):
        text = _SIZING.sub(r"\1", _DELIMITER.sub(r"\1", text))
        text = re.sub(r"\\[dtc]frac(?![a-zA-Z])", r"\\frac", text)
        text = re.sub(r"\\frac\s*+(\d)\s*+(\d)", r"\\frac{\1}{\2}", text)
        text = re.sub(r"\\sqrt\s*+(\d)(?![\d.])", r"\\sqrt{\1}", text)
        text = " ".join(_WRAPPED_NUMBER.sub(r"\1", text).split())
        text = text if text.endswith(("..", "\\,")) else text.rstrip(".,。 ")
    # AIME writes 73 as 073.
    if text.isascii() and text.isdecimal():
        return text.lstrip("0") or "0"
    return text
