from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from pydantic import Field

from ultracat import Loader, read_questions, read_table


class Table(Loader):
    """A local file: JSON Lines, JSON, CSV, TSV, Parquet or xlsx."""

    path: str = Field(description="From the benchmark file's folder. It may hold {split} and {subject}.")
    columns: dict[str, Any] | None = Field(
        None, description="By role, the columns of a file of questions. Its rows then come under the roles' names."
    )
    reading: str | None = Field(
        None, description="With `columns`, what a key is: letter, text, from0, from1, list, point or comma."
    )
    excused: list[str] = Field(
        default_factory=list, description="With `columns`, ids of faulty rows that come with `usable` false."
    )

    def rows(self, split: str, subject: str | None, folder: Path) -> Iterable[Mapping[str, Any]]:
        path = folder / self.path.replace("{split}", split).replace("{subject}", subject or "")
        if self.columns:
            return read_questions(path, self.columns, self.reading, self.excused)
        return (row for _, row in read_table(path))
