"""Counts sentences and words by rule, close to how NLTK's trained tokenisers do for IFEval's authors."""

import re

# A stop before space, or before a closing or opening mark. The word before it is looked up afterwards.
_STOP = re.compile(r"""[.?!](?=[)";}\]*:@'({\[“”‘’«»]|\s++\S)""")
_WORD_BEFORE = re.compile(r"""[^\s"`()\[\]{}*:;@]*+\Z""")
_CLOSERS = re.compile(r"""\s*+["')\]}”’»]*+""")
# The trained model takes "e.g.", "i.e." and "etc." for ends of sentences.
_ABBREVIATION = re.compile(
    r"mrs?|ms|dr|prof|st|jr|sr|gen|col|lt|sen|rep|inc|corp|co|ltd|vs|ave|ft|jan|feb|aug|sept?|oct|nov|dec"
    r"|u\.s\.a|ph\.d|(?!e\.g|i\.e|p\.s)[a-z]\.[a-z]"
)
# After an abbreviation or an ellipsis, only these show that a sentence has begun.
_STARTER = re.compile(r"(?:The|It|He|They|This|These|There|But|In|If|So|Yet|However|When|While|Some|Many|Most|I)\b")
_BREAK = re.compile(r"""[\s;@#$%&?!*()\[\]{}<>"`“”‘’«»‒-―]|[:,](?!\d)|\.{2,}|--""")
_CLITIC = re.compile(r"(?i)(?<=[^'])(?:n't|'(?:s|m|d|ll|re|ve))(?=[.']*+\Z)|(?<=\Acan)not\b")


def sentences(text: str) -> int:
    count, start = 0, 0
    for stop in _STOP.finditer(text):
        if stop[0] != "." or _ends_a_sentence(text, stop.start()):
            closers = _CLOSERS.match(text, stop.end())
            count, start = count + 1, closers.end() if closers else stop.end()
    return count + bool(text[start:].strip())


def _ends_a_sentence(text: str, at: int) -> bool:
    before = _WORD_BEFORE.search(text, max(0, at - 20), at)
    word = before[0].lower() if before else ""
    following = text[at + 1 : at + 40].lstrip()
    if word.endswith(".") or _ABBREVIATION.fullmatch(word.rpartition("-")[2]):
        return bool(_STARTER.match(following))
    continues = following[:1].islower() or following[:1] in ";:,.!?"
    if len(word) == 1 and word.isalpha():
        # An initial stands before a name. An outline's letter opens its line.
        opens_line = not text[max(0, at - 20) : at - 1].rpartition("\n")[2].strip()
        is_initial = text[at - 1].isupper() and following[:1].isupper() and not opens_line
        return not continues and (not is_initial or bool(_STARTER.match(following)))
    return not (continues and re.fullmatch(r"-?[.,]?\d[\d,.-]*", word))


def words(text: str) -> int:
    return len(re.findall(r"\w+", text))


def capital_words(text: str) -> int:
    """A hyphenated word is one, and a contraction such as DON'T is two."""
    count = 0
    for word in _BREAK.split(text):
        clitic = _CLITIC.search(word) if len(word) < 100 else None
        parts = (word[: clitic.start()], clitic[0]) if clitic else (word,)
        count += sum(part.isupper() for part in parts)
    return count
