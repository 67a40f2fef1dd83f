from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ultracat.cli.common import given, json_option, set_option, show_run, testing_options
from ultracat.errors import UserError

if TYPE_CHECKING:
    from ultracat.engine.config import RunConfig


@click.command(short_help="Grade answers or settle findings on a local page.")
@click.argument("target", metavar="RUN_DIR | AUDIT.json | BENCHMARK")
@click.option("--export", type=Path, metavar="FILE.csv", help="Write a run's labels, or an audit's exclusion list.")
@click.option("--confirmed-only", is_flag=True, help="Export only the findings that were confirmed.")
@click.option("--import", "sheet", type=Path, metavar="FILE.csv", help="Take a run's labels back in.")
@click.option("--model", metavar="SPEC", help="Test this model adaptively, with you as the grader.")
@click.option("--base-url", metavar="URL", help="The server of an API model.")
@testing_options
@click.option("--selector", metavar="NAME", help="How items are chosen; see `ultracat list selectors`.")
@set_option
@click.option("--out", metavar="DIR", help="The test's run folder. An existing one is resumed or extended.")
@json_option
@click.option("--port", type=click.IntRange(0, 65535), default=0, metavar="N", help="By default, any free one.")
@click.option("--no-open", is_flag=True, help="Only print the page's address.")
def review(
    target: str,
    export: Path | None,
    confirmed_only: bool,
    sheet: Path | None,
    assignments: tuple[str, ...],
    as_json: bool,
    port: int,
    no_open: bool,
    **flags: Any,
) -> None:
    """Grade a run's answers, settle an audit's findings, or be the grader of an adaptive test (20 items by default).

    An audit file may have 512 MiB. In an exported sheet, a text of over 32,000 characters loses its middle.

    \b
    Examples:
      ultracat review runs/my-run
      ultracat review runs/my-run --export labels.csv
      ultracat review audit.json
      ultracat review gsm8k --model openai:gpt-4o --max-items 20
    """
    from ultracat.benchmarks.lookup import is_yaml
    from ultracat.commands.review import export_labels, import_labels, review_page
    from ultracat.components.settings import parse_assignments
    from ultracat.engine.config import configure

    if confirmed_only and not export:
        raise UserError("--confirmed-only goes with --export")
    settings = parse_assignments(assignments)
    if flags["model"] or "model" in settings or is_yaml(target):
        if export or sheet:
            raise UserError("--export and --import work on a run folder, without --model")
        _test(configure([target], given(flags), settings), port, not no_open, as_json)
        return
    typed = list(given({**flags, "set": settings or None, "json": as_json or None}))
    if typed:
        raise UserError(f"--{typed[0].replace('_', '-')} is for an adaptive test, which needs a benchmark and --model")
    if sheet:
        import_labels(target, sheet)
    if export:
        export_labels(target, export, confirmed_only=confirmed_only)
    if not (export or sheet):
        review_page(target, port=port, browser=not no_open)


def _test(config: "RunConfig", port: int, browser: bool, as_json: bool) -> None:
    from ultracat.cli.resuming import Resumption
    from ultracat.commands.review import run_with_human_grader
    from ultracat.concurrency import wait_for

    with Resumption([config], "Your marks are saved.") as resumption:
        outcome = wait_for(
            run_with_human_grader(config, port, browser, resumption.watch, lambda run: show_run(run, as_json))
        )
    resumption.exit_unless_complete(outcome)
