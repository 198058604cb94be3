"""`cbir evaluate retrieval`, which is here because it may index a folder first."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

import click

import cbir
from cbir.cli.common import (
    collection_option,
    json_option,
    model_option,
    print_json,
    print_table,
    progress_bar,
)
from cbir.cli.options import declared_options
from cbir.search.options import OPTIONS


@click.command()
@click.argument("pictures", metavar="[FOLDER]", required=False, type=click.Path(path_type=Path))
@collection_option
@click.option("--profile", help="The families to use on FOLDER. Default: `default`.")
@declared_options(OPTIONS["weights"], OPTIONS["features"])
@model_option
@json_option
def retrieval(
    pictures: Path | None,
    folder: str | None,
    profile: str | None,
    options: dict[str, Any],
    as_json: bool,
) -> None:
    """Search for each picture, and count those in its own folder as the right answers.

    FOLDER is indexed into a temporary collection. Without it, your collection is measured.
    """
    if profile and not pictures:
        raise click.UsageError("--profile goes with FOLDER; a collection has its own.")
    from .temporary import temporary_collection

    with ExitStack() as stack:
        if pictures:
            with progress_bar("Indexing") as on_progress:
                indexed = temporary_collection(pictures, profile=profile, on_progress=on_progress)
                collection = stack.enter_context(indexed)
        else:
            collection = stack.enter_context(cbir.Collection(folder))
        with progress_bar("Evaluating") as on_progress:
            report = cbir.evaluate_retrieval(collection, on_progress=on_progress, **options)
    if as_json:
        print_json(report)
        return
    print_table(
        [
            ("Pictures", report.pictures),
            ("Queries", report.queries),
            ("Mean average precision", f"{report.mean_average_precision:.4f}"),
            ("Precision at 1", f"{report.precision_at_1:.4f}"),
            ("Precision at 10", f"{report.precision_at_10:.4f}"),
            ("Recall at 10 of the shortlist", f"{report.shortlist_recall_at_10:.4f}"),
        ]
    )
