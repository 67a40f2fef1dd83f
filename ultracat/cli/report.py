import click


@click.command()
def report() -> None:
    pass
