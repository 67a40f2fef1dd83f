"""The generated parts of docs/reference."""

import ast
import re
import runpy

import pytest
from click.testing import CliRunner

import ultracat
from support import ROOT
from ultracat import cli

SCRIPT = runpy.run_path(ROOT / "scripts" / "build_reference.py")
GENERATED = [page for page in SCRIPT["PAGES"] if "<!-- generated" in page.read_text()]
PLUGINS = ROOT / "docs/reference/plugins.md"


@pytest.mark.parametrize("page", GENERATED, ids=lambda page: page.name)
def test_the_generated_parts_are_current(page):
    text = page.read_text()
    assert len(SCRIPT["PART"].findall(text)) == text.count("<!-- generated") == text.count("<!-- end")
    is_current = SCRIPT["filled"](text) == text
    assert is_current, "run scripts/build_reference.py"


@pytest.fixture(scope="module")
def own_types():
    """The names of the classes and type aliases in the whole package."""
    names = set()
    for path in (ROOT / "ultracat").rglob("*.py"):
        for match in re.finditer(r"^class ([A-Z]\w+)|^([A-Z][a-z]\w*) = ", path.read_text(), re.MULTILINE):
            names.add(match[1] or match[2])
    return names


def undefined_types(page, own_types):
    """A type is defined by an entry in a list, or by the first cell of a table's row."""
    prose = re.sub(r"```.*?```", "", page, flags=re.DOTALL)
    entries = re.findall(r"^- \*\*`(\w+)`\*\*: \S", prose, re.MULTILINE)
    first_cells = re.findall(r"^\| ([^|]+) \|", prose, re.MULTILINE)
    defined = {*entries, *re.findall(r"`(\w+)`", " ".join(first_cells))}
    # A dotted name, such as `testing.Script`, is explained where it stands.
    named = re.findall(r"(?<![.\w])[A-Z]\w+", " ".join(re.findall(r"`([^`]+)`", prose)))
    return (set(named) & own_types) - defined


def test_the_plugin_reference_defines_every_type_that_it_names(own_types):
    assert undefined_types(PLUGINS.read_text(), own_types) == set()


@pytest.mark.parametrize("name", ["Task", "Step", "Setting", "Pool", "Prompt", "Floats"])
def test_a_missing_definition_is_found(name, own_types):
    page = re.sub(rf"^- \*\*`{name}`.*", "", PLUGINS.read_text(), flags=re.MULTILINE)
    assert undefined_types(page, own_types) == {name}


def test_the_plugin_reference_has_every_interface():
    for name, node in SCRIPT["definitions"]().items():
        if name in ultracat.__all__ and isinstance(node, ast.ClassDef) and "abstractmethod" in ast.unparse(node):
            assert f"- **`{name}`**" in PLUGINS.read_text(), name


def test_show_prints_what_the_catalogue_leaves_out():
    # The first has several protocols and the second has one, which `show` prints differently.
    for name in ("mmmu", "bfcl"):
        [facts] = [one for one in ultracat.describe(name) if one["kind"] == "benchmarks"]
        printed = CliRunner().invoke(cli.ultracat, ["show", name]).output
        for text in (facts["licence"], facts["citation"], facts["caveat"], "Source: ", "Default for a chat model: "):
            assert text and text in printed
