"""Builds components from their names and options."""

from pathlib import Path
from typing import Any

from ultracat.components.backend import Backend
from ultracat.components.benchmark import Benchmark, read_benchmark
from ultracat.components.options import Choice, validate
from ultracat.components.template import JinjaTemplate, Template
from ultracat.errors import UserError
from ultracat.registry import KINDS, installed


def build(kind: str, choice: Choice) -> Any:
    component = installed().find(kind, choice.name).load()
    return validate(component, choice.options, f"{KINDS[kind]} '{choice.name}'")


def backend_class(spec: str) -> type[Backend]:
    backend, _, name = spec.partition(":")
    if not name:
        backends = " or ".join(f"{entry.name}:{backend}" for entry in installed().entries("backends"))
        raise UserError(f"the model '{spec}' must read BACKEND:NAME, such as {backends}")
    found: type[Backend] = installed().find("backends", backend).load()
    return found


def build_backend(choice: Choice) -> Backend:
    options = {**choice.options, "name": choice.name.partition(":")[2]}
    return validate(backend_class(choice.name), options, "model")


def build_template(choice: Choice, folder: Path) -> Template:
    if choice.name.endswith((".jinja", ".j2")):
        source = locate(choice.name, folder)
    else:
        source = installed().find("templates", choice.name).load()
    if isinstance(source, Path):
        return JinjaTemplate(path=source, variables=choice.options)
    template: Template = build("templates", choice)
    return template


def locate(name: str, folder: Path) -> Path:
    """A file that a benchmark names: beside the benchmark's own file, or else from here."""
    for path in (folder / name, Path(name)):
        if path.is_file():
            return path
    raise UserError(f"there is no file {name}, here or in {folder}")


def is_yaml(name: str) -> bool:
    return name.lower().endswith((".yaml", ".yml"))


def split_benchmark(spec: str) -> tuple[str, str, str | None]:
    """NAME[:PROTOCOL] or FILE.yaml[:PROTOCOL] as the benchmark's name, its source and the protocol."""
    source, protocol = spec, None
    if ":" in spec and not is_yaml(spec):
        source, _, protocol = spec.rpartition(":")
    return Path(source).stem if is_yaml(source) else source, source, protocol


def find_benchmark(source: str) -> tuple[Benchmark, Path]:
    """The benchmark, and the folder that its relative paths start from."""
    path = Path(source) if is_yaml(source) else Path(installed().find("benchmarks", source).load())
    return read_benchmark(path), path.parent
