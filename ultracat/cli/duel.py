import click


@click.command()
def duel() -> None:
    pass
