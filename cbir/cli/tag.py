"""`cbir tag`"""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

import cbir
from cbir._util.files import is_stdout, printable
from cbir._util.text import counted
from cbir.cli.common import collection_option, json_option, print_json, print_table
from cbir.cli.outputs import FILE

#: Of a plan, before a question. A dry run lists it all.
LISTED = 20
paths_argument = click.argument("paths", metavar="PATH...", nargs=-1, required=True)
some_paths_argument = click.argument("paths", metavar="[PATH]...", nargs=-1)
held_argument = click.argument("held", metavar="PATH|ID...", nargs=-1, required=True)


@click.group("tag")
def command() -> None:
    """Give pictures tags, which follow them through moves and edits.

    A slash nests a NAME, as in animal/cat. A PATH is a file, a folder or an archive.
    `search --label` and `list --label` filter by tags.
    """


def subcommand(name: str) -> Callable[[Callable[..., None]], click.Command]:
    """Adds the options that all have, and gives the function the open collection."""

    def register(function: Callable[..., Any]) -> click.Command:
        def run(folder: str | None, **arguments: Any) -> None:
            with cbir.Collection(folder) as collection:
                function(collection, **arguments)

        run.__doc__, run.__dict__ = function.__doc__, function.__dict__
        return command.command(name)(collection_option(json_option(run)))

    return register


def _report(change: "cbir.TagChange", as_json: bool, start: str = "Done") -> None:
    if as_json:
        print_json(change)
    elif change.pictures:
        click.echo(f"{start}: {change.description}. Pictures changed: {change.pictures}")
    else:
        click.echo("Nothing needed to change.")


def _held(collection: "cbir.Collection", names: tuple[str, ...]) -> list[int | str]:
    ids = {str(held.id): held.id for held in collection.tags.held()}
    return [ids.get(name, name) for name in names]


@subcommand("add")
@click.argument("name")
@paths_argument
def add(collection: "cbir.Collection", name: str, paths: tuple[str, ...], as_json: bool) -> None:
    """Give pictures a tag."""
    _report(collection.tags.add(name, paths), as_json)


@subcommand("remove")
@click.argument("name")
@paths_argument
def remove(collection: "cbir.Collection", name: str, paths: tuple[str, ...], as_json: bool) -> None:
    """Take a tag, and those nested in it, from pictures. No model puts it back."""
    _report(collection.tags.remove(name, paths), as_json)


@subcommand("reject")
@click.argument("name")
@paths_argument
def reject(collection: "cbir.Collection", name: str, paths: tuple[str, ...], as_json: bool) -> None:
    """Say that pictures are not this, so that no model gives them the tag."""
    _report(collection.tags.reject(name, paths), as_json)


@subcommand("delete")
@click.argument("name")
def delete(collection: "cbir.Collection", name: str, as_json: bool) -> None:
    """Take a tag, and those nested in it, from every picture."""
    _report(collection.tags.delete(name), as_json)


@subcommand("rename")
@click.argument("old")
@click.argument("new")
def rename(collection: "cbir.Collection", old: str, new: str, as_json: bool) -> None:
    """Rename a tag with those nested in it, or merge it into another."""
    _report(collection.tags.rename(old, new), as_json)


@subcommand("copy")
@click.argument("source")
@paths_argument
def copy(collection: "cbir.Collection", source: str, paths: tuple[str, ...], as_json: bool) -> None:
    """Add the tags of the picture SOURCE to others."""
    _report(collection.tags.copy(source, paths), as_json)


@subcommand("list")
@some_paths_argument
def list_(collection: "cbir.Collection", paths: tuple[str, ...], as_json: bool) -> None:
    """List the tags with how many files have each, or else the tags of some pictures."""
    if not paths:
        pictures = collection.tags.counts() if as_json else {}
        for name, files in collection.tags.counts(files=True).items():
            if as_json:
                print_json({"name": name, "files": files, "pictures": pictures.get(name, 0)})
            else:
                click.echo(f"{files:6}  {printable(name)}")
        return
    for path, tags in collection.tags.by_file(paths).items():
        if as_json:
            print_json({"path": path, "tags": tags})
        else:
            names = (f"{t.name} ({t.probability or 0:.2f})" if t.model else t.name for t in tags)
            click.echo(f"{printable(path)}: {printable('; '.join(names))}")


@subcommand("history")
def history(collection: "cbir.Collection", as_json: bool) -> None:
    """List the changes that can be undone, the latest first."""
    changes = collection.tags.history()
    for change in changes if as_json else ():
        print_json(change)
    if not as_json:
        print_table((c.id, c.time, f"{c.pictures} pictures", c.description) for c in changes)


