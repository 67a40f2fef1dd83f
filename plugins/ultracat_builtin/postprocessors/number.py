"""Reads the number that a reply gives as its answer."""

import re
import unicodedata
from decimal import Decimal

from ultracat import Postprocessor, Question
from ultracat_builtin.postprocessors.markup import boxes, breaks_off_in_a_box, plain, without_denials

_THOUSANDS = re.compile(r"(?:\{(?<=\d.),\}|\\(?<=\d.)[, ])(?=\d{3}(?!\d))")
# Digits in groups: 12 500, 12'500, 1.234.567, 1.234,50 and 1,25,000. "3 100-dollar bills" has two numbers.
_GROUPED = re.compile(
    r"""[1-9](?<![\w.,/:^].)(?<![Ss]tep\ .)(?<!\d\ .)\d{0,2}
      (?:(?:[ '’]\d{3})++
         (?![\d/%]|-?[a-z]|\ (?:m?[lg]|k[gm]|c?m|gram|dollar|pound|page|piece|meter|foot)
                             \ (?!as\b|is\b|less|plus|thus)[a-z]++(?<=s))
        |(?:\.\d{3}){2,}+(?!\.?\d)|\.\d{3}(?=,\d\d?(?!\d))|(?:,\d\d){1,8},\d{3}(?!,?\d))""",
    re.VERBOSE,
)
_DECIMAL_COMMA = re.compile(r"(?<![\w.,(\[])(\d++)(?:,|\{,\})(\d\d?)(?![\d)\]]|,\s?\d|,? (?:and|or) \d)")
_ORDINAL = re.compile(r"\^(?:\{\{(?:st|nd|rd|th)\}\}|\{ ?(?:st|nd|rd|th)\})")
_LISTED = re.compile(r"-?[\d.]++(?:(?:, | or )-?[\d.]++)++")
_FRACTION = re.compile(r"\s?\\[dt]?frac\s*\{(-?\d{1,30})\}\s*\{(\d{1,30})\}")
_FULL_HOUR = re.compile(r":(?<=\d:)00(?![\d:])")
_POWERS = {"k": 3, "thousand": 3, "million": 6, "billion": 9, "万": 4, "萬": 4, "亿": 8, "億": 8}
_NUMBER = re.compile(
    r"""(?:(?<![\w)\]}%-])(?P<sign>-)[$€£¥]?)?   # a hyphen after a word or a number is no sign
        (?<![\d^])(?<![A-Za-z])(?<!\^\{)
        (?:(?:(?P<whole>\d{1,30})[ ])?(?P<top>\d{1,30})/(?P<bottom>\d{1,30})(?![\d.,]?\d)
          |(?P<digits>(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?|(?<![\w.])\.\d+)
           (?:[eE](?P<exponent>[-+]?\d{1,2})\b)?)
        (?P<scale>k\b|[ ](?:thousand|million|billion)\b|[万萬亿億])?""",
    re.VERBOSE | re.ASCII,
)
_MARKER = re.compile(
    r"""(?=[ \#a答])(?:   # this only lets the search skip most places quickly
       ^[ ]*\#{4}(?![ ]*\d+\.[ ]+\w)(?=[ ]*-?\$?-?[\d.,]+[ a-z%]*\.?$)   # but not a numbered heading
      |(?<=\S)[ ]\#{4}
      |\banswer\b["']?[ ]*(?:is\b:?|[:=]|$|(?P<hypothetical>(?:would|will)[ ]be\b:?))
      |\bactually,?[ ]it(?:'s|[ ]is|[ ]should[ ]be)\b
      |^A:|答案?[ ]*(?:是|为|:))""",
    re.IGNORECASE | re.MULTILINE | re.VERBOSE,
)
_SENTENCE = re.compile(r"\s*(.{0,400}?)(?:\n|[.!?]\s|。|\Z)")
_ASIDE = re.compile(r"\([^()]*\)")
_BOLD = re.compile(r"\*\*([^*]{1,80})\*\*")
# What may stand between "the answer is" and a bare number.
_LEAD = re.compile(r"(?:\W|about|approximately|around|exactly|roughly|therefore|thus|just|only|USD)*+", re.IGNORECASE)
_WORKING = re.compile(r"=\s*+[-$€£¥]*+\d")
_AFTERWORD = re.compile(r"\b(?:check|verif|explanation|reasoning|indeed|note|because)", re.IGNORECASE)
_FIRST_STEP = re.compile(r"\s*?\n\s*+1[.)] +\S")
_DENIED = re.compile(r"(?:\bnot|n't)\s++[-$€£¥]*+\d[\d,.]*+")
_FORMULA = re.compile(r"\\sqrt|\\pi\b|[√π]|\d\s*+\^(?!\{?\\circ)|\d\s*+(?:\\times|\\cdot|[×*+])\s*+\d")
_RAISED = re.compile(r"(?<=\d)[⁻⁺]?[⁰¹²³⁴-⁹]++")
_TIMES = r"(?:[×*·⋅]|\\times|\\cdot)"
_POWER_OF_TEN = re.compile(
    rf"(?:(?<=\d) ?(?:{_TIMES}|[xX]) ?|(?<![\w.,^])(?P<alone>))10 ?\^ ?(?:[{{(] ?(?P<braced>[-+]?\d\d?) ?[}})]"
    r"|(?P<bare>[-+]?\d\d?)(?!\.?\d))"
)
# A number after the first of these, or before the second, is only a part of a formula.
_OPERATOR_BEFORE = re.compile(rf"(?:(?:√|sqrt) ?[{{(]?|\d ?\^ ?[{{(]?|(?:[\dπ]|\\pi) ?(?:{_TIMES}|\+) ?|(?:π|\\pi)/)\Z")
_OPERATOR_AFTER = re.compile(rf" ?(?:{_TIMES} ?)?(?:[√π]|\\?sqrt|\\?pi\b)| ?(?:\^ ?[{{(]?-?|{_TIMES} ?|\+ ?)\d")
# The words before a number tell its role in the sentence. In "$18 from 9 eggs", the 9 is only a circumstance.
_CIRCUMSTANCE = re.compile(r"\b(?:by|from|for|at|in|after|with|per|over|when|if|out of|on) (?:[a-z]++ )?[$€£¥]?$")
_OUTCOME = re.compile(r"\b(?:is|are|be|equals|equal to|gets?|gives(?: us)?|result(?:s|ing) in|total of) [$€£¥]?$")
_EXISTENCE = re.compile(r"\bthere (?:is|are) $")
_SUBJECT = re.compile(r"(?i)(?:^\W*+|\b(?:the|all|these|those|each|every|her|his|their) )$")
_SMALL = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_WORDS = {word: value for value, word in enumerate(f"{_SMALL} seventeen eighteen nineteen".split())}
_WORDS |= {word: 10 * value for value, word in enumerate(_TENS.split(), 2)}


