"""`cbir train`"""

from contextlib import nullcontext
from pathlib import Path

import click

import cbir
from cbir._util.files import printable
from cbir.cli.common import (
    collection_option,
    json_option,
    model_option,
    print_json,
    print_table,
    progress_bar,
)
from cbir.cli.outputs import FILE
from cbir.evaluation.metrics import ClassScore

MOST_SUSPECTS_SHOWN = 20


@click.command("train")
@click.argument("examples", metavar="LABELLED_FOLDER", type=click.Path(path_type=Path))
@click.option(
    "-o", "--output", metavar="MODEL", required=True, type=FILE, help="The file to write."
)
@click.option(
    "--features",
    metavar="NAME,...",
    default="",
    help="The families or kinds to choose from. `spm` alone trains a pyramid match SVM.",
)
@click.option(
    "--profile", help="The features to choose from. Default: those of -c, or else `default`."
)
@click.option("--vocabulary", metavar="FILE", help="Visual words from `cbir learn vocabulary`.")
@collection_option
@model_option
@json_option
def command(
    examples: Path,
    output: Path,
    features: str,
    profile: str | None,
    vocabulary: str | None,
    folder: str | None,
    as_json: bool,
) -> None:
    """Learn the classes that the subfolders of LABELLED_FOLDER name. Nested ones are a hierarchy.

    Pictures that the collection has already are not decoded again.
    """
    with (
        cbir.Collection(folder) if folder else nullcontext() as collection,
        progress_bar("Reading") as on_progress,
    ):
        summary = cbir.train(
            examples,
            output,
            features=features.replace(",", " ").split(),
            profile=profile,
            vocabulary=vocabulary,
            collection=collection,
            on_progress=on_progress,
        ).summary
    if as_json:
        print_json(summary)
    else:
        _print(summary)


def print_class_scores(scores: list[ClassScore]) -> None:
    rows = [(score.label, score.pictures, f"{score.accuracy:.3f}") for score in scores]
    print_table([("Class", "Pictures", "Accuracy"), *rows])


def _print(summary: "cbir.TrainingSummary") -> None:
    print_class_scores(summary.classes)
    click.echo()
    nodes = [
        (
            f"{n.folder}/",
            f"{n.accuracy:.3f}",
            ", ".join(f"{f} {w:.2f}" for f, w in n.families.items()),
        )
        for n in summary.nodes
    ]
    print_table([("Choice in", "Accuracy", "Families"), *nodes])
    if summary.suspects:
        click.echo("\nProbably in the wrong folder:")
        print_table(
            (f"{suspect.probability:.2f}", suspect.suggested, printable(suspect.path))
            for suspect in summary.suspects[:MOST_SUSPECTS_SHOWN]
        )
        if len(summary.suspects) > MOST_SUSPECTS_SHOWN:
            click.echo(f"--json lists all {len(summary.suspects)}.")
    click.echo(f"\nCross-validated accuracy {summary.accuracy:.3f} on {summary.pictures} pictures.")
