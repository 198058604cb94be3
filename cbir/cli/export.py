"""`cbir export`"""

import click

import cbir
from cbir.cli.common import collection_option, json_option, print_json, print_table, progress_bar


@click.command("export")
@click.argument("destination", metavar="DIR", type=click.Path())
@collection_option
@click.option(
    "--features",
    metavar="NAME,...",
    help="The families whose raw vectors to write. Default: all; '' for none.",
)
@json_option
def command(destination: str, folder: str | None, features: str | None, as_json: bool) -> None:
    """Write pictures.csv and, row for row, arrays of vectors into a new folder."""
    names = None if features is None else features.replace(",", " ").split()
    with cbir.Collection(folder) as collection, progress_bar("Exporting") as on_progress:
        export = collection.export(destination, features=names, on_progress=on_progress)
    if as_json:
        print_json(export)
    else:
        shapes = ((name, f"{export.pictures} x {width}") for name, width in export.arrays.items())
        print_table([("pictures.csv", f"{export.pictures} rows"), *shapes])
