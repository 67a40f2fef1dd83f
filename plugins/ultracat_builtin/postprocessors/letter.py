"""Reads which option a reply chose."""

import functools
import re
from typing import NamedTuple

from ultracat import LETTERS, Postprocessor, Question
from ultracat_builtin.postprocessors.languages import with_latin_letters
from ultracat_builtin.postprocessors.markup import boxes, breaks_off_in_a_box, plain, without_denials

# This many options are assumed where they are unknown, as when outputs are scored against their own targets.
DEFAULT_OPTIONS = 10
MARKER = (
    # The lookahead lists how the phrases start, which lets a search skip most places quickly.
    r"(?=[AaCcRrBbFfMmIiWw答正故应所因本我不符说错选])(?:"
    r"(?i:\b(?:answer|(?:correct|right|best|final|my) (?:option|choice|one))\b[\"']?"
    r"(?: (?:to|for) [^.:\n]{1,60}?)?\s*+"
    r"(?:(?:is|would be|should be|must be|will be|seems to be)\b\s*+:?|[:=-]|(?<=\n))"
    r"|\b(?:I|I'd|I'll|we)(?: would| will)? (?:choose|pick|select|go with)\b)"
    r"|答(?<![^\s。]答):|答案\s*+(?:应该?|就)?(?:是|为|选|】)?\s*+:?|正确的?(?:选项|一项)?(?:是|为):?|(?<!不)(?:故|应|所以|因此|本题|我)选择?:?"
    r"|不是[A-Z],? ?而是|(?:符合题意|说法错误|不正确|错误)的(?:选项|一项)?是:?(?=\s*+[A-Z][\s.。]*+\Z)|\A选)"
)
FILLER = (
    r"(?i:(?:therefore|thus|clearly|obviously|probably|likely|most|definitely|actually|then|it|is|it's|the"
    r"|option|choice|letter|i think|i believe|correct|answer)\b[\s,:]*+|选项)"
)
_DENIAL = r"[)\]]?\s+(?:is\s+)?(?:wrong|incorrect|false|not\b|fails|isn't|cannot|tempting|(?:seems|looks) tempting)"
_SUPPOSED = re.compile(r"(?i)\b(?:if|had|otherwise)\b[^.\n]*\bwould be\b[^.\n]*\Z")
_SEVERAL = re.compile(r"\(?[A-Z]\)?(?:(?:, ?| or | and )\(?[A-Z]\)?)++")
_LIKE_A_LETTER = re.compile(r"[A-Z][.,]? \w")


class _Patterns(NamedTuple):
    marked: re.Pattern[str]
    praised: re.Pattern[str]
    bare: re.Pattern[str]
    leading: re.Pattern[str]
    listed: re.Pattern[str]
    mention: re.Pattern[str]
    hedge: re.Pattern[str]


@functools.cache
def _patterns(options: int) -> _Patterns:
    letters = f"[A-{LETTERS[options - 1]}]"
    # "A" and "I" before an ordinary word are words themselves.
    word = r"(?![AI] (?!(?:is|because|since|as|and|or|seems|would be)\b)[a-z\d])(?!I')"
    letter = rf"(?<![A-Za-z\d]){word}({letters})(?![A-Za-z\d]|[-.][A-Za-z]\.|-[a-z])"
    small = rf"(?<![A-Za-z])({letters.lower()})(?=[)\]]|\.?\s*+\Z|\.?\n)"
    return _Patterns(
        marked=re.compile(rf"(?:{MARKER})\s*+{FILLER}{{0,6}}[\s(\[\"'-]*+(?:{letter}|{small})"),
        praised=re.compile(
            rf"{letter}[)\]]?(?: is (?:the )?(?:correct|right|best|answer|most \w+ (?:answer|option|choice))\b"
            r"|\s*(?:选?项)?是?正确)"
        ),
        bare=re.compile(
            rf"(?i)[\s(\[]*+(?:(?:therefore|thus|hence|so),? +)?(?:option |choice |ending )?\(?({letters})[)\].:。\s]*+"
        ),
        leading=re.compile(rf"\s*+(?:Option )?\(?({letters})(?:[).:,、](?![A-Za-z]\.)|\s*?\n| - )(?!{_DENIAL})"),
        listed=re.compile(rf"(?m)^[ \t-]*+\(?({letters})[).:、](?![A-Za-z]\.)"),
        mention=re.compile(
            rf"(?:\(|\b[Oo]ption |\b[Cc]hoice |\b(?:is|it's|be) |(?<!不)(?<!不[能应可该])选项?){letter}(?!{_DENIAL})"
        ),
        hedge=re.compile(rf"[)\]]?[ ]*+(?:,? ?(?:or|and|或|和)|[,/、&])[ ]*+\(?{letter}(?!{_DENIAL}|\)? (?:is|are)\b)"),
    )


