"""`cbir evaluate`"""

from pathlib import Path

import click

import cbir
from cbir._util.outputs import check_outputs
from cbir.cli.common import (
    collection_option,
    json_option,
    model_option,
    print_json,
    print_table,
    progress_bar,
)
from cbir.cli.outputs import plot_option
from cbir.cli.train import print_class_scores
from cbir.indexer.evaluate_command import retrieval
from cbir.matching import registry


@click.group("evaluate")
def command() -> None:
    """Measure quality on pictures whose right answers are known."""


command.add_command(retrieval)


@command.command()
@click.argument("model_file", metavar="MODEL", type=click.Path(path_type=Path))
@click.argument("pictures", metavar="LABELLED_FOLDER", type=click.Path(path_type=Path))
@collection_option
@plot_option("the confusion matrix")
@model_option
@json_option
def classification(
    model_file: Path, pictures: Path, folder: str | None, plot: Path | None, as_json: bool
) -> None:
    """Classify each picture, and count the name of its folder as the right answer."""
    check_outputs(plot, inputs=[model_file])
    model = cbir.load_model(model_file)
    with cbir.Collection(folder) as collection, progress_bar("Evaluating") as on_progress:
        report = cbir.evaluate_classification(
            model, pictures, collection=collection, on_progress=on_progress
        )
    if as_json:
        print_json(report)
    else:
        print_class_scores(report.classes)
        click.echo(
            f"\nAccuracy {report.accuracy:.3f} on {report.pictures} pictures, "
            f"with a calibration error of {report.calibration_error:.3f}."
        )
    if plot:
        cbir.plot_confusion(report, plot)


@command.command()
@click.argument("a", type=click.Path())
@click.argument("b", required=False, type=click.Path())
@click.option(
    "--homography",
    metavar="FILE",
    type=click.Path(path_type=Path),
    help="Nine numbers, row by row, that map the pixels of A to those of B.",
)
@click.option(
    "--detector",
    "detectors",
    metavar="NAME",
    multiple=True,
    help=f"One of {', '.join(registry.DETECTORS)}. Default: {registry.DEFAULT_DETECTOR}.",
)
@click.option(
    "--descriptor",
    "descriptors",
    metavar="NAME",
    multiple=True,
    help=f"One of {', '.join(registry.DESCRIPTORS)}, or one of them after "
    f"`{registry.OPPONENT_PREFIX}`. Default: {registry.DEFAULT_DESCRIPTOR}.",
)
@click.option(
    "--keypoints",
    type=int,
    default=3000,
    show_default=True,
    help="The most to find in each picture.",
)
@click.option("--rotation", "rotation_degrees", type=float, help="Degrees clockwise. Default: 30.")
@click.option("--scale", type=float, help="The size of the warp against A's. Default: 0.8.")
@click.option("--tilt", "tilt_degrees", type=float, help="Degrees out of plane. Default: 20.")
@plot_option("recall against 1-precision")
@json_option
def matching(
    a: str,
    b: str | None,
    homography: Path | None,
    detectors: tuple[str, ...],
    descriptors: tuple[str, ...],
    keypoints: int,
    plot: Path | None,
    as_json: bool,
    **warp_options: float | None,
) -> None:
    """Score local features on A and B, or on A and a warp of it.

    Repeat --detector and --descriptor to compare every combination.
    """
    warp = {name: value for name, value in warp_options.items() if value is not None}
    if (b is None) != (homography is None):
        raise click.UsageError("B and --homography go together; give both or neither.")
    if b and warp:
        raise click.UsageError("--rotation, --scale and --tilt make B; leave them or B out.")
    check_outputs(plot, inputs=[a, b, homography])
    scores = cbir.evaluate_matching(
        a,
        b,
        homography,
        detectors=detectors,
        descriptors=descriptors,
        keypoints=keypoints,
        warp=cbir.Warp(**warp) if warp else None,
    )
    if as_json:
        for score in scores:
            print_json(score)
    else:
        header = "Detector Descriptor Keypoints Correspondences Repeatability Matches Correct"
        rows = [
            (
                score.detector,
                score.descriptor,
                " / ".join(map(str, score.keypoints)),
                score.correspondences,
                f"{score.repeatability:.3f}",
                score.matches,
                score.correct_matches,
            )
            for score in scores
        ]
        print_table([header.split(), *rows])
    if plot:
        cbir.plot_matching(scores, plot)


@command.command()
@click.argument("disparity", type=click.Path(path_type=Path))
@click.argument("truth", type=click.Path(path_type=Path))
@plot_option("a map of the errors")
@json_option
def stereo(disparity: Path, truth: Path, plot: Path | None, as_json: bool) -> None:
    """Score a disparity map on the pixels whose truth is known.

    Each file is a float TIFF, a PFM, or a 16-bit PNG in 256ths of a pixel.
    """
    check_outputs(plot, inputs=[disparity, truth])
    score = cbir.evaluate_stereo(disparity, truth, plot=plot)
    if as_json:
        print_json(score)
        return
    print_table(
        [
            ("Pixels with truth", score.pixels),
            ("Without an estimate", f"{score.missing_percent:.2f}%"),
            ("D1 (over 3 px and 5%)", f"{score.d1_percent:.2f}%"),
            ("Bad-1 (over 1 px)", f"{score.bad_1_percent:.2f}%"),
            ("Bad-2 (over 2 px)", f"{score.bad_2_percent:.2f}%"),
            ("Bad-3 (over 3 px)", f"{score.bad_3_percent:.2f}%"),
            ("Mean error", f"{score.mean_error_px:.3f} px"),
        ]
    )
