"""The metrics of a file of questions, where each key is compared in the way that suits it."""

import contextlib
import datetime
import json
import re
from dataclasses import replace
from decimal import Decimal

import numpy as np
from pydantic import Field

from ultracat import LETTERS, Answer, Item, Metric, Question
from ultracat_builtin.metrics.sentences import has_doubt, stated_answers, takes_back
from ultracat_builtin.postprocessors.letter import Letter
from ultracat_builtin.postprocessors.markup import boxes
from ultracat_builtin.postprocessors.number import Number
from ultracat_builtin.postprocessors.statement import AnswerIs
from ultracat_builtin.postprocessors.text import Phrase

_LINE, _LETTER, _NUMBER, _PHRASE = AnswerIs(otherwise="first_line"), Letter(), Number(), Phrase()
_TRUTH = {"true": True, "yes": True, "是": True, "false": False, "no": False, "否": False}
_VERDICT = re.compile(r"\b(yes|no|true|false)[*_\"]*+(?:\Z|[.,;:!]| [-–—(]|—| because\b)")
_FIGURE = re.compile(r"-?[$€£]?(?:[1-9]\d{0,2}(?:,\d{3})++|[1-9]\d{0,99}+|0)(?:\.\d{1,99}+)?(?:[eE][-+]?\d\d?)?%?")
_ASKS_FOR_NUMBER = re.compile(r"(?i)\b(?:how (?:many|much|long|old|far)|(?:what|which) year|when)\b")
_LATEX = re.compile(r"\\(?:[dt]?frac|sqrt|pi|infty)(?![a-z])|\A\$[^$]++\$\Z")
_FRACTION = re.compile(r"-?\d{1,9}/\d{1,9}")
_UNIT_GAP = re.compile(r"(?<=\d) (?=[A-Za-zµ°])")
_OPTION_LABEL = re.compile(r"(?<![^\s,;:?？])\(?([A-Za-z])(?:[.:](?=\s)|[)、．])")
_DATE_FILLER = re.compile(
    r"(?<=\d)(?:st|nd|rd|th|[ t]00:00:00)\b|\b(?:the|of|on|(?:mon|tues|wednes|thurs|fri|satur|sun)day)\b"
)
_DATE_OR_TIME = re.compile(r"\d\d?/\d\d?/\d{2,4}|\d\d?:\d\d(?::\d\d)?")
_DATE_FORMATS = ("%Y %m %d", "%d %B %Y", "%d %b %Y", "%B %d %Y", "%b %d %Y", "%Y %B %d", "%Y %b %d")
_ASSERTION = re.compile(r"(not-)?(equals|i?contains(?:-any|-all)?|starts-with|regex|is-json)(?::(.*))?", re.DOTALL)


class SameNumber(Metric):
    """1 if the number equals a key, apart from the error in a float. It follows the `number` postprocessor."""

    def score(self, answer: Answer, item: Item) -> float:
        text, keys = answer.text or "", item.target.answers
        if text == keys[0] or not _FIGURE.fullmatch(text) or not all(map(_FIGURE.fullmatch, keys)):
            return float(text in keys)
        return float(_same_number(text, keys, answer.reply or text))


