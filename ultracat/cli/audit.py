from typing import Any

import click

from ultracat.cli.common import given, json_option, print_json, set_option


@click.command(short_help="Find duplicates, leaks, unsolvable items and suspect keys.")
@click.argument("targets", nargs=-1, metavar="BENCHMARK | FILE | RESPONSES.csv | RUN_DIR...")
@click.option("--responses", multiple=True, metavar="TABLE | RUN_DIR", help="Scores, to find suspect keys.")
@click.option("--against", multiple=True, metavar="SPLIT | FILE", help="Further examples to check for leaks.")
@click.option("--corpus", multiple=True, metavar="FILE | DIR", help="Training text to look for the items in.")
@click.option("--model", metavar="SPEC", help="A model that looks for further unsolvable items.")
@click.option("--base-url", metavar="URL", help="That model's server.")
@click.option("-o", "--out", metavar="AUDIT.json", help="Write the findings, for `ultracat review`.")
@click.option("--export", metavar="LIST.csv", help="Write the likely ones as an exclusion list.")
@click.option("--confirmed-only", is_flag=True, help="Export only what was confirmed in `ultracat review`.")
@set_option
@json_option
def audit(targets: tuple[str, ...], assignments: tuple[str, ...], as_json: bool, **flags: Any) -> None:
    """Check a benchmark or a file of questions for faults. No model is needed.

    For a file, --set names the columns as in a run, and shots names those with each row's own examples. For a
    benchmark it takes split, shot_split, subjects, protocol, source and fields. A corpus may be plain text, JSON
    Lines, CSV or Parquet. The histograms count items by the share of their question that one other text holds.

    \b
    Examples:
      ultracat audit mmlu --export faulty.csv
      ultracat audit exam.csv --set question=Prompt --set shots=Example1,Example2
      ultracat audit gsm8k --responses runs/* --corpus train/
    """
    from ultracat.audit.checks import audit_benchmark
    from ultracat.components.settings import parse_assignments
    from ultracat.display.findings import print_audit

    # The shell turns `--responses runs/*` into one value and many arguments.
    flags["responses"] = (*flags["responses"], *targets[1:])
    settings = given({name: value or None for name, value in flags.items()})
    found = audit_benchmark(targets[0] if targets else None, **{**settings, **parse_assignments(assignments)})
    if as_json:
        print_json(found.as_json())
    else:
        print_audit(found)
    if found.model_pass and found.model_pass["errors"]:
        raise SystemExit(1)
