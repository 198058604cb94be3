"""`cbir flight`"""

from pathlib import Path

import click

import cbir
from cbir._util.files import printable
from cbir._util.outputs import check_outputs
from cbir.cli.common import json_option, print_json, progress_bar
from cbir.cli.match import hash_option
from cbir.cli.outputs import plot_option
from cbir.matching.flight import (
    FEWEST_KEYPOINTS,
    KEYPOINTS,
    LONG_SIDE_PX,
    MOST_KEYPOINTS,
    SHORTEST_SIDE_PX,
)


@click.command("flight")
@click.argument("folder", type=click.Path(path_type=Path))
@click.option(
    "--colmap",
    "database",
    required=True,
    metavar="DATABASE",
    type=click.Path(path_type=Path),
    help="The COLMAP database to write.",
)
@click.option("--overwrite", is_flag=True, help="Replace the database if it exists.")
@plot_option("the overlap graph")
@click.option(
    "--size",
    "long_side_px",
    type=click.IntRange(SHORTEST_SIDE_PX),
    default=LONG_SIDE_PX,
    show_default=True,
    help="Find keypoints with the long side reduced to this many pixels.",
)
@click.option(
    "--keypoints",
    type=click.IntRange(FEWEST_KEYPOINTS, MOST_KEYPOINTS),
    default=KEYPOINTS,
    show_default=True,
    help="The most keypoints for each frame.",
)
@hash_option
@json_option
def command(
    folder: Path,
    database: Path,
    overwrite: bool,
    plot: Path | None,
    long_side_px: int,
    keypoints: int,
    hash_file: Path | None,
    as_json: bool,
) -> None:
    """Match the overlapping frames below FOLDER, ready for COLMAP's mapper."""
    check_outputs(database, plot, inputs=[hash_file])
    with progress_bar("Matching") as on_progress:
        flight = cbir.match_flight(
            folder,
            database,
            overwrite=overwrite,
            long_side_px=long_side_px,
            keypoints=keypoints,
            hash_file=hash_file,
            on_progress=on_progress,
        )
    for name, reason in flight.unreadable.items():
        click.echo(f"Cannot read {printable(name)}: {reason}.", err=True)
    if as_json:
        print_json(flight.as_dict())
    else:
        click.echo(
            f"{len(flight.frames):,} frames; {len(flight.overlaps):,} of {flight.pairs_tried:,} "
            f"pairs tried overlap. Wrote {printable(database)}."
        )
        for group in flight.groups[1:]:
            click.echo(f"Apart from the main group: {', '.join(map(printable, group))}")
        for name in flight.isolated:
            click.echo(f"Connects to nothing: {printable(name)}")
    if plot:
        cbir.plot_flight(flight, plot)
