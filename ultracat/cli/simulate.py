from typing import Any

import click

from ultracat.cli.common import (
    HistoryCommand,
    given,
    history_option,
    json_option,
    print_json,
    set_option,
    testing_options,
)

_FEW_MODELS = 12


@click.command(cls=HistoryCommand, short_help="Replay adaptive tests from recorded scores.")
@click.argument("sources", nargs=-1, required=True, metavar="RESPONSES.csv | RUN_DIR...")
@testing_options
@history_option
@click.option("--selector", "selectors", multiple=True, metavar="NAME", help="Repeat it to compare several.")
@click.option("--benchmark", metavar="NAME:PROTOCOL", help="Whose items these are.")
@click.option("--lengths", metavar="N,N", help="Shorter lengths to report as well.")
@click.option("--repeats", type=int, metavar="N", help="Replay each test taker with N seeds. Default: 20 tests in all.")
@set_option
@json_option
def simulate(
    sources: tuple[str, ...],
    selectors: tuple[str, ...],
    assignments: tuple[str, ...],
    as_json: bool,
    **flags: Any,
) -> None:
    """Set adaptive tests beside the full benchmark and beside random sampling. No model is asked.

    A run folder brings its benchmark's bank. A table is taken to be of the bank's protocol, unless --benchmark names
    another. The selector `targeted` ignores the seed, so its coverage needs many test takers.

    \b
    Examples:
      ultracat simulate responses.csv --bank gsm8k.bank --max-items 100
      ultracat simulate runs/full-run --precision 2 --repeats 50
      ultracat simulate checkpoints.csv --history earlier
    """
    import ultracat
    from ultracat.components.settings import parse_assignments
    from ultracat.display.console import print_table, say
    from ultracat.display.results import print_summaries
    from ultracat.text.figures import interval, percent
    from ultracat.text.plurals import counted

    first, *others = ",".join(selectors).split(",")
    chosen = {"selector": first, "compare": others} if selectors else {}
    simulation = ultracat.simulate(*sources, **{**given(flags), **chosen, **parse_assignments(assignments)})
    if as_json:
        print_json(simulation)
        return
    if len(simulation.models) <= _FEW_MODELS:
        rows = (
            (
                one.model,
                percent(one.full),
                percent(one.estimate),
                interval(one.low, one.high),
            )
            for one in simulation.models
        )
        print_table(("Model", "Full", "Estimate", "95% interval"), rows, 1)
        click.echo()
    print_summaries(simulation.summary)
    counts = f"{counted(len(simulation.models), 'test taker')}, {simulation.total:,} items"
    say(f"\n{counts}. Error is the mean distance from the full score, in points.", "dim")
