"""Postprocessors that cut text."""

import re

from pydantic import Field

from ultracat import Postprocessor, Question


class FirstLine(Postprocessor):
    """The first line that is not blank."""

    def extract(self, text: str, question: Question, cut_off: bool) -> str | None:
        return text.strip().partition("\n")[0]


class Regex(Postprocessor):
    """A regular expression's match, or its first group if it has one."""

    pattern: re.Pattern[str] = Field(description="In Python's syntax.")
    last: bool = Field(False, description="Take the last match, not the first.")
    remove: str = Field("", description="Characters to drop from the match.")

    def extract(self, text: str, question: Question, cut_off: bool) -> str | None:
        matches = list(self.pattern.finditer(text)) if self.last else [self.pattern.search(text)]
        if not matches or matches[-1] is None:
            return None
        found = matches[-1][min(1, self.pattern.groups)] or ""
        return found.translate(dict.fromkeys(map(ord, self.remove)))
