"""Finds a checkpoint, says which one it is, and loads its parts."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import transformers

from ultracat import UserError
from ultracat_builtin.backends.hf.backend import HuggingFace

_MODEL_FILES = (".safetensors", ".bin", ".json", ".jinja", ".model", ".txt", ".py", ".tiktoken")
_WINDOW_KEYS = ("max_position_embeddings", "n_positions", "max_seq_len", "seq_length", "n_ctx")


class Checkpoint:
    def __init__(self, options: HuggingFace) -> None:
        self._options = options
        self._source = str(Path(options.name).expanduser())
        self._revision = options.revision
        self.device = _device(options.device)
        folder = Path(self._source)
        if folder.is_dir():
            weights = _digest(folder)
        elif options.name.startswith((".", "/", "~")) or folder.exists() or len(folder.parts) > 2:
            raise UserError(f"there is no model folder {options.name}")
        else:
            # A file from the hub lies in a folder named for its commit. Every later load is pinned to it.
            config = self._load(transformers.utils.cached_file, filename="config.json")
            weights = self._revision = Path(config).parent.name
        trust = {"trust_remote_code": options.trust_remote_code}
        self.config = self._load(transformers.AutoConfig.from_pretrained, **trust)
        if self.config.is_encoder_decoder:
            raise UserError(f"{options.name} is an encoder-decoder model; the hf back end runs causal ones")
        self.tokenizer = self._load(transformers.AutoTokenizer.from_pretrained, **trust)
        if len(self.tokenizer) < 16:
            raise UserError(f"{options.name} has no tokenizer files")
        own = "float32" if self.device.type == "cpu" else str(self.config.dtype or "float32")
        self.dtype: torch.dtype = getattr(torch, options.dtype or own.removeprefix("torch."))
        self.identity = f"{weights} {self.dtype}"
        text_config = self.config.get_text_config()
        limits = [
            options.max_length,
            next(filter(None, (getattr(text_config, k, 0) for k in _WINDOW_KEYS)), 0),
        ]
        self.window: int | None = min(filter(None, limits), default=None)

    def load_model(self) -> Any:
        transformers.utils.logging.disable_progress_bar()
        model, report = self._load(
            transformers.AutoModelForCausalLM.from_pretrained,
            dtype=self.dtype,
            trust_remote_code=self._options.trust_remote_code,
            output_loading_info=True,
        )
        if report["missing_keys"]:
            # transformers would fill them with random numbers, and the score would mean nothing.
            missing = ", ".join(sorted(report["missing_keys"])[:3])
            raise UserError(f"{self._options.name} lacks weights that a language model needs: {missing}")
        return model.to(self.device).eval().requires_grad_(False)

    def _load(self, load: Callable[..., Any], **arguments: Any) -> Any:
        try:
            return load(self._source, revision=self._revision, **arguments)
        except Exception as error:
            cause = " ".join(str(error).split())[:400]
            raise UserError(f"cannot load the model '{self._options.name}': {cause}") from error


def _device(name: str | None) -> torch.device:
    try:
        device = torch.device(name or ("cuda" if torch.cuda.is_available() else "cpu"))
        torch.empty(0, device=device)
    except (RuntimeError, AssertionError) as error:
        raise UserError(f"cannot use the device '{name}': {str(error).splitlines()[0]}") from None
    return device


def _digest(folder: Path) -> str:
    """Of the content, since a checkpoint overwritten in place can keep its name, size and date."""
    digest = hashlib.sha256()
    for path in sorted(folder.iterdir()):
        if path.suffix in _MODEL_FILES and path.is_file() and not path.name.startswith(("optimizer", "train")):
            with path.open("rb") as file:
                digest.update(path.name.encode() + hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:40]
