"""Finds a checkpoint, says which one it is, and reads all of it but the weights. It touches no GPU."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import transformers

from ultracat import UserError
from ultracat_builtin.backends.local.backend import LocalModel

_MODEL_FILES = (".safetensors", ".bin", ".json", ".jinja", ".model", ".txt", ".py", ".tiktoken")
_WINDOW_KEYS = ("max_position_embeddings", "n_positions", "max_seq_len", "seq_length", "n_ctx")


class Checkpoint:
    def __init__(self, options: LocalModel) -> None:
        self.options = options
        self.source = str(Path(options.name).expanduser())
        self.revision = options.revision
        folder = Path(self.source)
        if folder.is_dir():
            self.weights = _digest(folder)
        elif options.name.startswith((".", "/", "~")) or folder.exists() or len(folder.parts) > 2:
            raise UserError(f"there is no model folder {options.name}")
        else:
            # A file from the hub lies in a folder named for its commit. Every later load is pinned to it.
            config = self.load(transformers.utils.cached_file, filename="config.json")
            self.weights = self.revision = Path(config).parent.name
        trust = {"trust_remote_code": options.trust_remote_code}
        self.config = self.load(transformers.AutoConfig.from_pretrained, **trust)
        if self.config.is_encoder_decoder:
            raise UserError(f"{options.name} is an encoder-decoder model; this back end runs causal ones")
        self.tokenizer = self.load(transformers.AutoTokenizer.from_pretrained, **trust)
        if len(self.tokenizer) < 16:
            raise UserError(f"{options.name} has no tokenizer files")
        text_config = self.config.get_text_config()
        self.own_dtype = str(self.config.dtype or text_config.dtype or "float32").removeprefix("torch.")
        self.vocabulary: int = getattr(text_config, "vocab_size", None) or len(self.tokenizer)
        self.own_window: int | None = next(filter(None, (getattr(text_config, k, 0) for k in _WINDOW_KEYS)), None)
        self.window = min(filter(None, (options.max_length, self.own_window)), default=None)
        self.end_tokens = self._end_tokens()

    def load(self, load: Callable[..., Any], **arguments: Any) -> Any:
        try:
            return load(self.source, revision=self.revision, **arguments)
        except Exception as error:
            cause = " ".join(str(error).split())[:400]
            raise UserError(f"cannot load the model '{self.options.name}': {cause}") from error

    def _end_tokens(self) -> set[int]:
        try:
            settings = transformers.GenerationConfig.from_pretrained(self.source, revision=self.revision)
        except OSError:
            settings = transformers.GenerationConfig.from_model_config(self.config)
        listed = settings.eos_token_id
        return {self.tokenizer.eos_token_id, *(listed if isinstance(listed, list) else [listed])} - {None}


def _digest(folder: Path) -> str:
    """Of the content, since a checkpoint overwritten in place can keep its name, size and date."""
    digest = hashlib.sha256()
    for path in sorted(folder.iterdir()):
        if path.suffix in _MODEL_FILES and path.is_file() and not path.name.startswith(("optimizer", "train")):
            with path.open("rb") as file:
                digest.update(path.name.encode() + hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:40]