class Letter(Postprocessor):
    """The letter of the chosen option. A reply that names several, or none, is unparsed.

    It reads option letters in other scripts too. Cyrillic Ve is B, unless an option is labelled with Be or Ghe.
    """

    def extract(self, text: str, question: Question, cut_off: bool) -> str | None:
        patterns = _patterns(min(len(question.choices) or DEFAULT_OPTIONS, len(LETTERS)))
        text = with_latin_letters(without_denials(plain(text)), question)
        if breaks_off_in_a_box(text):
            return None
        # An option's own text may look like a letter and more, as "C. elegans" does.
        like_a_letter = _LIKE_A_LETTER.match(re.split(MARKER, text)[-1].strip())
        if like_a_letter and (spelt := _by_text(text, question.choices, cut_off)):
            return spelt
        stated = []
        for at, content in boxes(text):
            boxed = _bare(content).strip()
            if _SEVERAL.fullmatch(boxed) and len(set(re.findall("[A-Z]", boxed))) > 1:
                stated.append((True, at, ""))
            elif leading := patterns.leading.match(f"{boxed}\n"):
                stated.append((True, at, leading[1]))
        cleaned = _bare(text, keep_length=True)
        for found in patterns.marked.finditer(cleaned):
            hedged = patterns.hedge.match(cleaned, found.end())
            # A hypothetical ("otherwise the answer would be B") does not override a firm statement.
            firm = not _SUPPOSED.search(cleaned[max(0, found.start() - 200) : found.end()])
            stated.append((firm, found.start(), "" if hedged else (found[1] or found[2]).upper()))
        if stated:
            return max(stated)[2] or None
        return (
            _unmarked(cleaned, patterns, cut_off)
            or _by_text(text, question.choices, cut_off)
            or _named_again(cleaned, patterns, cut_off)
        )

    def key(self, text: str, question: Question) -> str:
        """A key given as an option's text, or as "(b)", becomes its letter."""
        if len(text) == 1 and text in LETTERS:
            return text
        return _by_text(text, question.choices, False) or self.extract(text, question, False) or text


def _bare(text: str, keep_length: bool = False) -> str:
    return re.sub(r"[*$_{}]", " " if keep_length else "", text)


def _unmarked(text: str, patterns: _Patterns, cut_off: bool) -> str | None:
    if alone := patterns.bare.fullmatch(text):
        return alone[1].upper()
    # A reply that goes through the options one by one has not chosen the first.
    several = len(set(patterns.listed.findall(text))) > 1
    leading = patterns.leading.match(text)
    if leading and patterns.hedge.match(text, leading.end(1)):
        return None
    if not cut_off and len(praised := set(patterns.praised.findall(text))) == 1:
        return str(praised.pop())
    if leading and (not several or leading[1] != "A" or patterns.bare.fullmatch(text.strip().partition("\n")[0])):
        return leading[1]
    if cut_off:
        return None
    if last := patterns.bare.fullmatch(text.strip().rpartition("\n")[2]):
        return last[1].upper()
    mentions = list(patterns.mention.finditer(text))
    named = {found[1] for found in mentions} | set(patterns.listed.findall(text))
    if len(named) != 1 or any(patterns.hedge.match(text, found.end()) for found in mentions):
        return None
    return str(named.pop())


def _named_again(text: str, patterns: _Patterns, cut_off: bool) -> str | None:
    """Return the option that the last paragraph consists of, if the reply went through the options before it."""
    before, _, last = text.strip().rpartition("\n\n")
    found = None if cut_off or "\n" in last else patterns.leading.match(last)
    return found[1] if found and found[1] in patterns.listed.findall(before) else None


def _by_text(text: str, choices: tuple[str, ...], cut_off: bool) -> str | None:
    """A reply that is nothing but one option's text chooses that option."""
    if cut_off:
        return None
    answer = _folded(re.split(MARKER, text)[-1])
    matches = [letter for letter, choice in zip(LETTERS, choices, strict=False) if _folded(plain(choice)) == answer]
    return matches[0] if answer and len(matches) == 1 else None


def _folded(text: str) -> str:
    return re.sub(r"^(?:an?|the) ", "", " ".join(text.casefold().split())).rstrip(".。")
