"""Options and output that the commands share."""

import dataclasses
import json
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import click

from cbir._util.files import printable
from cbir._util.model_folder import set_model_dir
from cbir.errors import CbirError


def not_empty(context: click.Context, option: click.Parameter, path: str | None) -> str | None:
    """A script's unset variable must not stand for the default, which a command may change."""
    if path == "":
        raise click.BadParameter("it is empty; name one, or leave it out")
    return path


collection_option = click.option(
    "-c",
    "--collection",
    "folder",
    type=click.Path(),
    callback=not_empty,
    metavar="DIR",
    help="The collection's folder, or a postgresql:// URL. "
    "Default: $CBIR_COLLECTION, or your data folder.",
)


def claim_stdout(context: click.Context, option: str) -> None:
    """Only one option may say what stdout carries."""
    if (first := context.meta.setdefault("cbir.stdout", option)) != option:
        raise click.UsageError(f"`{first}` and `{option}` both write to stdout; keep one.", context)


def _use_json(context: click.Context, option: click.Parameter, chosen: bool) -> bool:
    if chosen:
        claim_stdout(context, "--json")
    return chosen


def _use_paths(context: click.Context, option: click.Parameter, chosen: bool) -> None:
    end = context.params.setdefault("path_end", None)
    if chosen:
        claim_stdout(context, "--paths")
        context.params["path_end"] = b"\0" if option.name == "null" else end or b"\n"


def paths_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds `--paths` and `-0`. The command gets `path_end` for `print_paths`, or None."""
    flag = partial(click.option, is_flag=True, expose_value=False, callback=_use_paths)
    null = flag("-0", "--null", help="As --paths, each ended by a null byte, for `xargs -0`.")
    return flag("--paths", help="Print only the paths, one on each line.")(null(command))


json_option = click.option(
    "--json", "as_json", is_flag=True, callback=_use_json, help="Print JSON Lines."
)
labels_option = click.option(
    "--labels",
    type=click.Path(path_type=Path),
    metavar="CSV",
    help="Take labels from a table of paths and labels.",
)


def _use_model_folder(context: click.Context, option: click.Parameter, folder: str | None) -> None:
    if folder:
        set_model_dir(folder)


model_option = click.option(
    "--model-dir",
    metavar="DIR",
    expose_value=False,
    callback=_use_model_folder,
    help="Read the neural networks from this folder, and download nothing.",
)


def print_json(value: Any) -> None:
    """One line of ASCII, so that any file name survives any terminal."""
    click.echo(json.dumps(value, default=dataclasses.asdict))


def print_paths(results: Iterable[Any], end: bytes) -> None:
    """The exact bytes of each result's `path`, for another program. Missing files are left out."""
    missing, on_terminal = 0, sys.stdout.isatty()
    for result in results:
        if getattr(result, "missing", False):
            missing += 1
            continue
        path = printable(result.path) if on_terminal else result.path
        if end == b"\n" and "\n" in path:  # Its pieces would be taken for other files.
            raise CbirError(f"{printable(path)} has a line break in its name; use -0.")
        sys.stdout.buffer.write(os.fsencode(path) + end)
    sys.stdout.buffer.flush()
    if missing:
        click.echo(f"Missing files that were left out: {missing}", err=True)


def print_table(rows: Iterable[Sequence[object]]) -> None:
    cells = [[str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        click.echo("  ".join(map(str.ljust, row, widths)).rstrip())


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[int, int], None]]:
    """Yields a function of (done, total) that draws a bar, with rate and time left, on stderr."""
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

    console = Console(stderr=True)
    with Progress(
        label,
        BarColumn(),
        MofNCompleteColumn(),
        "{task.fields[rate]}",
        TimeRemainingColumn(),
        console=console,
        transient=True,
        refresh_per_second=2,
        redirect_stdout=False,
        disable=not console.is_terminal,
    ) as bar:
        task = bar.add_task(label, total=None, rate="")

        def advance(done: int, total: int) -> None:
            speed = bar.tasks[0].speed
            bar.update(task, completed=done, total=total, rate=f"{speed:.0f}/s" if speed else "")

        yield advance
