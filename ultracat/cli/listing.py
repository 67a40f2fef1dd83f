import dataclasses
import importlib.util
import re
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ultracat.cli.common import json_option, print_json
from ultracat.errors import UserError

if TYPE_CHECKING:
    from ultracat.registry import Entry

# A benchmark's description or a template's opening comment, without parsing either file.
_SUMMARY = re.compile(r"""^description:[ ]*["']?(.*?)["']?$|\A\{#-?\s*(.*?)\s*(?:-?#\}|$)""", re.MULTILINE)


@click.command("list", short_help="List benchmarks, other components and plugins.")
@click.argument("kind", required=False)
@click.option("--check", is_flag=True, help="Also load each component. The exit status is 1 if a plugin has a problem.")
@json_option
def list_components(kind: str | None, check: bool, as_json: bool) -> None:
    """List the installed components, or those of one KIND: benchmarks, suites, loaders, templates,
    strategies, postprocessors, metrics, sandboxes, selectors or backends. `plugins` lists their packages.

    \b
    Examples:
      ultracat list benchmarks
      ultracat list plugins --check
    """
    from ultracat.registry import KINDS, OFF_VARIABLE, installed

    registry, rows = installed(), []
    for one in KINDS if kind in (None, "plugins") else [str(kind)]:
        for entry in registry.entries(one):
            facts = {"name": entry.name, "kind": one, "plugin": entry.plugin, "version": entry.version}
            rows.append({**facts, "summary": _summary_or_problem(entry, check)})
        registry.report_clashes(one)
    plugins = sorted(registry.plugins.values(), key=lambda plugin: plugin.name)
    if as_json:
        print_json({"components": rows, "plugins": list(map(dataclasses.asdict, plugins))})
    else:
        from ultracat.display.console import counted, print_table, say

        if kind == "plugins":
            sizes = (counted(sum(row["plugin"] == plugin.name for row in rows), "component") for plugin in plugins)
            states = ("off" if plugin.off else "; ".join(plugin.problems) or "on" for plugin in plugins)
            lines = zip((one.name for one in plugins), (one.version for one in plugins), sizes, states, strict=True)
            print_table(("Plugin", "Version", "Supplies", "State"), lines, 4)
        else:
            columns = ["kind"] * (kind is None) + ["name", "plugin", "version", "summary"]
            cells = ([row[name] for name in columns] for row in rows)
            print_table([name.title() for name in columns], cells, len(columns))
            if off := [plugin.name for plugin in plugins if plugin.off]:
                say(f"Switched off by {OFF_VARIABLE}: {', '.join(off)}")
    if check and any(plugin.problems for plugin in plugins):
        raise SystemExit(1)


def _summary_or_problem(entry: "Entry", check: bool) -> str:
    from ultracat.registry import installed

    try:
        if check:
            from ultracat.engine.describing import try_out

            try_out(entry)
        return summary(entry)
    except (UserError, OSError, UnicodeDecodeError) as error:
        installed().plugins[entry.plugin].report(f"has an unusable component: {error}")
        return f"Unusable: {error}"


def summary(entry: "Entry") -> str:
    if isinstance(entry.source, str) and (line := _docstring_without_import(entry.source)):
        return line
    source = entry.load()
    if isinstance(source, Path):
        found = _SUMMARY.search(source.read_text(encoding="utf-8-sig"))
        return (found[1] or found[2] or "") if found else ""
    return str(source.__doc__ or "").strip().partition("\n")[0]


def _docstring_without_import(source: str) -> str | None:
    """Importing every component would take several times as long as the rest of the command."""
    module, _, name = source.partition(":")
    try:
        spec = importlib.util.find_spec(module)
        text = Path(spec.origin).read_text(encoding="utf-8") if spec and spec.origin else ""
    except (Exception, SystemExit):
        # Loading it names the cause.
        return None
    found = re.search(rf'\nclass {re.escape(name)}\(.*\):\s+"""\s*(.+?)(?:"""|\n)', text)
    return found[1] if found else None
