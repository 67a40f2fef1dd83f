"""Writes the generated parts of docs/reference: python scripts/build_reference.py

A part lies between the lines `<!-- generated: WRITER ARGUMENT... -->` and `<!-- end -->`. The writers are in WRITERS.
"""

import ast
import functools
import inspect
import itertools
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import ultracat
from ultracat import testing
from ultracat.registry import installed

ROOT = Path(__file__).parent.parent
PAGES = sorted(ROOT.glob("docs/reference/*.md"))
PART = re.compile(r"(<!-- generated: (.*?) -->\n).*?(<!-- end -->)", re.DOTALL)
# These modules define the types that a plugin meets.
MODULES = ("components/*.py", "data/*.py", "irt/bank.py", "irt/history.py", "errors.py", "hookspecs.py")
# Plugins seldom need these types' many fields, or the manual describes them on another page.
WITHOUT_FIELDS = {"Backend", "Bank", "Environment", "Outcome", "Run", "Sampling"}
# These methods are not abstract, but most subclasses implement them.
ALWAYS_SHOWN = {"Metric.score", "Metric.grade", "Backend.likelihood", "Attempt.outcome"}
# A subclass inherits these helpers, and has no reason to override them.
HELPERS = {"check_sampling", "is_mean_of_samples", "plain", "redact", "redacting_errors", "with_system"}

Function = ast.FunctionDef | ast.AsyncFunctionDef


@functools.cache
def definitions() -> dict[str, ast.stmt]:
    """Returns the classes, functions and type aliases of MODULES by name. The source has the types as written."""
    found: dict[str, ast.stmt] = {}
    for pattern in MODULES:
        for path in sorted((ROOT / "ultracat").glob(pattern)):
            for node in ast.parse(path.read_text(encoding="utf-8")).body:
                if isinstance(node, ast.ClassDef | Function):
                    found[node.name] = node
                elif isinstance(node, ast.Assign):
                    found[ast.unparse(node.targets[0])] = node
    return found


def class_named(name: str) -> ast.ClassDef:
    node = definitions()[name]
    if not isinstance(node, ast.ClassDef):
        raise TypeError(f"{name} is not a class")
    return node


def first_sentence(node: ast.ClassDef | Function) -> str:
    docstring = ast.get_docstring(node)
    if not docstring:
        raise ValueError(f"{node.name} is in the reference, so it needs a docstring")
    return re.split(r"(?<=\.)\s", " ".join(docstring.split()))[0]


def with_own_type(name: str, annotation: ast.expr | None) -> str:
    """Adds the type to a field or parameter only if the type involves one of ours."""
    if annotation is None:
        return name
    written = ast.unparse(annotation).replace("'", "")
    is_ours = any(word in definitions() for word in re.findall(r"\b[A-Z]\w+", written))
    return f"{name}: {written}" if is_ours else name


def method_line(method: Function) -> str:
    parameters = [with_own_type(one.arg, one.annotation) for one in method.args.args if one.arg != "self"]
    signature = f"{method.name}({', '.join(parameters)})"
    if isinstance(method, ast.AsyncFunctionDef):
        signature = f"async {signature}"
    if method.returns and ast.unparse(method.returns) != "None":
        signature += f" -> {ast.unparse(method.returns)}"
    return f"`{signature}`: {first_sentence(method)}"


def fields_of(node: ast.ClassDef, class_level: bool = False) -> dict[str, ast.expr]:
    """Returns the annotations of the public fields, or with `class_level` those of the class variables."""
    fields = {ast.unparse(one.target): one.annotation for one in node.body if isinstance(one, ast.AnnAssign)}
    return {
        name: annotation
        for name, annotation in fields.items()
        if not name.startswith("_") and ast.unparse(annotation).startswith("ClassVar") == class_level
    }


def fields_sentence(node: ast.ClassDef) -> str:
    fields = [f"`{with_own_type(name, annotation)}`" for name, annotation in fields_of(node).items()]
    if not fields or node.name in WITHOUT_FIELDS:
        return ""
    return f" Fields: {', '.join(fields)}."


def interfaces(*names: str) -> Iterator[str]:
    """Writes each class with the methods that a subclass must have, and names what else it may override."""
    for node in map(class_named, names):
        is_protocol = "Protocol" in map(ast.unparse, node.bases)
        required: list[Function] = []
        optional: list[str] = []
        for method in node.body:
            if not isinstance(method, Function) or method.name in HELPERS or method.name.startswith(("_", "ultracat_")):
                continue
            is_abstract = "abstractmethod" in map(ast.unparse, method.decorator_list)
            if is_protocol or is_abstract or f"{node.name}.{method.name}" in ALWAYS_SHOWN:
                required.append(method)
            else:
                optional.append(method.name)
        optional += fields_of(node, class_level=True)
        yield f"- **`{node.name}`**: {first_sentence(node)}{fields_sentence(node)}"
        yield from (f"  - {method_line(method)}" for method in required)
        if optional:
            yield f"  - Optional: {', '.join(f'`{name}`' for name in optional)}."


