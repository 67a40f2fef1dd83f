import shlex
import sys
from typing import TYPE_CHECKING, Any

import click

from ultracat.cli.common import (
    exclude_option,
    given,
    json_option,
    judge_option,
    print_json,
    set_option,
    spending_options,
    testing_options,
)
from ultracat.errors import UserError

if TYPE_CHECKING:
    from ultracat.engine.config import RunConfig


@click.command(short_help="Evaluate a model.")
@click.argument("targets", nargs=-1, metavar="BENCHMARK[:PROTOCOL]... | RUN.yaml")
@click.option("--model", metavar="SPEC", help="BACKEND:NAME, such as hf:gpt2 or openai:gpt-4o.")
@click.option("--base-url", metavar="URL", help="The server of an API model.")
@click.option("--adaptive/--no-adaptive", default=None, help="Estimate the full score from some of the items.")
@testing_options
@click.option("--selector", metavar="NAME", help="How items are chosen; see `ultracat list selectors`.")
@click.option("--suite", is_flag=True, default=None, help="Add the benchmarks' average, and adapt to that.")
@click.option("--limit", type=int, metavar="N", help="Use a seeded random sample of N items.")
@click.option("--concurrency", type=int, metavar="N", help="Requests in flight.")
@spending_options
@click.option("--preview", is_flag=True, help="Show the prompts, the tokens and the cost, and send nothing.")
@judge_option
@exclude_option
@set_option
@click.option("--out", metavar="DIR", help="The run folder. An existing one is resumed or extended.")
@click.option("--cache/--no-cache", default=None, help="Reuse replies (the default), or ask anew.")
@json_option
def run(targets: tuple[str, ...], assignments: tuple[str, ...], as_json: bool, preview: bool, **flags: Any) -> None:
    """Evaluate a model on benchmarks. The exit status is 0 only for a complete result.

    \b
    Examples:
      ultracat run arc_easy --model hf:HuggingFaceTB/SmolLM2-135M-Instruct
      ultracat run gsm8k --model openai:gpt-4o --adaptive --max-items 100
      ultracat run questions.csv --model openai:gpt-4o --price 2.5,10 --preview
      ultracat run my-run.yaml --set shots=3
    """
    from ultracat.display.console import say
    from ultracat.display.progress import ProgressDisplay
    from ultracat.display.results import print_run, print_run_notes
    from ultracat.engine.building import build_backend
    from ultracat.engine.config import configure, parse_assignments
    from ultracat.engine.runner import execute
    from ultracat.engine.waiting import wait_for

    config = configure(targets, given(flags), parse_assignments(assignments))
    if preview:
        _preview(config, as_json)
        return
    backends = [build_backend(choice) for choice in (config.model, config.judge) if choice]
    display = ProgressDisplay()

    def how_to_resume() -> str:
        folder = ["--out", display.progress.folder] if display.progress and not config.out else []
        arguments = sys.argv[1:]
        for backend in backends:
            arguments = list(map(backend.redact, arguments))
        return f"Finished items are saved. To go on, run:\n  {shlex.join(['ultracat', *arguments, *folder])}"

    try:
        with display:
            outcome = wait_for(execute(config, display.watch))
    except KeyboardInterrupt:
        say(f"Interrupted. {how_to_resume() if display.progress else ''}")
        sys.exit(130)
    except (UserError, OSError) as error:
        if display.progress and display.progress.done > display.progress.errors:
            error.add_note(how_to_resume())
        raise
    if as_json:
        print_json(outcome)
    else:
        print_run(outcome)
    print_run_notes(outcome)
    if outcome.budget_reached:
        say(
            f"Stopped at the budget. {how_to_resume()}\nwith a higher --budget, which counts what is spent.",
            "bold yellow",
        )
        sys.exit(1)
    if not outcome.complete:
        say(f"The result is incomplete; errors.jsonl has the causes. {how_to_resume()}", "bold red")
        sys.exit(1)


def _preview(config: "RunConfig", as_json: bool) -> None:
    from ultracat.display.previews import print_preview, print_preview_notes
    from ultracat.engine.previewing import preview_of
    from ultracat.engine.waiting import wait_for

    preview = wait_for(preview_of(config))
    (print_json if as_json else print_preview)(preview)
    print_preview_notes(preview)
