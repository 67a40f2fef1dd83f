import sys
from typing import Any

import click

from ultracat.cli.common import json_option, print_json


@click.command("import", short_help="Make run folders from the logs of other tools.")
@click.argument("logs", nargs=-1, required=True, metavar="LOG...", type=click.Path())
@click.option(
    "--benchmark", multiple=True, metavar="NAME", help="Tie the samples to its items, by content. Repeatable."
)
@click.option("--metric", multiple=True, metavar="NAME", help="The main metric, if not the log's first. Repeatable.")
@click.option("--model", metavar="NAME", help="The model's name, if not the one in the log.")
@click.option("--out", metavar="DIR", type=click.Path(), help="The run folder; for several models, their parent.")
@json_option
def import_logs(logs: tuple[str, ...], as_json: bool, **flags: Any) -> None:
    """Read the logs of lm-evaluation-harness (--log_samples) and Inspect, and write a run folder for each model.

    Each LOG is a file or a folder. The scores are checked against those that the tool reported.

    Inspect's grade C is 1, P is 0.5, and I and N are 0. Epochs are reduced as Inspect did, and count as sampled.
    Custom formulas are left out with a note. Model arguments are not copied, and keys are removed.
    A log may have 2,000,000 samples of 200 MiB each, or 64 MiB in JSON Lines. An archive may unpack to 64 GiB, and
    past 1 GiB to 1,000 times its size.

    \b
    Examples:
      ultracat import logs/2026-03-01T10-00-00_gsm8k_abc.eval --out runs/old
      ultracat import lm-eval-output --benchmark arc_easy --metric acc_norm --out runs/imported
    """
    from dataclasses import asdict

    import ultracat
    from ultracat.display.console import console, printable, say
    from ultracat.display.results import print_run, print_run_notes

    runs = ultracat.import_logs(*logs, **flags)
    if as_json:
        results = [{"model": run.model, "folder": run.folder, **asdict(one)} for run in runs for one in run.results]
        print_json({"results": results, "runs": runs})
    for run in runs:
        if not as_json:
            console().print(printable(run.model), soft_wrap=True)
            print_run(run)
        print_run_notes(run)
        say(f"Wrote {run.folder}")
    sys.exit(0 if all(run.complete for run in runs) else 1)
