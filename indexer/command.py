"""`cbir index`"""

import logging
import sys
from contextlib import suppress
from typing import Any

import click

from cbir._util.files import printable
from cbir.cli.common import collection_option, json_option, model_option, print_json, progress_bar


@click.command("index")
@click.argument("sources", metavar="[SOURCE]...", nargs=-1)
@collection_option
@click.option(
    "--profile",
    help="Which features to extract: default, text (for search by words), fast, "
    "classic (no download), or a file from `cbir rank -o`. It is remembered.",
)
@click.option("--vocabulary", metavar="FILE", help="Visual words from `cbir learn vocabulary`.")
@click.option("--hash", "hash_file", metavar="FILE", help="A keypoint hash from `cbir learn hash`.")
@click.option(
    "--detail/--no-detail",
    default=None,
    help="Also find small objects and crops, for up to six times the cost. It is remembered.",
)
@click.option("--workers", type=click.IntRange(min=1), help="Threads to use. Default: all cores.")
@click.option(
    "--exclude",
    multiple=True,
    metavar="PATTERN",
    help="Leave out matching files and folders, such as '*.gif' or drafts. It is remembered.",
)
@click.option("--forget-excludes", is_flag=True, help="Forget these sources' --exclude patterns.")
@click.option("--watch", "keep_watching", is_flag=True, help="Keep indexing changes until Ctrl-C.")
@click.option("--scheduler", metavar="ADDRESS", help="Extract on this Dask cluster.")
@model_option
@json_option
def command(
    sources: tuple[str, ...],
    folder: str | None,
    keep_watching: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Add sources to a collection. Without any, update those that it knows.

    A SOURCE is a folder, a file, a zip or tar file, s3://BUCKET/PREFIX, or - for a list of files
    on standard input. Only what is new or changed is read, and a run that was stopped carries on
    where it was.
    """
    from cbir.collection import Collection
    from cbir.images.kinds import describe_skipped
    from cbir.store.locations import Failure

    from .indexing import index
    from .lists import read_list
    from .options import Summary
    from .watching import watch

    if options["workers"] and options["scheduler"]:
        raise click.UsageError("--workers counts local threads, so it cannot go with --scheduler.")
    if "-" in sources:
        if keep_watching:
            raise click.UsageError("A list cannot be watched; name its folders.")
        options["files"] = read_list(sys.stdin.buffer)
    named = [source for source in sources if source != "-"]
    log = logging.getLogger("cbir")

    def report(failure: Failure) -> None:
        log.warning("Cannot read %s: %s", printable(failure.path), failure.reason)
        if as_json:
            print_json(failure)

    def summarise(summary: Summary) -> None:
        for line in describe_skipped(summary.skipped):
            log.warning("Skipped %s", line)
        if as_json:
            print_json(summary)
        else:
            counts = vars(summary) | {"skipped": sum(summary.skipped.values())}
            if not summary.skipped:
                del counts["skipped"]
            click.echo(", ".join(f"{count} {name}" for name, count in counts.items()))

    with Collection(folder) as collection:
        if keep_watching:
            # Ctrl-C is how watching is meant to end.
            with suppress(KeyboardInterrupt), progress_bar("Indexing") as bar:
                watch(
                    collection,
                    named,
                    on_summary=summarise,
                    on_progress=bar,
                    on_failure=report,
                    **options,
                )
            return
        with progress_bar("Indexing") as bar:
            summary = index(collection, named, on_progress=bar, on_failure=report, **options)
    summarise(summary)
