"""Writes the list of items that a run should leave out."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from ultracat.store.sheets import write_csv


def write_exclusions(path: Path, benchmark: str, findings: Iterable[Mapping[str, Any]]) -> int:
    """Leave out the items of all these findings, but the first of duplicates that agree. Returns their number."""
    rows: dict[str, tuple[str, str, str, str]] = {}
    for finding in findings:
        # An id that several items share cannot single one out.
        if finding["kind"] != "repeated_id":
            first_stays = finding["kind"] == "duplicate" and not finding.get("conflict")
            for item in map(str, finding["items"][first_stays:]):
                rows.setdefault(item, (benchmark, item, finding["kind"], finding.get("reason", "")))
    write_csv(Path(path), ("benchmark", "id", "kind", "reason"), rows.values())
    return len(rows)