def types(*names: str) -> Iterator[str]:
    """Writes each class with its fields, and each alias with what it stands for."""
    for name in names:
        node = definitions()[name]
        if isinstance(node, ast.Assign):
            yield f"- **`{name}`**: `{ast.unparse(node.value)}`"
        else:
            node = class_named(name)
            yield f"- **`{name}`**: {first_sentence(node)}{fields_sentence(node)}"


def hooks() -> Iterator[str]:
    """Writes the hooks that watch a run."""
    for name, node in definitions().items():
        if name.startswith("ultracat_") and isinstance(node, Function) and node.args.args[0].arg == "run":
            yield f"- {method_line(node)}"


def kinds() -> Iterator[str]:
    """Names the hooks that register components."""
    registering = [
        f"`{name}`"
        for name, node in definitions().items()
        if name.startswith("ultracat_") and isinstance(node, Function) and node.args.args[0].arg == "register"
    ]
    yield f"The hooks are {', '.join(registering[:-1])} and {registering[-1]}."


def checks() -> Iterator[str]:
    names = [f"`{name}`" for name in testing.__all__ if name.startswith("check_")]
    yield f"The checks are {', '.join(names[:-1])} and {names[-1]}."


def functions(*names: str) -> Iterator[str]:
    """Writes the signatures of public functions, with the class that each returns."""
    yield "```text"
    for name in names:
        function = getattr(ultracat, name)
        signature = inspect.signature(function)
        parameters = [one.replace(annotation=one.empty) for one in signature.parameters.values()]
        line = f"{name}{inspect.Signature(parameters)}"
        if inspect.iscoroutinefunction(function):
            line = f"await {line}"
        if inspect.isfunction(function) and signature.return_annotation is not None:
            returned = inspect.formatannotation(signature.return_annotation).strip("'")
            line += " -> " + re.sub(r"(\w+\.)+", "", returned)
        yield line
    yield "```"


def settings() -> Iterator[str]:
    [run] = [group for group in ultracat.describe("settings") if group["name"] == "run"]
    for option in run["options"]:
        has_default = option["default"] is not None and option["default"] is not False
        default = f" ({str(option['default']).lower()})" if has_default else ""
        yield f"- `{option['name']}`{default}: {option['description']}"


@functools.cache
def shipped(kind: str) -> list[dict[str, Any]]:
    names = [entry.name for entry in installed().entries(kind) if entry.plugin == "ultracat"]
    return [facts for name in names for facts in ultracat.describe(name) if facts["kind"] == kind]


def suites() -> Iterator[str]:
    yield from (f"- **`{suite['name']}`**: {suite['description']}" for suite in shipped("suites"))


def benchmarks() -> Iterator[str]:
    by_category = sorted(shipped("benchmarks"), key=lambda one: one["category"])
    for category, group in itertools.groupby(by_category, lambda one: one["category"]):
        yield from ("", f"### {category.capitalize()}", "")
        for one in group:
            yield f"- **`{one['name']}`**: {one['description']} ({', '.join(f'`{name}`' for name in one['protocols'])})"


def tested_on() -> Iterator[str]:
    groups: dict[str, list[str]] = {}
    for one in shipped("benchmarks"):
        groups.setdefault(one["tested_on"], []).append(one["name"])
    yield from ("| Tested on | Benchmarks |", "|-|-|")
    for level, names in sorted(groups.items(), key=lambda group: -len(group[1])):
        yield f"| {level} | {', '.join(names)} |"


WRITERS: dict[str, Callable[..., Iterator[str]]] = {
    writer.__name__: writer
    for writer in (interfaces, types, hooks, kinds, checks, functions, settings, suites, benchmarks, tested_on)
}


def filled(page: str) -> str:
    """Returns a page's text with each generated part written anew."""

    def fill(part: re.Match[str]) -> str:
        writer, *arguments = part[2].split()
        text = "\n".join(WRITERS[writer](*arguments)).strip()
        return f"{part[1]}{text}\n{part[3]}"

    return PART.sub(fill, page)


if __name__ == "__main__":
    for path in PAGES:
        path.write_text(filled(path.read_text(encoding="utf-8")), encoding="utf-8")
