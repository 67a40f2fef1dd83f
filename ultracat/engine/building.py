"""Builds components from their names and options."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ultracat.components.backend import Backend
from ultracat.components.benchmark import Benchmark, Suite, read_benchmark
from ultracat.components.options import Choice, validate
from ultracat.components.template import JinjaTemplate, Template
from ultracat.engine.own_file import benchmark_of_file
from ultracat.errors import UserError, unknown
from ultracat.registry import KINDS, installed
from ultracat.store.files import read_yaml
from ultracat.store.sheets import is_table


def build(kind: str, choice: Choice) -> Any:
    """What follows a colon in the name, as in evaluate:rouge, is the component's option `name`."""
    name, _, argument = choice.name.partition(":")
    options = {**choice.options, "name": argument} if argument else choice.options
    return validate(installed().find(kind, name).load(), options, f"{KINDS[kind]} '{choice.name}'")


def backend_class(spec: str) -> type[Backend]:
    backend, _, name = spec.partition(":")
    if not name:
        backends = ", ".join(entry.name for entry in installed().entries("backends"))
        raise UserError(f"the model '{spec}' must read BACKEND:NAME, where BACKEND is one of {backends}")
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


def is_file(name: str) -> bool:
    """Whether a benchmark's name is that of a benchmark file or of a file of questions."""
    return is_yaml(name) or is_table(name)


def split_benchmark(spec: str) -> tuple[str, str, str | None]:
    """NAME[:PROTOCOL] or FILE[:PROTOCOL] as the benchmark's name, its source and the protocol."""
    source, protocol = spec, None
    if ":" in spec and not is_file(spec):
        source, _, protocol = spec.rpartition(":")
    name = Path(source[:-3] if source.lower().endswith(".gz") else source).stem
    return name if is_file(source) else source, source, protocol


def find_suite(name: str) -> Suite | None:
    if not any(entry.name == name for entry in installed().entries("suites")):
        return None
    path = Path(installed().find("suites", name).load())
    return validate(Suite, read_yaml(path), str(path))


def find_benchmark(source: str, columns: Mapping[str, Any] | None = None) -> tuple[Benchmark, Path]:
    """The benchmark, and the folder that its relative paths start from. `columns` are for a file of questions."""
    if is_table(source):
        return benchmark_of_file(Path(source), columns or {}), Path(source).parent
    names = {entry.name for kind in ("benchmarks", "suites") for entry in installed().entries(kind)}
    if not is_yaml(source) and source not in names:
        if Path(source).is_file():
            raise UserError(f"{source} must end in .csv, .tsv, .json, .jsonl, .parquet, .xlsx or .yaml")
        raise UserError(unknown("benchmark", source, names))
    for role in columns or ():
        raise UserError(f"{source}: `{role}` names a column of a file of questions, which this benchmark is not")
    path = Path(source) if is_yaml(source) else Path(installed().find("benchmarks", source).load())
    return read_benchmark(path), path.parent
