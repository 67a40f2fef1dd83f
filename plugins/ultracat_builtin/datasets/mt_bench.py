from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from pydantic import Field

from ultracat import read_jsonl
from ultracat_builtin.datasets.files import Files
from ultracat_builtin.datasets.local_copy import local_file


class MtBench(Files):
    """MT-Bench, with a row for each turn of a conversation, and the reference answer where there is one."""

    references: str = Field(description="The URL of the reference answers.")

    def rows(self, split: str, subject: str | None, folder: Path) -> Iterable[Mapping[str, Any]]:
        local = local_file(self.path, "reference_answers_gpt4.jsonl.gz")
        answers = read_jsonl(local) if local else Files(path=self.path, url=self.references).rows(split, None, folder)
        references = {row["question_id"]: row["choices"][0]["turns"] for row in answers}
        for row in super().rows(split, subject, folder):
            for turn in range(len(row["turns"])):
                own = references.get(row["question_id"])
                yield {**row, "turn": turn + 1, "reference": own[turn] if own else ""}
