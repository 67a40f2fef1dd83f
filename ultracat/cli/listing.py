import dataclasses

import click

from ultracat.cli.common import json_option, print_json


@click.command("list", short_help="List benchmarks, other components and plugins.")
@click.argument("kind", required=False)
@click.option("--check", is_flag=True, help="Also load each component. The exit status is 1 if a plugin has a problem.")
@json_option
def list_components(kind: str | None, check: bool, as_json: bool) -> None:
    """List the installed components, or those of one KIND: benchmarks, suites, loaders, templates,
    strategies, postprocessors, metrics, sandboxes, environments, selectors, backends, bridges or trackers. `plugins`
    lists their packages.

    \b
    Examples:
      ultracat list benchmarks
      ultracat list plugins --check
    """
    import ultracat
    from ultracat.registry import OFF_VARIABLE, installed

    rows = ultracat.list_components(None if kind == "plugins" else kind, check=check)
    plugins = sorted(installed().plugins.values(), key=lambda plugin: plugin.name)
    if as_json:
        print_json({"components": rows, "plugins": list(map(dataclasses.asdict, plugins))})
    else:
        from ultracat.display.console import print_table, say
        from ultracat.text.plurals import counted

        if kind == "plugins":
            sizes = (counted(sum(row["plugin"] == plugin.name for row in rows), "component") for plugin in plugins)
            states = ("off" if plugin.off else "; ".join(plugin.problems) or "on" for plugin in plugins)
            lines = zip((one.name for one in plugins), (one.version for one in plugins), sizes, states, strict=True)
            print_table(("Plugin", "Version", "Supplies", "State"), lines, 4)
        else:
            columns = ["name", "plugin", "version", "summary"]
            if kind is None:
                columns.insert(0, "kind")
            if kind == "benchmarks":
                columns.insert(-1, "saving")
            cells = ([row[name] for name in columns] for row in rows)
            print_table([name.title() for name in columns], cells, len(columns))
            if kind == "benchmarks":
                say("Saving: how many times more items a random sample needs than --adaptive with the shipped bank.")
            if off := [plugin.name for plugin in plugins if plugin.off]:
                say(f"Switched off by {OFF_VARIABLE}: {', '.join(off)}")
    if check and any(plugin.problems for plugin in plugins):
        raise SystemExit(1)
