"""Datasets from the Hugging Face hub, or from a copy of it under ULTRACAT_DATA."""

import hashlib
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import Field, HttpUrl

from ultracat import Loader, Options, UserError, cache_folder, read_jsonl, read_lines, write_atomically

_MAX_DOWNLOAD_BYTES = 2**24


class Text(Options):
    """A text that the benchmark's authors publish outside the dataset."""

    url: HttpUrl
    pattern: str = Field("(?s)(.*)", description="Its first group is the text within the download.")
    sha256: str = Field(min_length=16, description="The text's digest, or the start of it.")


class Hub(Loader):
    """A dataset on the Hugging Face hub, or under ULTRACAT_DATA."""

    path: str = Field(description="The hub id.")
    config: str | None = Field(None, description="The configuration. Each subject is its own.")
    revision: str | None = Field(None, description="A branch, tag or commit of the dataset.")
    texts: dict[str, Text] = Field(default_factory=dict, description="Texts beside the rows, by file name.")

    def rows(self, split: str, subject: str | None, folder: Path) -> Iterable[Mapping[str, Any]]:
        config = subject or self.config
        if local := self._local(config or "default", f"{split}.jsonl.gz"):
            return read_jsonl(local)
        import datasets

        try:
            loaded = datasets.load_dataset(self.path, config, split=split, revision=self.revision)
        except Exception as error:
            raise UserError(
                f"cannot load {self.path} from the hub: {str(error).strip().splitlines()[0]}\n"
                "Without the hub, set ULTRACAT_DATA to a folder that holds "
                f"{self.path}/{config or 'default'}/{split}.jsonl.gz"
            ) from error
        for column, feature in loaded.features.items():
            if (undecoded := _undecoded(feature)) != feature:
                loaded = loaded.cast_column(column, undecoded)
        rows: Iterable[Mapping[str, Any]] = loaded
        return rows

    def text(self, name: str) -> str:
        return self._fetched(name, self.texts[name], self._local(name))

    def _fetched(self, name: str, source: Text, local: Path | None = None) -> str:
        path = local or cache_folder() / "texts" / source.sha256
        if path.exists():
            return self._checked("".join(read_lines(path)).removesuffix("\n"), name, source, path)
        text = self._checked(_download(source), name, source, source.url)
        write_atomically(path, f"{text}\n".encode())
        return text

    def _checked(self, text: str, name: str, source: Text, origin: object) -> str:
        if not hashlib.sha256(text.encode()).hexdigest().startswith(source.sha256):
            raise UserError(f"{origin} is not the {name} that {self.path} needs")
        return text

    def _local(self, *parts: str) -> Path | None:
        root = os.environ.get("ULTRACAT_DATA")
        if not root:
            return None
        path = Path(root, self.path, *parts).expanduser()
        if not path.is_file():
            raise UserError(f"ULTRACAT_DATA is set, but there is no file {path}")
        return path


def _undecoded(feature: Any) -> Any:
    """Decoding an image would take most of the time, and would open any path or address that a row names."""
    import datasets

    if isinstance(feature, datasets.Image):
        return datasets.Image(decode=False)
    if isinstance(feature, dict):
        return {name: _undecoded(inner) for name, inner in feature.items()}
    return replace(feature, feature=_undecoded(feature.feature)) if hasattr(feature, "feature") else feature


def _download(source: Text) -> str:
    import urllib.request

    try:
        with urllib.request.urlopen(str(source.url), timeout=60) as reply:
            content = reply.read(_MAX_DOWNLOAD_BYTES).decode(errors="replace")
    except OSError as error:
        raise UserError(f"cannot download {source.url}: {error}") from None
    found = re.search(source.pattern, content)
    return found[1] if found else ""
