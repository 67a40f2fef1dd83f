"""The service's settings."""

import ipaddress
import os
from collections.abc import Mapping
from typing import Any

from pydantic import Field

from ultracat.components.options import Choice, Names, Options, validate
from ultracat.engine.config import layered
from ultracat.errors import UserError

KEY_VARIABLE = "ULTRACAT_API_KEY"


class ServeConfig(Options):
    model: Choice = Field(description="BACKEND:NAME, with the back end's options.")
    host: str = Field("127.0.0.1", description=f"The address to listen on. Any but loopback needs {KEY_VARIABLE}.")
    port: int = Field(5002, ge=0, le=65535, description="0 takes a free one.")
    workers: int | None = Field(None, ge=1, le=512, description="Copies of the model. By default as the GPUs allow.")
    gpus: Names | None = Field(None, description="The GPUs to use. By default all visible.")
    gpus_per_worker: int | None = Field(None, ge=1, description="GPUs that share one copy.")
    ray: str | None = Field(None, description="The address of a Ray cluster to hold the copies, or `auto`.")
    max_body_mib: float = Field(32, ge=0.001, description="The largest request body.")
    max_batch: int = Field(4096, ge=1, description="The most prompts or requests in one call.")
    max_queue: int = Field(32_768, ge=1, description="The most requests in progress or waiting.")
    drain_seconds: int = Field(300, ge=1, description="How long SIGTERM waits for requests in progress.")

    @property
    def limits(self) -> dict[str, int]:
        batch = min(self.max_batch, self.max_queue)
        return {"body": int(self.max_body_mib * 2**20), "batch": batch, "queue": self.max_queue}


def configure_service(*layers: Mapping[str, Any]) -> ServeConfig:
    settings = layered({}, layers)
    if not settings.get("model"):
        raise UserError("name a model with --model BACKEND:NAME (see `ultracat list backends`)")
    return validate(ServeConfig, settings, "")


def api_key() -> str:
    return os.environ.get(KEY_VARIABLE, "").strip()


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
