"""Finds and identifies a checkpoint, and reads everything in it except the weights. It touches no GPU."""

from collections.abc import Mapping
from typing import Any

import transformers

from ultracat import UserError, stable_hash
from ultracat_builtin.backends.local.options import LocalOptions, Rope
from ultracat_builtin.backends.local.source import ModelSource
from ultracat_builtin.backends.local.vision import Vision, has_vision, processors_template

_WINDOW_KEYS = ("max_position_embeddings", "n_positions", "max_seq_len", "seq_length", "n_ctx")
_PROCESSOR_FILES = ("preprocessor_config.json", "processor_config.json")


class Checkpoint:
    """What an engine must know of a model, wherever its weights are."""

    def __init__(
        self, options: LocalOptions, config: Any, tokenizer: Any, generation: Any, weights: str | None, processor: Any
    ) -> None:
        """`weights` identifies the weights, or is None. `processor` is a vision model's processor, or its source."""
        if config.is_encoder_decoder:
            raise UserError(f"{options.name} is an encoder-decoder model; this back end runs causal ones")
        self.options = options
        self.config = config
        self.tokenizer = tokenizer
        self.weights = weights
        self.vision = Vision(tokenizer, processor, options.trust_remote_code) if has_vision(config) else None
        text_config = config.get_text_config()
        self.own_dtype = str(config.dtype or text_config.dtype or "float32").removeprefix("torch.")
        self.vocabulary: int = getattr(text_config, "vocab_size", None) or len(tokenizer)
        windows = (getattr(text_config, key, None) or 0 for key in _WINDOW_KEYS)
        self.own_window: int | None = next((window for window in windows if window > 0), None)
        self.window = min(filter(None, (options.max_length, self.own_window)), default=None)
        listed = generation.eos_token_id
        self.end_tokens = {tokenizer.eos_token_id, *(listed if isinstance(listed, list) else [listed])} - {None}


class SavedCheckpoint(Checkpoint):
    """A checkpoint in files. `source` holds the base model, and `adapter` any LoRA adapter on top of it."""

    def __init__(self, options: LocalOptions) -> None:
        self.named = ModelSource(options.name, options.revision)
        self.source, self.adapter = _base_and_adapter(self.named, options.adapter)
        # Training may have changed the chat template, so an adapter's own tokenizer comes first.
        own = self.adapter if self.adapter and self.adapter.file("tokenizer_config.json") else self.source
        self.tokenizer_source = ModelSource(options.tokenizer) if options.tokenizer else own
        config = self.source.load(transformers.AutoConfig.from_pretrained, trust_remote_code=options.trust_remote_code)
        self.overrides = _change_rope(config, options.rope_parameters) if options.rope_parameters else {}
        if self.source.file("generation_config.json"):
            generation = self.source.load(transformers.GenerationConfig.from_pretrained)
        else:
            generation = transformers.GenerationConfig.from_model_config(config)
        weights = "+".join(
            dict.fromkeys(one.identity for one in (self.source, self.adapter, self.tokenizer_source) if one)
        )
        if self.overrides:
            weights += f"+{stable_hash(repr(options.rope_parameters)):x}"
        processor = (
            self.tokenizer_source
            if has_vision(config) and any(map(self.tokenizer_source.file, _PROCESSOR_FILES))
            else self.source
        )
        super().__init__(options, config, tokenizer_of(self.tokenizer_source, options), generation, weights, processor)


def _change_rope(config: Any, rope: Rope) -> dict[str, Any]:
    """Changes the configuration and its context length, and returns the changes as they would be in config.json."""
    text_config = config.get_text_config()
    own = getattr(text_config, "rope_parameters", None) or {}
    if "rope_theta" not in own:
        raise UserError("model.rope_parameters needs a model whose layers all share one RoPE, and this one's do not")
    if rope.rope_type and own["rope_type"] not in ("default", rope.rope_type):
        raise UserError(f"model.rope_parameters: this model is scaled already, by {own['rope_type']}")
    parameters, length = own | rope.model_dump(exclude_none=True), text_config.max_position_embeddings
    if rope.factor:
        length = round(rope.factor * parameters.get("original_max_position_embeddings", length))
        _check_growth(text_config.max_position_embeddings, length, own.get("factor"), rope.factor)
        if rope.rope_type == "yarn":
            parameters.setdefault("original_max_position_embeddings", text_config.max_position_embeddings)
    changes = {"rope_parameters": parameters, "max_position_embeddings": length}
    text_config.update(changes)
    return changes if text_config is config else {"text_config": changes}


def _check_growth(own_length: int, length: int, own_factor: float | None, factor: float) -> None:
    if own_factor and (length <= own_length or factor < own_factor):
        raise UserError(
            f"model.rope_parameters: the factor {factor:g} would replace this model's own factor of {own_factor:g}, "
            f"and not extend its context of {own_length:,} tokens. Give a larger factor, or leave the option out."
        )
    # An unscaled model may declare the length that it reaches only with scaling, so an equal one is allowed.
    if length < own_length:
        raise UserError(f"model.rope_parameters would shorten the context from {own_length:,} to {length:,} tokens")


def tokenizer_of(source: ModelSource, options: LocalOptions) -> Any:
    advice = "Name a tokenizer with --set model.tokenizer=NAME"
    try:
        tokenizer = source.load(transformers.AutoTokenizer.from_pretrained, trust_remote_code=options.trust_remote_code)
    except UserError as error:
        raise UserError(f"{error}\n{advice}") from None
    if len(tokenizer) < 16:
        raise UserError(f"{source.name} has no tokenizer files. {advice}")
    tokenizer.chat_template = tokenizer.chat_template or processors_template(source)
    return tokenizer


def check_adapter(settings: Mapping[str, Any], name: str) -> None:
    """Accept only plain LoRA. Other adapters need the hooks of PEFT's wrapper, and would silently do nothing here."""
    if settings.get("peft_type") != "LORA" or settings.get("alora_invocation_tokens"):
        raise UserError(f"{name} is not a plain LoRA adapter. Merge it into its model first.")


def _base_and_adapter(named: ModelSource, adapter_name: str | None) -> tuple[ModelSource, ModelSource | None]:
    adapter = ModelSource(adapter_name) if adapter_name else named
    if (settings := adapter.adapter_settings()) is None:
        if adapter_name:
            raise UserError(f"{adapter_name} is no adapter: it has no adapter_config.json")
        return named, None
    check_adapter(settings, adapter.name)
    base = named
    if not adapter_name:
        advice = f"Name the model, and give --set model.adapter={named.name}"
        if any(named.file(name) for name in ("model.safetensors", "model.safetensors.index.json")):
            raise UserError(f"{named.name} holds both a model and an adapter, which may be merged already. Part them.")
        if not (name := settings.get("base_model_name_or_path")):
            raise UserError(f"the adapter {named.name} does not name its model. {advice}")
        try:
            base = ModelSource(name, settings.get("revision"))
        except UserError as error:
            raise UserError(f"the model of the adapter {named.name}: {error}\n{advice}") from None
    if base.adapter_settings() is not None:
        raise UserError(f"{base.name} is an adapter itself. Merge it into its model first.")
    return base, adapter
