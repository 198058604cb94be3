"""`cbir audit`"""

from collections import Counter
from typing import Any

import click

import cbir
from cbir._util.files import printable
from cbir.cli.common import (
    collection_option,
    json_option,
    paths_options,
    print_json,
    print_paths,
    progress_bar,
)
from cbir.cli.options import declared_options
from cbir.curation.audit import FROM_FOLDERS, ISSUE


@click.command("audit")
@collection_option
@declared_options(ISSUE, FROM_FOLDERS)
@paths_options
@json_option
def command(
    folder: str | None, options: dict[str, Any], path_end: bytes | None, as_json: bool
) -> None:
    """List blurry, dark, bright, blank, tiny, outlying and probably mislabelled pictures.

    Some will be false alarms, so look at a picture before you remove it.
    """
    with cbir.Collection(folder) as collection, progress_bar("Auditing") as on_progress:
        doubts = collection.audit(**options, on_progress=on_progress)
    if path_end:
        print_paths(doubts, path_end)
        return
    for doubt in doubts:
        if as_json:
            print_json(doubt)
        else:
            why = f"  ({doubt.label}, but like {doubt.suggestion})" if doubt.label else ""
            click.echo(printable(f"{','.join(doubt.issues):12}  {doubt.path}{why}"))
    counts = Counter(issue for doubt in doubts for issue in doubt.issues)
    summary = ", ".join(f"{count:,} {issue}" for issue, count in counts.most_common())
    click.echo(f"Doubtful: {summary}." if doubts else "No picture is doubtful.", err=True)
