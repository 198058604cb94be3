"""`cbir evaluate`"""

from pathlib import Path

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
from cbir.cli.train import print_class_scores


@click.group("evaluate")
def command() -> None:
    """Measure quality on pictures whose truth is known."""


@command.command()
@click.argument("pictures", metavar="[FOLDER]", required=False, type=click.Path(path_type=Path))
@collection_option
@click.option("--profile", help="The families to use on FOLDER. Default: `default`.")
@model_option
@json_option
def retrieval(
    pictures: Path | None, folder: Path | None, profile: str | None, as_json: bool
) -> None:
    """Search for each picture, and count those in its own folder as the right answers.

    FOLDER is read and ranked in memory. Without it, the collection is measured as it stands.
    """
    if profile and not pictures:
        raise click.UsageError("--profile goes with FOLDER; a collection has its own.")
    with cbir.Collection(folder) as collection, progress_bar("Evaluating") as on_progress:
        report = cbir.evaluate_retrieval(
            pictures, collection=collection, profile=profile, on_progress=on_progress
        )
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


@command.command()
@click.argument("model_file", metavar="MODEL", type=click.Path(path_type=Path))
@click.argument("pictures", metavar="LABELLED_FOLDER", type=click.Path(path_type=Path))
@collection_option
@click.option(
    "--plot",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Save the confusion matrix as PNG, SVG or PDF.",
)
@model_option
@json_option
def classification(
    model_file: Path, pictures: Path, folder: Path | None, plot: Path | None, as_json: bool
) -> None:
    """Classify each picture, and count the name of its folder as the right answer."""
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