@subcommand("undo")
@click.argument("change", metavar="[ID]", type=int, required=False)
def undo(collection: "cbir.Collection", change: int | None, as_json: bool) -> None:
    """Reverse the latest change, or one from `cbir tag history`."""
    _report(collection.tags.undo(change), as_json, "Undone")


@subcommand("import")
@click.argument("table", metavar="CSV", type=click.Path(path_type=Path))
@click.option(
    "--replace", is_flag=True, help="First remove the tags that were given by hand to its pictures."
)
def import_(collection: "cbir.Collection", table: Path, replace: bool, as_json: bool) -> None:
    """Add the tags in a table of paths and tags."""
    _report(collection.tags.import_table(table, replace=replace), as_json)


@subcommand("export")
@click.argument("table", metavar="CSV", type=FILE)
def export(collection: "cbir.Collection", table: Path, as_json: bool) -> None:
    """Write every tag to a table that `cbir tag import` reads. `-` is stdout."""
    rows = collection.tags.export_table(table)
    if as_json:
        print_json({"rows": rows})
    elif not is_stdout(table):
        click.echo(f"Wrote {rows} rows to {printable(table)}.")


@subcommand("held")
def held(collection: "cbir.Collection", as_json: bool) -> None:
    """List the tags of pictures that were overwritten, damaged or excluded."""
    found = collection.tags.held()
    for one in found:
        if as_json:
            print_json(one)
        else:
            where = ", ".join(map(printable, one.paths)) or "(its path is not known)"
            names = [*one.tags, *(f"not {name}" for name in one.rejected)]
            click.echo(f"{one.id:6}  {where}: {printable('; '.join(names))}")
    remedy = "`cbir tag restore` gives them back, and `cbir tag discard` drops them."
    click.echo(remedy if found else "No tags are held.", err=True)


@subcommand("restore")
@held_argument
@click.option("--to", metavar="PATH", help="The picture to get them, if it is elsewhere.")
def restore(
    collection: "cbir.Collection", held: tuple[str, ...], to: str | None, as_json: bool
) -> None:
    """Give held tags to the picture that is now at their path."""
    _report(collection.tags.restore(_held(collection, held), to), as_json)


@subcommand("discard")
@held_argument
def discard(collection: "cbir.Collection", held: tuple[str, ...], as_json: bool) -> None:
    """Drop held tags, so that `cbir prune` forgets their pictures."""
    _report(collection.tags.discard(_held(collection, held)), as_json)


@subcommand("write-xmp")
@some_paths_argument
@click.option("--no-models", is_flag=True, help="Write only the tags that people gave.")
@click.option("-n", "--dry-run", is_flag=True, help="List everything, and write nothing.")
@click.option("-y", "--yes", is_flag=True, help="Do not ask.")
def write_xmp(
    collection: "cbir.Collection",
    paths: tuple[str, ...],
    no_models: bool,
    dry_run: bool,
    yes: bool,
    as_json: bool,
) -> None:
    """Write tags into sidecars that digiKam, darktable and immich read.

    It says first what it will write. All else in a sidecar is kept, and no picture is touched.
    """

    def confirm(plan: "cbir.XmpReport") -> bool:
        click.echo(_describe(plan, LISTED), err=True)
        with suppress(click.Abort):
            return yes or click.confirm("Write them?", err=True)
        click.echo(err=True)
        return False

    report = collection.tags.write_xmp(
        paths or None, models=not no_models, dry_run=dry_run, confirm=confirm
    )
    limit = None if dry_run else LISTED
    for failure in report.skipped[:limit]:
        click.echo(f"Skipped {printable(failure.path)}: {failure.reason}", err=True)
    if as_json:
        print_json(report)
    elif dry_run:
        click.echo(_describe(report, None))
    elif report.sidecars and not report.written:
        click.echo("Nothing was written; answer y, or add --yes.")
    else:
        click.echo("Wrote {}; skipped {}.".format(*_counts(report)))


def _describe(plan: "cbir.XmpReport", limit: int | None) -> str:
    lines = [
        f"{'create' if one.is_new else 'update'}  {printable(one.sidecar)}  "
        + printable("  ".join([*(f"+{n}" for n in one.added), *(f"-{n}" for n in one.removed)]))
        for one in plan.sidecars[:limit]
    ]
    if limit and len(plan.sidecars) > limit:
        lines.append(f"and {len(plan.sidecars) - limit} more, which --dry-run lists")
    total = "To write: {}. To skip: {}.".format(*_counts(plan))
    return "\n".join([*lines, total])


def _counts(report: "cbir.XmpReport") -> tuple[str, str]:
    return counted(len(report.sidecars), "sidecar"), counted(len(report.skipped), "file")