class Number(Postprocessor):
    """The number marked as the answer, or else the last one, in a plain form: $1,200.50 is 1200.5.

    It reads 12 500, 12'500, 1,25,000, 12,5, 1.234,50 and 6.02 x 10^5. It takes 12.500 as a decimal, unless the answer
    is announced in a language that groups with dots. It computes nothing, so 2^10 and "12 or 13" match no number.
    """

    def extract(self, text: str, question: Question, cut_off: bool) -> str | None:
        cleaned = _cleaned(text)
        if breaks_off_in_a_box(cleaned):
            return None
        bold = " ".join(_BOLD.findall(text[-400:]))
        # Firm statements come before "the answer would be", and later ones before earlier.
        statements = [(True, at, _boxed(content), True) for at, content in boxes(cleaned)]
        for marker in _MARKER.finditer(cleaned):
            sentence = _SENTENCE.match(cleaned, marker.end())
            # A sum that the token limit interrupted has no result yet.
            if not sentence or (cut_off and sentence.end(1) == len(cleaned) and "=" in sentence[1]):
                continue
            if not _only_opens_the_working(cleaned, sentence):
                statements.append((not marker["hypothetical"], marker.start(), sentence[1], False))
        for _, _, statement, is_boxed in sorted(statements, reverse=True):
            if is_boxed and _FORMULA.search(statement.rpartition("=")[2]):
                return statement
            if _hedges(statement, question) or (is_boxed and _lists_several(statement, question)):
                return None
            if (number := _stated(statement, question, bold)) is not None:
                return number
        # The last number of a reply that was cut off is a step on the way.
        if cut_off:
            return None
        if len(cleaned) < 20 and all(word in _WORDS for word in re.findall(r"\w+", cleaned.lower())):
            return _spelt(cleaned)
        return _emphasised(text, question) or _last(_DENIED.sub("", cleaned), question, "")

    def key(self, text: str, question: Question) -> str:
        if text.isascii() and text.isdecimal() and text[0] != "0":
            return text
        numbers = list(_NUMBER.finditer(_cleaned(text.rpartition("####")[2])))
        return (_value(numbers[0], question) if len(numbers) == 1 else None) or text


