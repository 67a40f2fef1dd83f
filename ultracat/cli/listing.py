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


@click.command("list", short_help="List benchmarks and other components.")
@click.argument("kind", required=False)
@json_option
def list_components(kind: str | None, as_json: bool) -> None:
    """List the installed components, or those of one KIND: benchmarks, suites, loaders, templates,
    strategies, postprocessors, metrics, sandboxes, selectors or backends.

    \b
    Example:
      ultracat list benchmarks
    """
    from ultracat.registry import KINDS, installed

    entries = [entry for one in ([kind] if kind else KINDS) for entry in installed().entries(one)]
    rows = [
        {"name": entry.name, "kind": entry.kind, "plugin": entry.plugin, "summary": summary(entry)} for entry in entries
    ]
    if as_json:
        print_json({"components": rows})
        return
    from ultracat.display.console import print_table

    columns = ["kind"] * (kind is None) + ["name", "plugin", "summary"]
    print_table([name.title() for name in columns], ([row[name] for name in columns] for row in rows), len(columns))


def summary(entry: "Entry") -> str:
    from ultracat.registry import installed

    try:
        source = installed().find(entry.kind, entry.name).load()
        if isinstance(source, Path):
            found = _SUMMARY.search(source.read_text(encoding="utf-8-sig"))
            return (found[1] or found[2] or "") if found else ""
    except (UserError, OSError, UnicodeDecodeError) as error:
        return f"Unusable: {error}"
    return str(source.__doc__ or "").strip().partition("\n")[0]
