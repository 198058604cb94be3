"""`cbir search`"""

from pathlib import Path

import click

import cbir
from cbir.cli.common import collection_option, json_option, model_option, print_json
from cbir.files import printable


@click.command("search")
@click.argument("queries", metavar="QUERY...", nargs=-1, required=True)
@collection_option
@click.option("-k", type=click.IntRange(min=1), default=10, show_default=True, help="Hits to show.")
@click.option("--each", is_flag=True, help="Search for each picture on its own.")
@click.option("--threshold", type=click.FloatRange(-1, 1), help="Leave out less similar hits.")
@click.option(
    "--sheet",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Save a JPEG contact sheet of the hits.",
)
@model_option
@json_option
def command(
    queries: tuple[str, ...],
    folder: Path | None,
    k: int,
    each: bool,
    threshold: float | None,
    sheet: Path | None,
    as_json: bool,
) -> None:
    """Find the pictures most like QUERY. Several pictures are one combined query."""
    if each and sheet:
        raise click.UsageError("--sheet shows one search, so it cannot go with --each.")
    with cbir.Collection(folder) as collection:
        if not each:
            hits = collection.search(queries, k, threshold=threshold)
            if sheet:
                _save_sheet(collection, hits, sheet)
            _print(queries[0] if len(queries) == 1 else list(queries), hits, as_json)
            return
        unreadable = 0
        results = collection.search_each(queries, k, threshold=threshold)
        for query, result in zip(queries, results, strict=True):
            if not as_json:
                click.echo(f"{printable(query)}:")
            if isinstance(result, Exception):
                unreadable += 1
                click.echo(result, err=True)
                if as_json:
                    print_json({"query": query, "hits": [], "error": str(result)})
            else:
                _print(query, result, as_json)
        if unreadable == len(queries):
            raise SystemExit(1)


def _print(query: str | list[str], hits: "list[cbir.Hit]", as_json: bool) -> None:
    if as_json:
        print_json({"query": query, "hits": [hit.as_dict() for hit in hits]})
        return
    for hit in hits:
        click.echo(f"{hit.score:6.3f}  {printable(hit.path)}{'  (missing)' * hit.missing}")


def _save_sheet(collection: "cbir.Collection", hits: "list[cbir.Hit]", path: Path) -> None:
    from cbir.images import contact_sheet

    tiles = [
        (thumbnail, f"{hit.score:.2f} {printable(Path(hit.path).name)}")
        for hit in hits
        if (thumbnail := collection.thumbnail(hit.id))
    ]
    path.write_bytes(contact_sheet(tiles))
