from typing import Any

import click

from ultracat.cli.common import given, json_option
from ultracat.cli.show import show_bank


@click.command(short_help="Fit a bank for adaptive runs.")
@click.argument("sources", nargs=-1, required=True, metavar="RESPONSES.csv | RUN_DIR...")
@click.option("-o", "--out", required=True, metavar="BANK", help="The bank file to write.")
@click.option("--benchmark", metavar="NAME:PROTOCOL", help="Whose items these are. `run` needs it of a table.")
@click.option(
    "--irt",
    type=click.Choice(["multi", "1pl", "2pl", "3pl"], case_sensitive=False),
    help="The model (default multi).",
)
@click.option("--extend", metavar="BANK", help="Add the items and test takers to this bank, on its scale.")
@click.option("--credit", help="Whose responses these are.")
@click.option("--licence", help="The bank's licence.")
@click.option("--held-out/--no-held-out", default=None, help="Measure the bank on unseen test takers (default).")
@click.option("--seed", type=int, metavar="N", help="Seed for choosing those test takers.")
@json_option
def calibrate(sources: tuple[str, ...], as_json: bool, **flags: Any) -> None:
    """Fit a bank to recorded scores, and say what it is worth beside random sampling.

    On tests of 100 items or more, all-zero rows and near copies of another row are left out. Where names read
    org/model, whole organisations are held out. Fitting needs 100 to 200 bytes of memory for each cell. Past a few
    thousand of both test takers and items, the time for standard errors grows with the cube of the smaller number.

    The 1PL and 2PL are fitted by maximum likelihood, with a weak prior under 200 test takers. The 3PL has priors on
    guessing and slopes. `ultracat show BANK` lists their parameters with standard errors.

    With --extend, each test taker must have answered old items, or be in the bank by name. The old items' parameters
    and the held-out figures stay as they were.

    \b
    Examples:
      ultracat calibrate responses.csv -o gsm8k.bank --benchmark gsm8k:chat
      ultracat calibrate runs/checkpoint-* -o mine.bank
    """
    import ultracat

    show_bank(ultracat.calibrate(*sources, **given(flags)), as_json, with_items=False)
