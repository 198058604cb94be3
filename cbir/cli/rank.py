"""`cbir rank`"""

from pathlib import Path

import click

import cbir
from cbir._util.outputs import check_outputs
from cbir.cli.common import (
    collection_option,
    json_option,
    labels_option,
    model_option,
    print_json,
    print_table,
    progress_bar,
)
from cbir.cli.outputs import FILE, plot_option


@click.command("rank")
@click.argument("pictures", metavar="[FOLDER]", required=False, type=click.Path(path_type=Path))
@collection_option
@labels_option
@click.option("--profile", help="The families to rank. Default: `default`, or the collection's.")
@click.option("-o", "--output", type=FILE, help="Save the selection as a profile.")
@plot_option("a chart")
@model_option
@json_option
def command(
    pictures: Path | None,
    folder: str | None,
    labels: Path | None,
    profile: str | None,
    output: Path | None,
    plot: Path | None,
    as_json: bool,
) -> None:
    """Rank features by how well they separate the labels in FOLDER, or in the collection.

    Each picture's folder is its label, unless --labels names a table.
    """
    check_outputs(output, plot, inputs=[labels, profile])
    with cbir.Collection(folder) as collection, progress_bar("Reading") as on_progress:
        ranking = cbir.rank_features(
            pictures, collection=collection, labels=labels, profile=profile, on_progress=on_progress
        )
    if output:
        ranking.save_profile(output)
    if plot:
        cbir.plot_ranking(ranking, plot)
    selection = ranking.profile.selection or {}
    if as_json:
        print_json(ranking.as_dict())
        return
    click.echo(
        f"{ranking.pictures} pictures, {ranking.classes} labels, {ranking.label_bits:.2f} bits\n"
    )
    rows = [
        (f.name, f.kind, f"{f.bits:.2f}", len(selection.get(f.name) or ()) or "", f.validation)
        for f in ranking.families
    ] + [(f"({name})", "", "", "", found) for name, found in ranking.sets.items()]
    print_table(
        [
            ("Family", "Kind", "Bits", "Selected", "Dimensions", "Error", "Distance ratio"),
            *(
                (
                    *cells,
                    found.dimensions,
                    f"{found.classifier_error:.1%}",
                    f"{found.distance_ratio:.2f}",
                )
                for *cells, found in rows
            ),
        ]
    )
    click.echo()
    best = [(f"{d.family}[{d.dimension}]", f"{d.bits:.2f}") for d in ranking.dimensions]
    print_table([("Dimension", "Bits"), *best])
