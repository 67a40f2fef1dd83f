import contextlib
import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ultracat.cli.common import given, json_option, print_json, set_option, testing_options
from ultracat.errors import UserError

if TYPE_CHECKING:
    from ultracat.data.results import Run
    from ultracat.engine.config import RunConfig
    from ultracat.review.deck import Deck


@click.command(short_help="Grade answers or settle findings on a local page.")
@click.argument("target", metavar="RUN_DIR | AUDIT.json | BENCHMARK")
@click.option("--export", type=Path, metavar="FILE.csv", help="Write a run's labels, or an audit's exclusion list.")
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
    sheet: Path | None,
    assignments: tuple[str, ...],
    as_json: bool,
    port: int,
    no_open: bool,
    **flags: Any,
) -> None:
    """Grade a run's answers, settle an audit's findings, or be the grader of an adaptive test (20 items by default).

    \b
    Examples:
      ultracat review runs/my-run
      ultracat review runs/my-run --export labels.csv
      ultracat review audit.json
      ultracat review gsm8k --model openai:gpt-4o --max-items 20
    """
    from ultracat.engine.building import is_yaml
    from ultracat.engine.config import configure, parse_assignments

    path, settings = Path(target), parse_assignments(assignments)
    if flags["model"] or "model" in settings or is_yaml(target):
        if export or sheet:
            raise UserError("--export and --import work on a run folder, without --model")
        _test(configure([target], given(flags), settings), port, no_open, as_json)
        return
    if not path.exists():
        raise UserError(f"there is no run folder or audit file {target}. For a benchmark, name a model with --model.")
    for name in (*given(flags), *["set"] * bool(settings), *["json"] * as_json):
        raise UserError(f"--{name.replace('_', '-')} is for an adaptive test, which needs a benchmark and --model")
    if export and export.suffix.lower() != ".csv":
        raise UserError(f"--export writes CSV, so {export} must end in .csv")
    deck = _answers(path, export, sheet) if path.is_dir() else _findings(path, export, sheet)
    if not (export or sheet):
        _serve(deck, port, no_open)


def _answers(folder: Path, export: Path | None, sheet: Path | None) -> "Deck":
    from ultracat.display.console import counted, say
    from ultracat.review.answers import Answers
    from ultracat.review.label_sheet import export_labels, import_labels

    deck = Answers(folder)
    if sheet:
        new, replaced = import_labels(deck, sheet)
        say(f"Imported {counted(new, 'new label')} and changed {replaced:,}. {_standing(deck)}")
    if export:
        export_labels(deck, export)
        say(f"Wrote {counted(len(deck.keys), 'answer')} to {export}. Fill in `label` from the top, without skipping.")
    return deck


def _findings(path: Path, export: Path | None, sheet: Path | None) -> "Deck":
    from ultracat.display.console import counted, say
    from ultracat.review.findings import Findings

    if sheet:
        raise UserError("--import takes the labels of a run folder")
    deck = Findings(path)
    if export:
        say(f"Wrote {counted(deck.export(export), 'item')} to {export}.")
        if unsettled := len(deck.keys) - deck.labelled:
            say(f"Warning: that includes {counted(unsettled, 'finding')} that nobody has settled.", "bold yellow")
    elif not deck.keys:
        raise UserError(f"{path} has no findings to settle")
    return deck


def _standing(deck: "Deck") -> str:
    return f"{deck.labelled:,} of {len(deck.keys):,} {deck.mode} have a label in {deck.store}."


def _invite(address: str, no_open: bool) -> None:
    import threading
    import webbrowser

    from ultracat.display.console import say

    say(f"The page is at {address}")
    say("Each label is saved at once. Ctrl-C stops.", "dim")
    if not no_open:
        # Some browsers do not return until they are closed.
        threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()


def _serve(deck: "Deck", port: int, no_open: bool) -> None:
    import asyncio

    from ultracat.display.console import say
    from ultracat.review.server import serving

    async def serve() -> None:
        async with serving(deck, port) as address:
            _invite(address, no_open)
            await asyncio.Event().wait()

    with contextlib.suppress(KeyboardInterrupt):
        asyncio.run(serve())
    say(_standing(deck))


def _test(config: "RunConfig", port: int, no_open: bool, as_json: bool) -> None:
    import asyncio

    from ultracat.display.console import say
    from ultracat.display.results import print_run, print_run_notes
    from ultracat.engine.building import build_backend
    from ultracat.engine.loop import Progress
    from ultracat.engine.runner import execute
    from ultracat.review.examiner import Examiner, for_a_person
    from ultracat.review.server import serving

    redact = build_backend(config.model).redact
    # How to go on, once there is a folder to go on in.
    advice = ""

    async def hold() -> "Run":
        graded, scale = await for_a_person(config)
        examiner = Examiner(redact(config.model.name), scale)

        def watch(progress: Progress) -> None:
            nonlocal advice
            command = ["ultracat", *map(redact, sys.argv[1:]), *["--out", progress.folder] * (not config.out)]
            advice = f"Your marks are saved. To go on, run:\n  {shlex.join(command)}"
            say(f"Writing to {progress.folder}", "dim")
            examiner.watch(progress)

        async with serving(examiner, port) as address:
            examiner.invite = lambda: _invite(address, no_open)
            outcome = await execute(graded, watch, examiner.desk)
            (print_json if as_json else print_run)(outcome)
            print_run_notes(outcome)
            await examiner.show_result(outcome)
        return outcome

    try:
        outcome = asyncio.run(hold())
    except KeyboardInterrupt:
        say(f"Interrupted. {advice}")
        sys.exit(130)
    except (UserError, OSError) as error:
        if advice:
            error.add_note(advice)
        raise
    if not outcome.complete:
        say(f"The result is incomplete; errors.jsonl has the causes. {advice}", "bold red")
        sys.exit(1)
