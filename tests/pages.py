"""The code blocks of the README and the docs."""

import re
from pathlib import Path
from typing import NamedTuple

from markdown_it import MarkdownIt

from support import ROOT

PAGES = [ROOT / "README.md", ROOT / "plugins/example/README.md", *sorted(ROOT.glob("docs/**/*.md"))]


class Block(NamedTuple):
    # Empty for an indented block.
    language: str
    text: str
    # The file that it is: a path alone in the paragraph above, or at the start of an opening comment.
    path: Path | None


def blocks_of(page):
    tokens = MarkdownIt().parse(page.read_text())
    for at, token in enumerate(tokens):
        if token.type in ("fence", "code_block"):
            named = re.fullmatch(r"`(\S+\.\w+)`", tokens[at - 2].content) or re.match(r"# (\S+\.yaml)", token.content)
            yield Block(token.info, token.content, named and Path(named[1]))