class StatesKey(Metric):
    """1 if the reply gives a key, alone or in a plain sentence. Truth values, dates and options may be reworded.

    For the key 50%, "0.5" and "50 percent" are right. For true, "Yes, it is." is right and "Yes and no" is wrong.
    For 2024-03-05, "5 March 2024" is right, but "03/05/2024" only if a workbook shows it so. For Paris, "Not Paris"
    and "Paris, Texas" are wrong. It reads English sentences, and only the simplest Chinese ones.
    """

    phrases: bool = Field(False, description="Ignore punctuation and a leading article, as `phrase` does.")
    numbers: bool = Field(False, description="Where the key is a number, find the reply's as `number` does.")
    as_typed: list[str] = Field(default_factory=list, description="Ids of items whose keys are no numbers, as 1.10.")
    strict: bool = Field(False, description="Accept the key only as it is typed, in any letter case.")

    def score(self, answer: Answer, item: Item) -> float:
        question, keys = item.question, item.target.answers
        reply = answer.reply or answer.text or ""
        line = (_LINE.extract(reply, question, False) or "")[:1000]
        whole = _PHRASE.key(reply[:20_000], question) if self.phrases else reply
        if whole.casefold() in map(str.casefold, keys):
            return 1.0
        if takes_back(reply, line):
            line = ""
        elif any(_gives_key(answer, line, key, question) for key in keys):
            return 1.0
        if self.strict:
            return 0.0
        said = [line, *stated_answers(line, question.text)]
        if (chosen := self._chooses_key(reply, said, item)) is not None:
            return float(chosen)
        if question.id not in self.as_typed and all(map(_FIGURE.fullmatch, keys)):
            said = [re.sub(r" ?(?:%|per ?cent)\Z", "%", one) for one in said]
            numbers = [one for one in said if _FIGURE.fullmatch(one) or _FRACTION.fullmatch(one)]
            # Among text keys, a number may be part of a name, as in "Apollo 8", unless the question asks for one.
            if (self.numbers or _ASKS_FOR_NUMBER.search(question.text)) and not has_doubt(line, question.text):
                numbers = [reply]
            found = filter(None, (_NUMBER.extract(one, question, False) for one in numbers))
            plain_keys = tuple(_NUMBER.key(key, question) for key in keys)
            return float(any(_FIGURE.fullmatch(one) and _same_number(one, plain_keys, reply) for one in found))
        if any(map(_LATEX.search, keys)):
            # This module is slow to import, and few files need it.
            from ultracat_builtin.metrics.mathematics import equivalent

            formula = boxes(reply)[-1][1] if boxes(reply) else line
            return float(any(equivalent(formula, key) for key in keys))
        if (truth := _verdict(line)) is not None and any(_TRUTH.get(key.casefold()) is truth for key in keys):
            return 1.0
        return float(any(self._same(one, key, question) for one in said for key in keys))

    def _same(self, text: str, key: str, question: Question) -> bool:
        typed, text = text, re.sub(r"\A([*_`]{1,2})(.+)\1\Z", r"\2", text)
        if key.casefold() in (typed.casefold(), text.casefold()) or _UNIT_GAP.sub("", text) == _UNIT_GAP.sub("", key):
            return True
        if _TRUTH.get(text.casefold(), text) is _TRUTH.get(key.casefold()):
            return True
        if re.search(r"\d{4}", key) and (day := _date(key)) and day == _date(text):
            return True
        if _DATE_OR_TIME.fullmatch(key) and _DATE_OR_TIME.fullmatch(text):
            return _unpadded(text) == _unpadded(key)
        is_phrase = self.phrases or key.replace(" ", "").isalpha()
        return is_phrase and _PHRASE.key(text, question) == _PHRASE.key(key, question)

    def _chooses_key(self, reply: str, said: list[str], item: Item) -> bool | None:
        """Grades a question that lists its own options. It returns None unless the key is one of them."""
        question, keys = item.question, item.target.answers
        options = _inline_options(question.text)

        def named(texts: list[str] | tuple[str, ...], *forms: str) -> set[str]:
            spellings = [(letter, form.format(letter, text)) for letter, text in options.items() for form in forms]
            return {letter for letter, form in spellings if any(self._same(one, form, question) for one in texts)}

        labelled = ("{0}. {1}", "{0}) {1}", "({0}) {1}", "{0} {1}")
        if not (right := named(keys, "{0}", "({0})", "{0})", "{0}.") or named(keys, "{1}", *labelled)):
            return None
        letter = _LETTER.extract(reply, replace(question, choices=tuple(options.values())), False)
        # A letter beside the text of another option chooses neither.
        spelt = named([*said, said[0].partition(" ")[2]] if letter else said, "{1}", *labelled)
        chosen = spelt | {letter} if letter else spelt
        return bool(chosen) and chosen <= right


class Assertions(StatesKey):
    """1 if the reply passes every key, each written as promptfoo's assertions are: `icontains:bonjour`."""

    def score(self, answer: Answer, item: Item) -> float:
        return float(all(self._passes(answer, key, item) for key in item.target.answers))

    def _passes(self, answer: Answer, key: str, item: Item) -> bool:
        if not (found := _ASSERTION.fullmatch(key)):
            return bool(super().score(answer, replace(item, target=replace(item.target, answers=(key,)))))
        return _holds(found[2], (found[3] or "").strip(), answer.text or "") != bool(found[1])


