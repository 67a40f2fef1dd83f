"""An audit's findings as cards, to confirm or dismiss."""

from pathlib import Path

import orjson
from pydantic import BaseModel, Field

from ultracat.audit.exclusions import write_exclusions
from ultracat.audit.findings import FORMAT
from ultracat.components.options import validate
from ultracat.errors import UserError
from ultracat.review.cards import Card, Option, Part, lettered
from ultracat.review.deck import Deck
from ultracat.store.labels import key_of

MAX_BYTES = 2**29
_MOST_SHOWN = 50
_OPTIONS = {Option("confirmed", "y", "Confirm"): 1.0, Option("dismissed", "n", "Dismiss"): 0.0}


class _Finding(BaseModel):
    kind: str
    items: list[str] = Field(min_length=1)
    reason: str = ""
    conflict: bool | None = None


class _Text(BaseModel):
    context: str = ""
    question: str = ""
    choices: list[str] = []
    answers: list[str] = []


class _Audit(BaseModel):
    benchmark: str
    findings: list[_Finding]
    texts: dict[str, _Text]


class Findings(Deck):
    mode = "findings"

    def __init__(self, path: Path) -> None:
        self._audit = audit = _read(path)
        # A decision outlives a new audit of the same items, and not a change to them.
        keys = [
            key_of(audit.benchmark, f"{one.kind}:{','.join(one.items)}", "\n".join(map(self._text, one.items)))
            for one in audit.findings
        ]
        super().__init__(path.name, keys, path.with_name(f"{path.stem}.labels.jsonl"))

    def card(self, at: int) -> Card:
        finding = self._audit.findings[at]
        kind = finding.kind.replace("_", " ").capitalize() + ", with different answers" * bool(finding.conflict)
        parts = [Part("item", f"Item {item}", self._text(item)) for item in finding.items[:_MOST_SHOWN]]
        if rest := finding.items[_MOST_SHOWN:]:
            parts.append(Part("item", f"{len(rest):,} more items", ", ".join(rest)))
        parts.insert(0, Part("remark", kind, finding.reason))
        return Card(self._audit.benchmark, "Is this a real fault?", parts, _OPTIONS)

    def export(self, path: Path) -> int:
        """The exclusion list of all that was not dismissed. Returns its number of items."""
        pairs = zip(self._audit.findings, self.keys, strict=True)
        standing = (finding.model_dump() for finding, key in pairs if self.labels.get(key) != 0)
        return write_exclusions(
            path, self._audit.benchmark, standing, {item: text.question for item, text in self._audit.texts.items()}
        )

    def _text(self, item: str) -> str:
        if (text := self._audit.texts.get(item)) is None:
            return "(The audit does not hold its text.)"
        key = f"Key: {' | '.join(text.answers)}" * bool(text.answers)
        return "\n\n".join(filter(None, (text.context, text.question, lettered(text.choices), key)))


def _read(path: Path) -> _Audit:
    if path.stat().st_size > MAX_BYTES:
        raise UserError(f"{path} is over the limit of {MAX_BYTES // 2**20} MiB")
    try:
        content = orjson.loads(path.read_bytes())
        version = int(content["format"])
        content["findings"]
    except (ValueError, KeyError, TypeError):
        raise UserError(
            f"{path} was not written by `ultracat audit --out`. To test a model on it, name one with --model."
        ) from None
    if version > FORMAT:
        raise UserError(f"{path} has format {version}, which needs a newer UltraCAT")
    return validate(_Audit, content, str(path))
