"""The `cbir` command. Each subcommand is imported only when it runs."""

import atexit
import gc
import importlib
import io
import logging
import sys
from typing import Any

import click
from click.shell_completion import CompletionItem

from cbir.errors import CbirError

# Name: the module that defines `command`, and the line for `cbir --help`.
COMMANDS = {
    "index": ("cbir.indexer.command", "Add folders of pictures to a collection, or update it."),
    "add": ("cbir.indexer.add_command", "Copy single pictures into a collection."),
    "remove": ("cbir.cli.remove", "Take pictures out of a collection, and leave their files."),
    "search": ("cbir.cli.search", "Find the pictures most like an example, or some words."),
    "list": ("cbir.cli.listing", "List the pictures that pass some filters."),
    "serve": ("cbir.web.command", "Search in the browser."),
    "status": ("cbir.cli.status", "Show what a collection holds, and what could not be read."),
    "check": ("cbir.cli.check", "Verify a collection, and repair its search index."),
    "prune": ("cbir.cli.prune", "Forget the files that are gone, after saying which."),
    "export": ("cbir.cli.export", "Write vectors and metadata for NumPy and pandas."),
    "features": (
        "cbir.cli.features",
        "List what pictures are compared by, or print their vectors.",
    ),
    "rank": ("cbir.cli.rank", "Rank features by how well they separate your classes."),
    "groups": ("cbir.cli.groups", "Cluster the pictures by what they show."),
    "audit": ("cbir.cli.audit", "List blurry, dark, outlying and other doubtful pictures."),
    "teach": ("cbir.cli.teach", "Teach a tag by answering yes or no, and apply it."),
    "train": ("cbir.cli.train", "Train a classifier on folders of examples."),
    "classify": ("cbir.cli.classify", "Label pictures, or a whole collection, with a model."),
    "tag": ("cbir.cli.tag", "Add, remove and list tags, and write them into XMP sidecars."),
    "duplicates": ("cbir.cli.duplicates", "List the groups of copies in a collection."),
    "match": ("cbir.cli.match", "Find the geometry between two pictures."),
    "flight": ("cbir.cli.flight", "Match the frames of an aerial flight, for COLMAP."),
    "stereo": ("cbir.cli.stereo", "Turn a stereo pair into a disparity map and a point cloud."),
    "learn": ("cbir.cli.learn", "Fit search weights, a vocabulary or a hash to your own pictures."),
    "evaluate": ("cbir.cli.evaluate", "Measure quality on pictures whose right answers are known."),
}
INTERRUPTED = 130


class TextOrPath(click.types.StringParamType):
    """Much free text here may be a path, and Click would stop the shell from completing it."""

    def shell_complete(
        self, ctx: click.Context, param: click.Parameter, incomplete: str
    ) -> list[CompletionItem]:
        return [CompletionItem(incomplete, type="file")]


def _complete_text_as_paths(command: click.Command) -> None:
    for param in command.params:
        if param.type is click.STRING:
            param.type = TextOrPath()
    for subcommand in getattr(command, "commands", {}).values():
        _complete_text_as_paths(subcommand)


class LazyGroup(click.Group):
    """Its commands are stand-ins, which are enough for help, completion and "Did you mean"."""

    def main(self, *arguments: Any, **options: Any) -> Any:
        options["windows_expand_args"] = False
        return super().main(*arguments, **options)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, command, rest = super().resolve_command(ctx, args)
        if name:
            command = importlib.import_module(COMMANDS[name][0]).command
            _complete_text_as_paths(command)
            if sys.platform == "win32":
                from cbir.cli.wildcards import expand_wildcards

                rest = expand_wildcards(command, rest)
        return name, command, rest

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # Click ends quietly when a pager closes.
        except CbirError as error:
            raise click.ClickException(str(error)) from error
        except OSError as error:
            from cbir._util.files import explain

            raise click.ClickException(explain(error)) from error
        except KeyboardInterrupt:
            click.echo("Interrupted.", err=True)
            ctx.exit(INTERRUPTED)


class StderrHandler(logging.Handler):
    """Looks stderr up for each message, because a progress bar replaces it while it runs."""

    def emit(self, record: logging.LogRecord) -> None:
        print(record.getMessage(), file=sys.stderr)


@click.group(
    cls=LazyGroup,
    commands=[click.Command(name, short_help=line) for name, (_, line) in COMMANDS.items()],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="cbir")
def main() -> None:
    """Search your own pictures by their content.

    Start with `cbir index FOLDER`. Then use `cbir search PICTURE`, or `cbir serve` for the browser.
    """
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Its encoding may lack a name's script.
    # Python's last collections walk every object of every library: a fifth of a search's time.
    atexit.register(gc.freeze)
    gc.set_threshold(*gc.get_threshold()[:2], 100)  # So do the full ones while they are imported.
    log = logging.getLogger("cbir")
    log.handlers, log.propagate = [StderrHandler()], False
    log.setLevel(logging.INFO)
