"""`cbir stereo`"""

from pathlib import Path
from typing import Any

import click

import cbir
from cbir._util.files import printable
from cbir.cli.common import json_option, print_json, progress_bar
from cbir.cli.outputs import FILE, output_option

OTHER_SCALES = "--model, --calibration, or --focal and --baseline"


@click.command("stereo")
@click.argument("left", type=click.Path())
@click.argument("right", type=click.Path())
@output_option("The disparity map to write: .tif or .pfm.")
@click.option(
    "--range",
    "disparities",
    type=(int, int),
    metavar="MIN MAX",
    help="Search these disparities in a rectified pair.",
)
@click.option("--confidence", type=FILE, help="Write the confidence, 0 to 1: .tif or .pfm.")
@click.option("--preview", type=FILE, help="Write the disparity in colour: .png or .jpg.")
@click.option(
    "--cloud", type=FILE, help="Write the coloured points: .ply; with --model also .laz or .las."
)
@click.option("--calibration", type=FILE, help="A rectified pair's Middlebury calib.txt.")
@click.option(
    "--focal", "focal_px", type=float, metavar="PX", help="LEFT's focal length. Default: from EXIF."
)
@click.option(
    "--baseline",
    "baseline_m",
    type=float,
    metavar="M",
    help="The distance between the cameras. Default: from GPS.",
)
@click.option(
    "--model",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="Take the poses and the lens from this COLMAP model, and put the cloud on the ground.",
)
@click.option(
    "--frames",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="The folder of the model's frames, for their GPS. Default: LEFT's.",
)
@click.option("--network", type=FILE, help="Match with this file from `cbir learn stereo`.")
@json_option
def command(
    left: str,
    right: str,
    output: Path,
    confidence: Path | None,
    preview: Path | None,
    cloud: Path | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Turn two overlapping pictures into a disparity map and a point cloud."""
    from cbir.stereo.outputs import check_surface_outputs

    inputs = left, right, options["calibration"], options["network"]
    check_surface_outputs(output, confidence, preview, cloud, bool(options["model"]), inputs)
    with progress_bar("Matching") as advance:
        surface = cbir.reconstruct(left, right, on_progress=advance, **options)
    points = surface.save(output, confidence=confidence, preview=preview, cloud=cloud)
    summary = {"path": str(output), **surface.summary(), "points": points}
    if as_json:
        print_json(summary)
        return
    line = "{size[0]} x {size[1]}, disparities {range[0]} to {range[1]}, {trusted:.0%} trusted"
    click.echo(f"Wrote {printable(output)}: {line.format(**summary)}.")
    if options["disparities"] and surface.disparities != options["disparities"]:
        click.echo("The range was widened, as a few matches lie outside it.")
    if summary["rectified"]:
        click.echo("The pictures were rectified, and the map has the rectified left one's grid.")
    elif summary["swapped"]:
        click.echo("The disparities are negative, so left and right seem to be swapped.")
    if cloud:
        click.echo(f"Wrote {printable(cloud)}: {summary['points']:,} points.")
        click.echo(surface.scale_note())
        if surface.scale == "unknown":
            hint = "--frames with the whole flight's GPS" if options["model"] else OTHER_SCALES
            click.echo(f"For metres give {hint}.")
