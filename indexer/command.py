"""`cbir index`"""

import logging

import click

from cbir.cli.common import collection_option, json_option, model_option, print_json, progress_bar
from cbir.collection import Collection
from cbir.files import printable
from cbir.store.locations import Failure

from .run import index


@click.command("index")
@click.argument("sources", metavar="[SOURCE]...", nargs=-1)
@collection_option
@click.option(
    "--profile", help="default, classic (no download), fast, text, or a file from `cbir rank -o`."
)
@click.option("--vocabulary", metavar="FILE", help="Visual words from `cbir learn vocabulary`.")
@click.option("--hash", "hash_file", metavar="FILE", help="A local hash from `cbir learn hash`.")
@click.option("--workers", type=click.IntRange(min=1), help="Threads to use. Default: all cores.")
@model_option
@json_option
def command(
    sources: tuple[str, ...],
    folder: str | None,
    profile: str | None,
    vocabulary: str | None,
    hash_file: str | None,
    workers: int | None,
    as_json: bool,
) -> None:
    """Add folders or files to a collection. Without any, update those that it knows.

    Only what is new or changed is read, and a run that was stopped carries on where it was.
    """
    log = logging.getLogger("cbir")

    def report(failure: Failure) -> None:
        log.warning("Cannot read %s: %s", printable(failure.path), failure.reason)
        if as_json:
            print_json(failure)

    with Collection(folder) as collection, progress_bar("Indexing") as on_progress:
        summary = index(
            collection,
            sources,
            profile=profile,
            vocabulary=vocabulary,
            hash_file=hash_file,
            workers=workers,
            on_progress=on_progress,
            on_failure=report,
        )
    if as_json:
        print_json(summary)
    else:
        click.echo(", ".join(f"{count} {name}" for name, count in vars(summary).items()))
