"""`cbir status`"""

import click

import cbir
from cbir._util.files import printable
from cbir.cli.common import collection_option, json_option, print_json, print_table


@click.command("status")
@collection_option
@json_option
def command(folder: str | None, as_json: bool) -> None:
    """Show what a collection holds, and which files could not be read."""
    from cbir.images.kinds import describe_skipped

    with cbir.Collection(folder) as collection:
        status = collection.status()
    if as_json:
        print_json(status)
        return
    print_table(
        [
            ("Collection", printable(status.collection)),
            ("Profile", status.profile),
            *(("Source", printable(source)) for source in status.sources),
            ("Pictures", status.pictures),
            ("Missing", status.missing),
            *([("Unfinished", str(status.word_coverage))] if status.word_coverage else []),
            ("On disk", f"{status.disk_bytes / 1e6:.1f} MB"),
            *(("Weight", f"{weight:.3f}  {name}") for name, weight in status.weights.items()),
            *(("Label", f"{count:5}  {printable(name)}") for name, count in status.labels.items()),
            *(("Skipped", line) for line in describe_skipped(status.skipped)),
            *(("Unreadable", f"{printable(f.path)}: {f.reason}") for f in status.failures),
        ]
    )
