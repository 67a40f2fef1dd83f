"""The software behind a run, as its folder records it."""

import contextlib
import platform
from collections.abc import Sequence
from importlib import metadata
from typing import Any

from ultracat.engine.config import RunConfig
from ultracat.engine.sitting import Sitting
from ultracat.registry import installed
from ultracat.version import __version__


def versions_of(config: RunConfig, sittings: Sequence[Sitting], packages: Sequence[str]) -> dict[str, Any]:
    return {
        "ultracat": __version__,
        "python": platform.python_version(),
        **{package: _version(package) for package in ("numpy", "jinja2", *packages)},
        "plugins": installed().versions,
    }


def _version(package: str) -> str | None:
    # Some builds of a package are installed under another name.
    with contextlib.suppress(metadata.PackageNotFoundError):
        return metadata.version(package)
    return None
