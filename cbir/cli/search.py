"""`cbir search`"""

import gc
from pathlib import Path
from typing import Any

import click

import cbir
from cbir._util.files import is_stdout, printable
from cbir._util.outputs import check_outputs
from cbir.cli.common import (
    collection_option,
    json_option,
    model_option,
    paths_options,
    print_json,
    print_paths,
)
from cbir.cli.options import declared_options
from cbir.cli.outputs import FILE
from cbir.search.options import OPTIONS


@click.command("search")
@click.argument("queries", metavar="[QUERY]...", nargs=-1)
@collection_option
@declared_options(*OPTIONS.values())
@click.option("--each", is_flag=True, help="Search for each picture on its own.")
@click.option("--csv", "table", type=FILE, help="Save the hits as a table; `-` is stdout.")
@click.option("--sheet", type=FILE, help="Save a JPEG contact sheet; `-` is stdout.")
@click.option("--geojson", type=FILE, help="Save the hits that have a position, for a GIS.")
@model_option
@paths_options
@json_option
def command(
    queries: tuple[str, ...],
    folder: str | None,
    options: dict[str, Any],
    each: bool,
    sheet: Path | None,
    table: Path | None,
    geojson: Path | None,
    path_end: bytes | None,
    as_json: bool,
) -> None:
    """Find the pictures most like QUERY. Several pictures are one combined query."""
    if not each:  # One search makes little garbage, and looking for it would slow the imports.
        gc.set_threshold(500_000)
    from cbir.search.display import MOST_ON_SHEET

    if not (queries or (not each and any(options[name] for name in ("text", "good", "colour")))):
        raise click.UsageError("Name a picture to search with, or give --text or --colour.")
    if each and (sheet or table or geojson):
        raise click.UsageError(
            "--sheet, --csv and --geojson save one search, so they cannot go with --each."
        )
    if sheet and options["k"] > MOST_ON_SHEET:
        raise click.UsageError(f"A sheet holds {MOST_ON_SHEET:,} hits at most; lower -k.")
    check_outputs(sheet, table, geojson, inputs=[*queries, *options["good"], *options["bad"]])
    with cbir.Collection(folder) as collection:
        if not each:
            hits = collection.search(queries, **options)
            if sheet:
                collection.save_contact_sheet(hits, sheet)
            if table:
                cbir.save_hits(hits, table, offset=options["offset"])
            if geojson:
                cbir.save_geojson(hits, geojson)
            if any(map(is_stdout, (sheet, table, geojson))):
                return
            asked = [*queries, *filter(None, [options["text"]]), *options["colour"]]
            _print(asked[0] if len(asked) == 1 else asked, hits, as_json, path_end)
            return
        unreadable = 0
        results = collection.search_each(queries, **options)
        for query, result in zip(queries, results, strict=True):
            if not (as_json or path_end):
                click.echo(f"{printable(query)}:")
            if isinstance(result, Exception):
                unreadable += 1
                click.echo(result, err=True)
                if as_json:
                    print_json({"query": query, "hits": [], "error": str(result)})
            else:
                _print(query, result, as_json, path_end)
        if unreadable == len(queries):
            raise SystemExit(1)


def _print(
    query: str | list[str], hits: "list[cbir.Hit]", as_json: bool, path_end: bytes | None
) -> None:
    if as_json:
        coverage = hits.word_coverage if isinstance(hits, cbir.Hits) else None
        found = {"query": query, "hits": [hit.as_dict() for hit in hits]}
        print_json(found | {"word_coverage": coverage and vars(coverage)})
        return
    if not hits:
        click.echo("No picture fits that search.", err=True)
    if path_end:
        print_paths({hit.path: hit for hit in hits}.values(), path_end)  # Once for all its places.
        return
    from cbir.images.places import caption

    first_poor = next((hit for hit in hits if not hit.is_good), None)
    for hit in hits:
        if hit is first_poor:
            what = "No good hit; the nearest" if hit is hits[0] else "Good hits end; poorer ones"
            click.echo(f"  ---   {what} follow.", err=True)
        notes = "  (missing)" * hit.missing + (f"  ({hit.inliers} inliers)" if hit.inliers else "")
        place = f"  ({where})" if (where := caption(hit)) else ""
        click.echo(f"{hit.score:6.3f}  {printable(hit.path)}{place}{notes}")
