import click

from ultracat.cli.common import json_option, print_json


@click.command(short_help="Check a judge against people's labels.")
@click.argument("source", metavar="RUN_DIR | TABLE")
@click.option(
    "--set", "assignments", multiple=True, metavar="KEY=VALUE", help="A table's columns: judge, human, answer."
)
@json_option
def agreement(source: str, assignments: tuple[str, ...], as_json: bool) -> None:
    """Give a judge's agreement with people, its biases, and the score corrected by their labels.

    For a TABLE, --set judge and human name the columns of verdicts, and a dot leads into a nested cell. For pairs,
    judge names two columns or one with a list. They hold the winner in each order (1 or A, 2 or B, or tie), by its
    name in the first order. The setting answer names the replies' columns, out_of gives the highest score, and
    where.COLUMN keeps the rows with that value.

    \b
    Examples:
      ultracat review runs/my-run && ultracat agreement runs/my-run
      ultracat agreement verdicts.csv --set judge=gpt4 --set human=expert
    """
    import ultracat
    from ultracat.components.settings import merge_dotted, parse_assignments
    from ultracat.display.checks import print_check

    checks = ultracat.agreement(source, **merge_dotted({}, parse_assignments(assignments)))
    if as_json:
        print_json({"checks": checks})
    else:
        for check in checks:
            print_check(check)
