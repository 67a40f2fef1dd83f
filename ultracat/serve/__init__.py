"""The model service: any back end, copied over GPUs or a Ray cluster, behind gunicorn and Flask."""

from collections.abc import Callable

from ultracat.errors import missing_extra
from ultracat.serve.config import ServeConfig


def run_service(config: ServeConfig, on_ready: Callable[[str], None], parent: int | None = None) -> None:
    try:
        from ultracat.serve.master import serve
    except ModuleNotFoundError as error:
        raise missing_extra("the service", error, "serve") from None
    serve(config, on_ready, parent)