def _cleaned(text: str) -> str:
    if not text.isascii():
        text = _RAISED.sub(lambda raised: f"^{unicodedata.normalize('NFKC', raised[0])}", text)
    text = _THOUSANDS.sub(",", _ORDINAL.sub("", _FULL_HOUR.sub("", without_denials(plain(text)))))
    text = _GROUPED.sub(lambda grouped: re.sub(r"\D", "", grouped[0]), text)
    if re.search(r",\}?\d\d?(?!\d)", text):
        text = _DECIMAL_COMMA.sub(r"\1.\2", text)
    if "^" in text:
        text = _POWER_OF_TEN.sub(_as_exponent, text)
    text = text.replace("\nor ", " or ")
    return _FRACTION.sub(r" \1/\2", text) if "frac" in text else text


def _as_exponent(power: re.Match[str]) -> str:
    mantissa = "" if power["alone"] is None else "1"
    return f"{mantissa}e{power['braced'] or power['bare']}"


def _lists_several(box: str, question: Question) -> bool:
    return bool(_LISTED.fullmatch(box)) and len({_canonical(found, question) for found in _NUMBER.finditer(box)}) > 1


def _boxed(content: str) -> str:
    return re.sub(r"^\s*-\s+", "-", content)


def _only_opens_the_working(text: str, sentence: re.Match[str]) -> bool:
    """Whether the marker only introduces the working, as "Let's find the answer:" does before further sums."""
    if _FIRST_STEP.match(text, sentence.start()):
        return True
    first = _NUMBER.search(sentence[1])
    if first and "=" not in sentence[1] and _LEAD.fullmatch(sentence[1], 0, first.start()):
        return False
    later = _WORKING.search(text, sentence.end(1), sentence.end(1) + 2000)
    return later is not None and not _AFTERWORD.search(text, sentence.end(1), later.start())


def _hedges(statement: str, question: Question) -> bool:
    """Whether it offers two different numbers, as "18 or 19" does."""
    either = re.search(r"(?<=\d) or (?=[-$€£¥]*\d)", statement)
    if either is None or "=" in statement[either.end() :] or len(list(_NUMBER.finditer(statement))) != 2:
        return False
    return len({_canonical(number, question) for number in _NUMBER.finditer(statement)}) > 1 and "%" not in statement


def _stated(statement: str, question: Question, bold: str) -> str | None:
    """Return the number that a statement opens with, or else the result that its sum or sentence ends with."""
    statement = re.split(r"\b(?:because|since|as|which|not)\b", _without_asides(statement), maxsplit=1)[0]
    _, equals, result = statement.rpartition("=")
    first = _NUMBER.search(result)
    if first and (equals or _LEAD.fullmatch(result, 0, first.start())):
        return _value(first, question)
    return _last(statement, question, bold) or _spelt(statement)


