"""`cbir learn`"""

import click


@click.group("learn")
def command() -> None:
    """Fit parts of the engine to your own pictures."""
