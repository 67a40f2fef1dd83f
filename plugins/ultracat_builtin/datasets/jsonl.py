from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from pydantic import Field

from ultracat import Loader, read_jsonl


class JsonLines(Loader):
    """A local JSON Lines file, plain or gzipped."""

    path: str = Field(description="From the benchmark file's folder. It may hold {split} and {subject}.")

    def rows(self, split: str, subject: str | None, folder: Path) -> Iterable[Mapping[str, Any]]:
        return read_jsonl(folder / self.path.replace("{split}", split).replace("{subject}", subject or ""))