def _spelt(statement: str) -> str | None:
    """A number under a hundred in words, with at most a unit after it."""
    words = re.findall("[a-z]+", statement.lower())
    if words and words[-1] not in (*_WORDS, *_POWERS, "hundred", "half", "third", "quarter", "dozen"):
        words.pop()
    values = [_WORDS.get(word, -1) for word in words]
    compound = len(values) == 2 and values[0] >= 20 and 0 < values[1] < 10
    return str(sum(values)) if compound or (len(values) == 1 and values[0] >= 0) else None


def _emphasised(text: str, question: Question) -> str | None:
    """The one number in bold on the last line, unless that is a step's heading."""
    line = text.rstrip().rpartition("\n")[2][-1000:]
    bold = [found for found in _BOLD.finditer(line) if not found[1].endswith(":") and line[found.end() :][:1] != ":"]
    numbers = [number for found in bold for number in _NUMBER.finditer(_cleaned(found[1]))]
    return _value(numbers[0], question) if len(numbers) == 1 and "=" not in line[bold[-1].end() :] else None


def _last(text: str, question: Question, bold: str) -> str | None:
    for line in reversed(text.splitlines()):
        for sentence in reversed(re.split(r"[.!?;] ", _without_asides(line))):
            if numbers := list(_NUMBER.finditer(sentence)):
                # "10/3 or 3.33" gives one number in two forms.
                if _hedges(sentence, question) and not re.search(r"/\d+ or \d*\.\d", sentence):
                    return None
                result = numbers[-1] if len(numbers) == 1 or "=" in sentence else _result(numbers[-8:], question, bold)
                return _value(result, question)
    return None


def _result(numbers: list[re.Match[str]], question: Question, bold: str) -> re.Match[str]:
    """Choose the result among a sentence's numbers.

    It is the one in bold, or else a closing outcome, or else the last that is not from the question and is not a
    circumstance or the sentence's subject.
    """

    def among(text: str) -> list[re.Match[str]]:
        values = {_canonical(found, question) for found in _NUMBER.finditer(_cleaned(text))}
        return [number for number in numbers if _canonical(number, question) in values]

    if len(marked := among(bold)) == 1:
        return marked[0]

    def follows(pattern: re.Pattern[str], number: re.Match[str]) -> bool:
        return pattern.search(number.string[max(0, number.start() - 40) : number.start()]) is not None

    given = among(question.text)
    # "There are 20 chickens" after the result only repeats the question.
    if follows(_OUTCOME, last := numbers[-1]) and not (last in given and follows(_EXISTENCE, last)):
        return last
    numbers = [number for number in numbers if number not in given] or numbers
    main = [number for number in numbers if not (follows(_CIRCUMSTANCE, number) or follows(_SUBJECT, number))]
    return (main or numbers)[-1]


def _without_asides(text: str) -> str:
    rest = _ASIDE.sub(" ", text)
    return rest if _NUMBER.search(rest) and not re.search(r"=[^\d=]*+$", rest) else text


def _value(number: re.Match[str], question: Question) -> str | None:
    """A part of a formula, such as the 5 of 5√2, is no answer. The text around it is handed on instead."""
    text, start = number.string, number.start()
    if _OPERATOR_BEFORE.search(text, max(0, start - 12), start) or _OPERATOR_AFTER.match(text, number.end()):
        return text[max(0, start - 40) : number.end() + 40].strip(" .")
    return _canonical(number, question)


def _canonical(number: re.Match[str], question: Question) -> str | None:
    if number["digits"]:
        digits = number["digits"].replace(",", "")
    elif int(number["bottom"]):
        digits = f"{int(number['whole'] or 0) + Decimal(number['top']) / int(number['bottom']):f}"
    else:
        return None
    scale = (number["scale"] or "").strip()
    # A question that asks "how many million" wants the number without its unit.
    is_unit = scale and re.search(rf"\b(?:in|many) {scale}|多少{scale}", question.text, re.IGNORECASE)
    power = int(number["exponent"] or 0) + (0 if is_unit else _POWERS.get(scale, 0))
    text = f"{Decimal(f'{digits}e{power}'):f}"
    text = text.rstrip("0").removesuffix(".") if "." in text else text
    return f"-{text}" if number["sign"] and text != "0" else text
