"""Changes a model for a while. Whoever lent it gets it back as it was."""

import contextlib
from collections.abc import Iterator
from typing import Any

import transformers


@contextlib.contextmanager
def replaced(owner: Any, name: str, value: Any) -> Iterator[None]:
    """Set an attribute. One that came from the class is taken from there again afterwards."""
    had_own, own = name in vars(owner), vars(owner).get(name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        if had_own:
            setattr(owner, name, own)
        else:
            delattr(owner, name)


@contextlib.contextmanager
def attention_set(model: Any, implementation: str) -> Iterator[None]:
    """Set the attention of every part of a model. Each part gets its own back, as a vision tower's may differ."""
    configs = [part.config for part in model.modules() if isinstance(part, transformers.PreTrainedModel)]
    for config in configs:
        configs.extend(filter(None, (getattr(config, name, None) for name in config.sub_configs)))
    before = [config._attn_implementation for config in configs]
    try:
        model.set_attn_implementation(implementation)
        yield
    finally:
        for config, own in zip(configs, before, strict=True):
            config._attn_implementation_internal = own
