"""Prints the descriptions behind `ultracat show`."""

from typing import Any

import yaml

from ultracat.display.console import console, print_table, printable


def print_description(facts: dict[str, Any]) -> None:
    out = console()
    origin = f", from {facts['plugin']} {facts['version']}".rstrip() if "plugin" in facts else ""
    out.print(printable(f"{facts['name']} ({facts['kind']}{origin})"), style="bold")
    for key in ("description", "text"):
        if facts.get(key):
            out.print(printable(facts[key]), soft_wrap=True)
    if "protocols" in facts:
        _print_benchmark(facts)
    if "benchmarks" in facts:
        out.print(printable(f"The plain mean of: {', '.join(facts['benchmarks'])}"))
    if facts.get("options"):
        rows = ((one["name"], _default(one), one["description"]) for one in facts["options"])
        out.print()
        print_table(("Option", "Default", "Meaning"), rows, 3)
    out.print()


def _default(option: dict[str, Any]) -> str:
    if option["required"]:
        return "required"
    default = option["default"]
    return "" if default is None else str(default).lower() if isinstance(default, bool) else str(default)


def _print_benchmark(facts: dict[str, Any]) -> None:
    out, protocols = console(), facts["protocols"]
    lines = {
        "Source": f"{facts['source'].get('path', facts['source']['name'])}, split {facts['split']}",
        "Subjects": ", ".join(facts["subjects"]),
        "Licence": facts["licence"],
        "Citation": facts["citation"],
        "Tested on": facts["tested_on"],
        "Note": facts["caveat"],
        **{f"Default for a {kind} model": ", or else ".join(names) for kind, names in facts["defaults"].items()},
        "Bank": ", ".join(sorted({str(one["bank"]) for one in protocols.values() if one["bank"]})),
    }
    for name, text in lines.items():
        if text:
            out.print(printable(f"{name}: {text}"), soft_wrap=True)
    out.print()
    if len(protocols) == 1:
        settings = {
            name: {k: v for k, v in one.items() if k not in ("bank", "reports")} for name, one in protocols.items()
        }
        out.print(printable(yaml.safe_dump(settings, sort_keys=False, default_flow_style=None)), end="")
        return
    rows = (
        (
            name,
            one["mode"],
            one["shots"],
            ", ".join(one["reports"]),
            one["description"],
        )
        for name, one in protocols.items()
    )
    print_table(("Protocol", "Mode", "Shots", "Metrics", "Description"), rows, 5)
