"""The examples in the docs and in each command's help. tests/test_installing.py runs the plugin guide."""

import ast
import inspect
import pkgutil
import re
import shlex
import tomllib
from pathlib import Path

import click
import pytest
import yaml

import ultracat
from pages import PAGES, blocks_of
from support import ROOT
from ultracat import cli
from ultracat.benchmarks.lookup import is_bridged, is_file, is_folder, split_benchmark
from ultracat.benchmarks.resolving import check_settings
from ultracat.cli.common import given
from ultracat.commands.series import Series
from ultracat.components.building import build, build_backend
from ultracat.components.settings import parse_assignments
from ultracat.engine.config import configure
from ultracat.testing import Script, Scripted, check_benchmark

# Their commands name components that only their own packages supply.
OF_PLUGINS = {ROOT / "docs/how-to/publish-a-plugin.md", ROOT / "plugins/example/README.md"}
# Runs of these are made, on a few items.
QUICK = {"demo", "gsm8k", "arc_easy", "arc_challenge"}
PLACEHOLDERS = {"MODEL": "openai:model", "URL": "http://127.0.0.1/v1"}
# Python that needs a real model, or files of the reader's, is checked but not run.
NOT_RUN = re.compile(r"transformers|Service|runs/|\.csv|\.jsonl")


def page_id(page):
    return str(page.relative_to(ROOT))


each_page = pytest.mark.parametrize("page", PAGES, ids=page_id)
# The commands of the bridges import lm-eval and Inspect.
COMMAND_PAGES = [
    pytest.param(page, marks=pytest.mark.slow) if page.name == "other-tools.md" else page for page in PAGES
]


def commands_in(text):
    for line in text.replace("\\\n", " ").replace(" && ", "\n").splitlines():
        if found := re.match(r"\s*(?:[A-Z_]+=\S+ )*ultracat (.*)", line):
            words = shlex.split(re.split(r" [|>] ", found[1])[0], comments=True)
            yield [PLACEHOLDERS.get(word, word) for word in words]


def parsed(words):
    assert words[0] in cli.ultracat.commands, words
    command = cli.ultracat.commands[words[0]]
    return command.make_context(words[0], words[1:], click.Context(cli.ultracat))


def is_at_hand(target):
    source = split_benchmark(target)[1]
    if is_bridged(source) and (file := re.search(r":(.*\.(py|yaml))", source)):
        return Path(file[1]).exists()
    return Path(source).exists() if is_file(source) or is_folder(source) or source.endswith(".bank") else True


def try_run(targets, assignments, as_json, preview, models, **flags):
    # The reader's checkpoints are not here.
    models = [model.replace("*", "1") for model in models] or None
    [config, *others] = Series(targets, given({"model": models, **flags}), parse_assignments(assignments)).configs
    for choice in (
        () if config.command else filter(None, (config.model, config.judge, *(other.model for other in others)))
    ):
        build_backend(choice)
    if config.selector:
        build("selectors", config.selector)
    for choice in config.benchmarks:
        if is_bridged(choice.name):
            check_settings(choice)
        else:
            check_benchmark(choice.name, items=0, **choice.options)
    sources = {split_benchmark(choice.name)[1] for choice in config.benchmarks}
    if all(source in QUICK or source.endswith(".csv") for source in sources) and not (config.bank or config.exclude):
        choices = [choice.model_dump() for choice in config.benchmarks]
        assert Script(lambda prompt: "A", chat=True).run(*choices, limit=4).complete


def try_out(words, installed=True):
    context = parsed(words)
    if not installed or re.match(r"\w+ [A-Z]{4}", " ".join(words)):
        return
    if words[0] == "run" and all(map(is_at_hand, context.params["targets"])):
        try_run(**context.params)
    elif words[0] in ("list", "new-plugin", "completion") or (words[0] == "show" and is_at_hand(words[1])):
        with context:
            context.command.invoke(context)


def write_files(page):
    for block in blocks_of(page):
        # The table on a page is the one that its commands read.
        if path := block.path or (block.language == "csv" and Path("questions.csv")):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(block.text)


@pytest.mark.parametrize("page", COMMAND_PAGES, ids=page_id)
def test_commands(page, data):
    write_files(page)
    for block in blocks_of(page):
        for words in commands_in(block.text) if block.language in ("", "sh", "bash") else ():
            try_out(words, installed=page not in OF_PLUGINS)


@pytest.mark.parametrize("name", cli.ultracat.commands)
def test_the_examples_in_help(name, data):
    examples = list(commands_in(cli.ultracat.commands[name].help))
    assert examples
    for words in examples:
        try_out(words)


@each_page
def test_settings_files(page):
    write_files(page)
    for block in blocks_of(page):
        if block.language == "toml":
            assert tomllib.loads(block.text)
        elif block.language == "yaml":
            path = block.path or Path("example.yaml")
            path.write_text(block.text)
            if "protocols" in yaml.safe_load(block.text):
                check_benchmark(path, items=0)
            else:
                assert configure([path], {"model": "openai:model"} if "model" not in block.text else {}).benchmarks


@each_page
def test_python(page, data):
    for block in blocks_of(page):
        if block.language != "python":
            continue
        for node in ast.walk(ast.parse(block.text)):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("ultracat"):
                assert all(pkgutil.resolve_name(f"{node.module}.{alias.name}") for alias in node.names)
            if isinstance(node, ast.Attribute) and ast.unparse(node.value) == "ultracat":
                assert node.attr in ultracat.__all__
            if isinstance(node, ast.Call) and re.fullmatch(r"ultracat\.\w+", ast.unparse(node.func)):
                keywords = {word.arg: None for word in node.keywords if word.arg}
                inspect.signature(getattr(ultracat, node.func.attr)).bind_partial(*node.args, **keywords)
        if not NOT_RUN.search(block.text) and page not in OF_PLUGINS:
            Scripted.script = Script(lambda prompt: "A", chat=True)
            exec(re.sub(r'"(hf|vllm|openai):', '"scripted:', block.text), {"__name__": "example", "ultracat": ultracat})


def links_of(page):
    """Each link within the repository, as a file and an anchor that may be empty."""
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        yield (page.parent / target).resolve() if target else page, anchor


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=page_id)
def test_links(page):
    for file, anchor in links_of(page):
        assert file.exists(), file
        assert not anchor or anchor in anchors_of(file), (file, anchor)


def test_the_readme_lists_every_page():
    linked = {file for file, _ in links_of(ROOT / "README.md")}
    assert not {page.resolve() for page in ROOT.glob("docs/**/*.md")} - linked
