"""Reads the number that a reply gives as its answer."""

import re
from decimal import Decimal

from ultracat import Postprocessor, Question
from ultracat_builtin.postprocessors.markup import boxes, plain

_THOUSANDS = re.compile(r"(?<=\d)(?:\{,\}|\\,|\\ )(?=\d{3}(?!\d))")
_FRACTION = re.compile(r"\s?\\[dt]?frac\s*\{(-?\d{1,30})\}\s*\{(\d{1,30})\}")
_NUMBER = re.compile(
    r"""(?:(?<![\w)\]}%-])(?P<sign>-)[$€£¥]?)?   # a hyphen after a word or a number is no sign
        (?<![\d^])(?<![A-Za-z])(?<!\^\{)
        (?:(?:(?P<whole>\d{1,30})[ ])?(?P<top>\d{1,30})/(?P<bottom>\d{1,30})(?![\d.,]?\d)
          |(?P<digits>(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?|(?<![\w.])\.\d+))""",
    re.VERBOSE | re.ASCII,
)
_MARKER = re.compile(
    r"""^[ ]*\#{4}(?=[ ]*-?\$?-?[\d.,]+[ %]*$)|(?<=\S)[ ]\#{4}|^[ ]*\#{4}(?=[ ]*-?\$?[\d,]+(?:\.\d+)?[ ]?[a-z ]*\.?$)
      |\banswer\b["']?[ ]*(?:(?:is|would[ ]be|will[ ]be)\b:?|[:=]|$)|^A:|答案?[ ]*(?:是|为|:)""",
    re.IGNORECASE | re.MULTILINE | re.VERBOSE,
)
_SENTENCE = re.compile(r"\s*(.{0,400}?)(?:\n|[.!?]\s|。|\Z)")
_ASIDE = re.compile(r"\([^()]*\)")
# What may stand between "the answer is" and a bare number.
_LEAD = re.compile(r"(?:\W|about|approximately|around|exactly|roughly|therefore|thus|just|only|USD)*+", re.IGNORECASE)
_SPACED_THOUSANDS = re.compile(r"\W*+\d{1,3}(?: \d{3})+(?:\.\d+)?\W*+")


class Number(Postprocessor):
    """The number marked as the answer, or else the last one, in a plain form: $1,200.50 is 1200.5."""

    def extract(self, text: str, question: Question, cut_off: bool) -> str | None:
        text = _FRACTION.sub(r" \1/\2", _THOUSANDS.sub(",", plain(text)))
        marked = [*boxes(text)]
        for marker in _MARKER.finditer(text):
            sentence = _SENTENCE.match(text, marker.end())
            # A number that the token limit may have cut in two is no answer.
            if sentence and not (cut_off and sentence.end(1) == len(text) and "=" in sentence[1]):
                marked.append((marker.start(), sentence[1]))
        for _, statement in sorted(marked, reverse=True):
            if (number := _stated(statement)) is not None:
                return number
        # The last number of a reply that was cut off is a step on the way.
        return None if cut_off else _last(text)


def _stated(statement: str) -> str | None:
    """A bare number comes first; a worked sum or a whole sentence ends with its result."""
    if _SPACED_THOUSANDS.fullmatch(statement):
        statement = statement.replace(" ", "")
    statement = _without_asides(statement)
    statement = re.split(r"\b(?:because|since|as|which|after|not)\b", statement, maxsplit=1)[0]
    _, equals, result = statement.rpartition("=")
    first = _NUMBER.search(result)
    if first and (equals or _LEAD.fullmatch(result, 0, first.start())):
        return _canonical(first)
    return _last(statement)


def _last(text: str) -> str | None:
    for line in reversed(text.splitlines()):
        if numbers := list(_NUMBER.finditer(_without_asides(line))):
            return _canonical(numbers[-1])
    return None


def _without_asides(text: str) -> str:
    rest = _ASIDE.sub(" ", text)
    return rest if _NUMBER.search(rest) and not re.search(r"=[^\d]*$", rest) else text


def _canonical(number: re.Match[str]) -> str | None:
    if number["digits"]:
        text = f"{Decimal(number['digits'].replace(',', '')):f}"
    elif int(number["bottom"]):
        text = f"{int(number['whole'] or 0) + Decimal(number['top']) / int(number['bottom']):f}"
    else:
        return None
    text = text.rstrip("0").removesuffix(".") if "." in text else text
    return f"-{text}" if number["sign"] and text != "0" else text
