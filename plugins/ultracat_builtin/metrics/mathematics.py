"""Decides whether two mathematical answers are equivalent.

Answers are parsed and worked out here, never run as code or simplified symbolically. The work has a bound that
depends on the text alone, so no time limit is needed and a busy machine gives the same verdict.
"""

import asyncio
import re
from collections.abc import Sequence
from fractions import Fraction

from ultracat import Answer, Item, Metric
from ultracat_builtin.metrics import math_numbers as numbers
from ultracat_builtin.metrics.math_forms import LOCK, Form, as_set, name_of, read
from ultracat_builtin.metrics.math_formulas import POINTS
from ultracat_builtin.metrics.math_numbers import Number

_RATIONAL = re.compile(
    r"(-?)(?:([0-9]{1,99}(?:\.[0-9]{1,99})?)(?:/([1-9][0-9]{0,99}))?|\\frac\{([0-9]{1,99})\}\{([1-9][0-9]{0,99})\})"
)
_PERCENT = re.compile(r"\\?%|\bpercent\b")


class MathEquivalence(Metric):
    """1 if the answer has the same value as an accepted one, however it is written. A rounded value differs.

    Numbers are compared exactly and formulas at five fixed points, and nothing is executed. Answers over 1,000
    characters or 40,000 bits are compared by spelling. It does not use math-verify, because it gives that library's
    verdicts on 800 Qwen outputs on MATH in less time.
    """

    def score(self, answer: Answer, item: Item) -> float:
        return float(any(equivalent(answer.text or "", key) for key in item.target.answers))

    async def grade(self, answer: Answer, item: Item) -> float:
        verdicts = [_quick_verdict(answer.text or "", key) for key in item.target.answers]
        if True in verdicts or None not in verdicts:
            return float(True in verdicts)
        return await asyncio.to_thread(self.score, answer, item)


def equivalent(answer: str, key: str) -> bool:
    if (verdict := _quick_verdict(answer, key)) is not None:
        return verdict
    with LOCK:
        if _same_texts(answer, key):
            return True
        # An answer to a question that asks for a percentage may leave out the sign.
        one_has_it = bool(_PERCENT.search(answer)) != bool(_PERCENT.search(key))
        return one_has_it and _same_texts(_PERCENT.sub("", answer), _PERCENT.sub("", key))


def is_rounding(decimal: str, exact: str) -> bool:
    """Whether a decimal of two or more places is a formula's value, rounded. A second decimal is a rival answer."""
    found = re.fullmatch(r"-?[0-9]{1,30}\.([0-9]{2,30})", decimal)
    if not found or "." in exact:
        return False
    with LOCK:
        values = read(exact)[0].values
        return len(values) == 1 and bool(abs(values[0] - float(decimal)) <= 0.5 * 10.0 ** -min(len(found[1]), 9))


def _quick_verdict(answer: str, key: str) -> bool | None:
    """Compare identical texts and plain rational numbers without parsing. Return None for any other pair."""
    if answer == key:
        return True
    one, other = _RATIONAL.fullmatch(answer), _RATIONAL.fullmatch(key)
    return _rational(one) == _rational(other) if one and other else None


def _rational(found: re.Match[str]) -> Fraction:
    return Fraction(found[1] + (found[2] or found[4])) / int(found[3] or found[5] or 1)


def _same_texts(answer: str, key: str) -> bool:
    (given, given_unit), (wanted, wanted_unit) = read(answer), read(key)
    if given_unit and wanted_unit and given_unit != wanted_unit:
        return False
    # 100,200 is read as two numbers only if the other side is a list. 1,000 is always one number.
    if wanted.kind in ("list", "set") and given.kind == "formula" and ",0" not in answer:
        given = read(answer, thousands=False)[0]
    elif given.kind in ("list", "set") and wanted.kind == "formula" and ",0" not in key:
        wanted = read(key, thousands=False)[0]
    return _same(given, wanted)


