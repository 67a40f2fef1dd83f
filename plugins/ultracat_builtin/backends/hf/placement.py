"""Chooses the devices that a model is loaded on."""

import copy
from typing import Any

import torch

from ultracat import UserError

# A model stays on one GPU if its weights take at most this share of the free memory. The rest is for the work.
_WEIGHTS_SHARE = 0.8


def first_device(name: str | None) -> torch.device:
    usual = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        device = torch.device(name if name and name != "auto" else usual)
        torch.empty(0, device=device)
    except (RuntimeError, AssertionError) as error:
        raise UserError(f"cannot use the device '{name}': {str(error).splitlines()[0]}") from None
    return device


def spread(name: str | None, auto_class: Any, config: Any, dtype: torch.dtype, trusted: bool) -> dict[str, Any]:
    """Return the arguments that make `from_pretrained` share the layers among all GPUs, or none if one will do."""
    gpus = torch.cuda.device_count()
    if gpus < 2 or name not in (None, "auto"):
        return {}
    if name is None:
        with torch.device("meta"):
            size = (
                auto_class.from_config(copy.deepcopy(config), trust_remote_code=trusted).num_parameters()
                * dtype.itemsize
            )
        if size <= _WEIGHTS_SHARE * torch.cuda.mem_get_info(0)[0]:
            return {}
    return {"device_map": "balanced", "max_memory": {gpu: torch.cuda.mem_get_info(gpu)[0] for gpu in range(gpus)}}


def check_held(model: Any, name: str) -> None:
    """Refuse a model whose weights would be read from the disk or the host at every token."""
    if any(parameter.is_meta for parameter in model.parameters()):
        raise UserError(f"some weights of {name} are offloaded. It needs more GPUs, or a device_map that holds it all.")
