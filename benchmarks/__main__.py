"""Run the benchmarks, and print a Markdown table for each."""

import importlib
from pathlib import Path

import click

from benchmarks.harness import Bench

SUITES = (
    "indexing",
    "two_passes",
    "retrieval",
    "weights",
    "scores",
    "startup",
    "queries",
    "commands",
    "calls",
    "features",
    "classification",
    "parts",
    "detail",
    "duplicates",
    "duplicates_time",
    "moves",
    "descriptors",
    "opponent",
    "matching",
    "flight",
    "mapping",
    "places",
    "items",
    "tiles",
    "feedback",
    "words",
    "groups",
    "teaching",
    "audit",
    "organising",
    "web",
    "tagging",
    "cluster",
    "accidents",
    "edits",
    "scale",
    "shortlist",
    "refit",
    "sidecars",
    "stereo",
    "refusals",
    "cloud",
)


@click.command()
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("suites", nargs=-1, type=click.Choice(SUITES))
@click.option(
    "--work",
    type=click.Path(path_type=Path),
    default=".benchmarks",
    show_default=True,
    help="Holds the peers' environment, generated pictures and collections.",
)
def main(data: Path, suites: tuple[str, ...], work: Path) -> None:
    """DATA is the folder of benchmark sets that docs/benchmarks.md describes."""
    bench = Bench(data.resolve(), work.resolve())
    for suite in suites or SUITES:
        module = importlib.import_module(f"benchmarks.{suite}")
        columns = " | ".join(getattr(module, "COLUMNS", ("Measured", "Target")))
        click.echo(f"\n## {suite.capitalize()}\n\n| | {columns} |\n|---|---|---|")
        for row in module.run(bench):
            click.echo(f"| {' | '.join(row)} |")


if __name__ == "__main__":
    main()