def _same(given: Form, wanted: Form) -> bool:
    if given.kind == wanted.kind == "relation":
        return _same_relation(given, wanted)
    if given.kind == "relation" and set(given.text.split()) == {"="}:
        return _same(given.parts[-1], wanted)
    if name_of(wanted):
        return _same(given, wanted.parts[-1])
    if given.kind != wanted.kind:
        given, wanted = as_set(given), as_set(wanted)
    match given.kind, wanted.kind:
        case "formula", "formula":
            return _same_values(given, wanted) or _same_words(given, wanted)
        case "text" | "formula", "text" | "formula":
            return _same_words(given, wanted)
        case "list", "list" if len({name_of(part) for part in wanted.parts} - {None}) > 1:
            # x = 1, y = 2 has an order unless the answer names them too.
            named = all(map(name_of, given.parts))
            return (_in_any_order if named else _in_order)(given.parts, wanted.parts)
        case ("list" | "set", "list" | "set") | ("union", "union"):
            return _in_any_order(given.parts, wanted.parts)
        case "list", "brackets":
            return wanted.text == "()" and _in_order(given.parts, wanted.parts)
        case ("numeral", "numeral") | ("brackets", "brackets") | ("matrix", "matrix") | ("ratio", "ratio"):
            return given.text == wanted.text and _in_order(given.parts, wanted.parts)
        case "brackets", "matrix":
            return given.text in ("()", "[]") and _in_order(given.parts, _entries(wanted))
        case "matrix", "brackets":
            return wanted.text == "()" and _in_order(_entries(given), wanted.parts)
    plain_given, plain_wanted = _plain(given), _plain(wanted)
    return (plain_given is not given or plain_wanted is not wanted) and _same(plain_given, plain_wanted)


def _plain(form: Form) -> Form:
    """A numeral without its base, a set's only member, or a ratio's quotient."""
    if form.kind in ("numeral", "set") and len(form.parts) == 1:
        return form.parts[0]
    if form.kind == "ratio" and [len(part.values) for part in form.parts] == [1, 1]:
        top, bottom = form.parts
        try:
            return Form("formula", f"{top.text}:{bottom.text}", values=(numbers.divide(*top.values, *bottom.values),))
        except ArithmeticError:
            return form
    return form


def _entries(matrix: Form) -> tuple[Form, ...]:
    """Return the entries of a vector, or the rows of any other matrix."""
    if len(matrix.parts) == 1 or all(len(row.parts) == 1 for row in matrix.parts):
        return tuple(cell for row in matrix.parts for cell in row.parts)
    return matrix.parts


def _in_order(given: Sequence[Form], wanted: Sequence[Form]) -> bool:
    return len(given) == len(wanted) and all(map(_same, given, wanted))


def _in_any_order(given: Sequence[Form], wanted: Sequence[Form]) -> bool:
    if len(given) != len(wanted):
        return False
    left = list(wanted)
    for part in given:
        at = next((at for at, other in enumerate(left) if _same(part, other)), None)
        if at is None:
            return False
        del left[at]
    return True


def _same_words(given: Form, wanted: Form) -> bool:
    """Case counts in a formula such as R - r, but not in a word or an option's letter."""
    one, other = (form.text.replace(" ", "") for form in (given, wanted))
    if one.isalpha() and other.isalpha():
        return one.casefold() == other.casefold()
    return given.text == wanted.text


def _at_each_point(form: Form) -> tuple[Number, ...]:
    return form.values * (POINTS // len(form.values))


def _same_values(given: Form, wanted: Form) -> bool:
    pairs = list(zip(_at_each_point(given), _at_each_point(wanted), strict=True))
    # Outside the domain of both, as with √(x³) and x√x below zero, the branches of a root may differ.
    inside = [pair for pair in pairs if any(map(numbers.is_real, pair))]
    return all(numbers.close(*pair) for pair in (inside if len(inside) > 1 else pairs))


def _same_relation(given: Form, wanted: Form) -> bool:
    if name_of(given) and name_of(given) == name_of(wanted) and _same(given.parts[-1], wanted.parts[-1]):
        return True
    if given.text != wanted.text:
        return False
    if _in_order(given.parts, wanted.parts):
        return True
    if not all(len(form.parts) == 2 and all(part.values for part in form.parts) for form in (given, wanted)):
        return False
    # With everything on one side, one is a constant multiple of the other.
    try:
        factors = list(map(numbers.divide, _difference(given), _difference(wanted)))
    except ArithmeticError:
        return False
    varies = any(len(part.values) > 1 for part in wanted.parts)
    keeps_direction = factors[0].real > 0 if "<" in wanted.text else factors[0] != 0
    return varies and keeps_direction and all(numbers.close(factor, factors[0]) for factor in factors)


def _difference(relation: Form) -> list[Number]:
    left, right = map(_at_each_point, relation.parts)
    return [numbers.add(one, -other) for one, other in zip(left, right, strict=True)]