def _holds(kind: str, value: str, text: str) -> bool:
    if kind == "is-json":
        with contextlib.suppress(ValueError, RecursionError):
            json.loads(text)
            return True
        return False
    if kind == "regex":
        return re.search(value, text) is not None
    if kind in ("equals", "starts-with"):
        return text == value if kind == "equals" else text.startswith(value)
    if kind.startswith("i"):
        value, text = value.lower(), text.lower()
    found = [part.strip() in text for part in (value.split(",") if "-" in kind else [value]) if part.strip()]
    return any(found) if kind.endswith("-any") else all(found)


def _gives_key(answer: Answer, line: str, key: str, question: Question) -> bool:
    if (answer.text or "").casefold() == key.casefold():
        return True
    # The marks of a key such as __init__ are read as emphasis, so the reply itself must hold them.
    return key in (answer.reply or "") and _LINE.extract(key, question, False) == line


def _same_number(text: str, keys: tuple[str, ...], reply: str) -> bool:
    """A workbook's cell gives two keys: what it shows, and then its value."""
    given, values = Decimal(text), [Decimal(key) for key in keys]
    shown, stored = values[0], values[-1]
    is_percentage = len(values) == 2 and abs(shown - 100 * stored) <= _half_step(shown) < abs(shown - stored)
    if is_percentage and re.search(rf"(?<![\d.]){re.escape(text)}\.?0*+ ?(?:\\?%|percent)", reply):
        # A cell that shows 50% holds 0.5, which is not 0.5%.
        values = [shown, 100 * stored]
    elif is_percentage:
        values.append(100 * stored)
    for value in values:
        is_float = len(value.normalize().as_tuple().digits) >= 14 and value != value.to_integral_value()
        if given == value or (is_float and abs(given - value) <= abs(value) / 10**14):
            return True
        if is_float and abs(value) < 1e38 and Decimal(str(np.float32(value))) == given:
            # Parquet's 32-bit 0.1 is read as 0.10000000149011612.
            return float(np.float32(value)) == float(value)
        # Between the 3.33 that a cell shows and its value lie 3.333 and 3.3333.
        if abs(given - value) <= _half_step(given) < _half_step(shown) and 0 < abs(shown - value) <= _half_step(shown):
            return True
    return False


def _half_step(number: Decimal) -> Decimal:
    """Returns how far a value can lie from the number and still round to it."""
    return Decimal(5).scaleb(int(number.as_tuple().exponent) - 1)


def _verdict(line: str) -> bool | None:
    """Reads the yes or no that opens a line, unless the line goes on to hedge or to give the other."""
    line = line.lower().lstrip('*_"')
    verdicts = {_TRUTH[word] for word in _VERDICT.findall(line)}
    hedges = re.search(r"\b(?:maybe|perhaps|depends|unsure|not sure|or not?|and no|wait)\b|\?", line)
    return verdicts.pop() if _VERDICT.match(line) and len(verdicts) == 1 and not hedges else None


def _inline_options(text: str) -> dict[str, str]:
    """Returns the options of a question such as "Which? A. Quito B. Lima", by their letters."""
    labels: list[re.Match[str]] = []
    for found in _OPTION_LABEL.finditer(text):
        if found[1] in "Aa":
            labels = [found]
        elif labels and ord(found[1]) == ord(labels[-1][1]) + 1:
            labels.append(found)
    ends = [*(label.start() for label in labels[1:]), len(text)]
    texts = [text[label.end() : end].strip().partition("\n")[0] for label, end in zip(labels, ends, strict=False)]
    options = [re.sub(r",? or\Z", "", one).rstrip(",;.?") for one in texts]
    return dict(zip(LETTERS, options, strict=False)) if len(options) > 1 and all(options) else {}


def _unpadded(text: str) -> str:
    """Drops the leading zeros of a date or a time, and seconds that are zero."""
    return re.sub(r"\b0(?=\d)", "", re.sub(r"(?<=:\d\d):00\Z", "", text))


def _date(text: str) -> str | None:
    """Returns a date in ISO's form, or None if it is no date or if its day and month could be swapped."""
    words = re.findall(r"[a-z]+|\d+", _DATE_FILLER.sub("", text.lower()))
    plain = " ".join("sep" if word == "sept" else word for word in words)
    dates = set()
    for form in (*_DATE_FORMATS, "%d %m %Y", *([] if "." in text else ["%m %d %Y"])) if len(words) == 3 else ():
        with contextlib.suppress(ValueError):
            dates.add(datetime.datetime.strptime(plain, form).date().isoformat())
    return dates.pop() if len(dates) == 1 else None
