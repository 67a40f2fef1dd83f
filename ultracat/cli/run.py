import shlex
from typing import TYPE_CHECKING, Any

import click

from ultracat.cli.common import (
    HistoryCommand,
    exclude_option,
    given,
    history_option,
    json_option,
    judge_option,
    print_json,
    set_option,
    show_run,
    spending_options,
    step_option,
    testing_options,
    track_option,
)
from ultracat.errors import UserError

if TYPE_CHECKING:
    from ultracat.cli.resuming import Resumption
    from ultracat.commands.series import Series
    from ultracat.data.results import Run
    from ultracat.engine.config import RunConfig


@click.command(cls=HistoryCommand, short_help="Evaluate a model.")
@click.argument("targets", nargs=-1, metavar="BENCHMARK[:PROTOCOL]... | RUN.yaml")
@click.option("--model", "models", multiple=True, metavar="SPEC", help="BACKEND:NAME. Repeat it, or give a glob.")
@click.option("--command", metavar="CMD", help="Your own harness: it reads ids, and prints their scores.")
@click.option("--base-url", metavar="URL", help="The server of an API model.")
@click.option("--adaptive/--no-adaptive", default=None, help="Estimate the full score from some of the items.")
@testing_options
@history_option
@click.option("--first-in-full", is_flag=True, default=None, help="Run the first model in full, the rest adaptively.")
@click.option("--selector", metavar="NAME", help="How items are chosen; see `ultracat list selectors`.")
@click.option("--suite", is_flag=True, default=None, help="Add the benchmarks' average, and adapt to that.")
@click.option("--limit", type=int, metavar="N", help="Use a seeded random sample of N items.")
@click.option("--concurrency", type=int, metavar="N", help="Requests in flight.")
@spending_options
@click.option("--preview", is_flag=True, help="Show the prompts, the tokens and the cost, and send nothing.")
@judge_option
@exclude_option
@step_option
@track_option
@set_option
@click.option("--out", metavar="DIR", help="The run folder. An existing one is resumed or extended.")
@click.option("--cache/--no-cache", default=None, help="Reuse replies (the default), or ask anew.")
@json_option
def run(targets: tuple[str, ...], assignments: tuple[str, ...], as_json: bool, preview: bool, **flags: Any) -> None:
    """Evaluate a model, or several, on benchmarks. The exit status is 0 only for a complete result.

    \b
    Examples:
      ultracat run arc_easy --model hf:HuggingFaceTB/SmolLM2-135M-Instruct
      ultracat run gsm8k --model openai:gpt-4o --adaptive --max-items 100
      ultracat run questions.csv --model openai:gpt-4o --price 2.5,10 --preview
      ultracat run arc_easy --model 'hf:./out/checkpoint-*' --first-in-full
      ultracat run swebench_verified --command ./my-agent.sh --max-items 100
      ultracat run my-run.yaml --set shots=3
    """
    from ultracat.cli.resuming import Resumption
    from ultracat.commands.series import Series
    from ultracat.components.settings import parse_assignments

    models = list(flags.pop("models")) or None
    series = Series(targets, given({"model": models, **flags}), parse_assignments(assignments))
    if preview:
        _preview(series, as_json)
    elif series.several:
        _run_several(series, as_json)
    else:
        with Resumption(series.configs) as resumption:
            outcome = _run_one(series.configs[0], resumption)
        show_run(outcome, as_json)
        resumption.exit_unless_complete(outcome)


def _run_one(config: "RunConfig", resumption: "Resumption") -> "Run":
    from ultracat.concurrency import wait_for
    from ultracat.display.progress import ProgressDisplay
    from ultracat.engine.session import run_model

    with ProgressDisplay() as display:
        resumption.display = display.watch
        return wait_for(run_model(config, resumption.watch))


def _run_several(series: "Series", as_json: bool) -> None:
    from ultracat.cli.resuming import Resumption
    from ultracat.display.results import print_series, print_series_notes

    parent = series.open_folder()
    with Resumption(series.configs, parent=parent) as resumption:
        runs = series.run(parent, lambda config: _run_one(config, resumption))
    if as_json:
        print_json({"folder": parent, "runs": runs})
    else:
        print_series(runs)
    print_series_notes(runs)
    if failed := [run for run in runs if not (run.results or run.budget_reached)]:
        raise UserError(
            f"{len(failed)} of {len(runs)} models could not be run. Correct what the warnings name, or leave those "
            f"models out. To keep the finished items, give --out {shlex.quote(str(parent))}"
        )
    resumption.exit_unless_complete(max(runs, key=lambda run: (run.budget_reached, not run.complete)))


def _preview(series: "Series", as_json: bool) -> None:
    from ultracat.commands.preview import preview_of
    from ultracat.concurrency import wait_for
    from ultracat.display.previews import print_preview, print_preview_notes

    previews = [wait_for(preview_of(config)) for config in series.configs]
    if as_json:
        print_json({"previews": previews} if series.several else previews[0])
    for preview in previews:
        if not as_json:
            print_preview(preview)
        print_preview_notes(preview)
