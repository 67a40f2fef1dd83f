"""The two places that a model's weights come from: its files, or the caller's memory."""

import contextlib
import copy
import hashlib
import warnings
from collections.abc import Iterator
from typing import Any

import torch
import transformers

from ultracat import UserError, missing_extra
from ultracat_builtin.backends.hf.placement import check_held, first_device, spread
from ultracat_builtin.backends.local.checkpoint import Checkpoint, SavedCheckpoint, check_adapter, tokenizer_of
from ultracat_builtin.backends.local.options import LocalOptions
from ultracat_builtin.backends.local.source import ModelSource

_borrowers: dict[int, "InMemoryWeights"] = {}


class SavedWeights:
    """A model that is loaded from a folder or from the hub."""

    def __init__(self, options: LocalOptions, device: str | None) -> None:
        self._wanted_device = device
        self.device = first_device(device)
        self.checkpoint = SavedCheckpoint(options)
        self.dtype = options.dtype or ("float32" if self.device.type == "cpu" else self.checkpoint.own_dtype)

    @contextlib.contextmanager
    def in_use(self) -> Iterator[Any]:
        transformers.utils.logging.disable_progress_bar()
        source, adapter = self.checkpoint.source, self.checkpoint.adapter
        has_vision = type(self.checkpoint.config) in transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING
        auto_class = transformers.AutoModelForImageTextToText if has_vision else transformers.AutoModelForCausalLM
        dtype, trusted = getattr(torch, self.dtype), self.checkpoint.options.trust_remote_code
        over_gpus = spread(self._wanted_device, auto_class, self.checkpoint.config, dtype, trusted)
        model, report = source.load(
            auto_class.from_pretrained,
            **over_gpus,
            dtype=dtype,
            trust_remote_code=trusted,
            output_loading_info=True,
            config=self.checkpoint.config if self.checkpoint.overrides else None,
        )
        if report["missing_keys"]:
            # transformers would fill them with random numbers, and the score would mean nothing.
            missing = ", ".join(sorted(report["missing_keys"])[:3])
            raise UserError(f"{source.name} lacks weights that a language model needs: {missing}")
        check_held(model, source.name)
        model = _adapted(model, adapter) if adapter else model
        yield (model if over_gpus else model.to(self.device)).eval()


class InMemoryWeights:
    """A model that the caller goes on using, perhaps for training. It is given back as it was."""

    def __init__(self, options: LocalOptions, model: Any, tokenizer: Any) -> None:
        for settings in getattr(model, "peft_config", {}).values():
            check_adapter(vars(settings), options.name)
        self._model = model = model.get_base_model() if hasattr(model, "get_base_model") else model
        if not model.can_generate():
            raise UserError(f"a {type(model).__name__} is no language model. Load it with AutoModelForCausalLM.")
        check_held(model, options.name)
        self.device = model.device
        self.dtype = str(model.dtype).removeprefix("torch.")
        if options.dtype not in (None, self.dtype) or options.adapter or options.revision or options.rope_parameters:
            raise UserError("a model in memory runs as it is, and takes no dtype, adapter, revision or rope_parameters")
        processor = options.tokenizer or model.name_or_path
        if hasattr(tokenizer, "image_processor"):
            processor, tokenizer = tokenizer, copy.deepcopy(tokenizer.tokenizer)
            tokenizer.chat_template = processor.chat_template or tokenizer.chat_template
        elif tokenizer is None:
            if not (name := options.tokenizer or model.name_or_path):
                raise UserError("this model was not loaded from anywhere, so give its tokenizer: tokenizer=...")
            tokenizer = tokenizer_of(ModelSource(name), options)
        # Hooks and patches can change its replies without showing in the weights, so it gets no identity.
        self.checkpoint = Checkpoint(options, model.config, tokenizer, model.generation_config, None, processor)

    @contextlib.contextmanager
    def in_use(self) -> Iterator[Any]:
        # Each back end changes the model while it works, and on a thread of its own.
        if _borrowers.setdefault(id(self._model), self) is not self:
            raise UserError("this model in memory is already in use, by another run or in another role. Give a copy.")
        training = {module: module.training for module in self._model.modules()}
        try:
            yield self._model.eval()
        finally:
            del _borrowers[id(self._model)]
            for module, was in training.items():
                module.training = was

    def digest(self) -> str:
        """Hash the weights, so that a run is not resumed after the model has been trained further."""
        tokenizer = self.checkpoint.tokenizer
        adapters = [
            (module.active_adapters, module.disable_adapters)
            for module in self._model.modules()
            if hasattr(module, "base_layer")
        ]
        digest = hashlib.sha256(repr([adapters, len(tokenizer), tokenizer.chat_template]).encode())
        for tensor in self._model.state_dict().values():
            digest.update(tensor.cpu().contiguous().reshape(-1).view(torch.uint8).numpy())
        return digest.hexdigest()[:40]


def _adapted(model: Any, adapter: ModelSource) -> Any:
    try:
        from peft import PeftModel
    except ModuleNotFoundError as error:
        raise missing_extra("a LoRA adapter", error, "hf") from None
    with warnings.catch_warnings():
        # PEFT would only warn of missing weights, and go on without them.
        warnings.filterwarnings("error", ".*missing adapter keys")
        wrapped = adapter.load(
            lambda path, **given: PeftModel.from_pretrained(model, path, torch_device="cpu", **given)
        )
    # In half precision, merging would round small updates away.
    return wrapped.merge_and_unload() if model.dtype == torch.float32 else wrapped.get_base_model()
