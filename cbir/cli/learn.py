"""`cbir learn`"""

from pathlib import Path

import click

import cbir
from cbir.cli.common import collection_option, json_option, labels_option, print_json, print_table
from cbir.cli.learn_hash import hash_
from cbir.cli.learn_stereo import stereo
from cbir.cli.learn_vocabulary import vocabulary


@click.group("learn")
def command() -> None:
    """Train cbir's components on your own pictures."""


command.add_command(hash_)
command.add_command(stereo)
command.add_command(vocabulary)


@command.command()
@collection_option
@click.option("--folders", is_flag=True, help="Take each picture's folder as its label.")
@click.option("--tags", is_flag=True, help="Take the tags that people have given as labels.")
@labels_option
@click.option("--replace", is_flag=True, help="Put these labels in place of those given before.")
@click.option("--forget", is_flag=True, help="Drop the labels given before, and learn without.")
@json_option
def weights(
    folder: str | None,
    folders: bool,
    tags: bool,
    labels: Path | None,
    replace: bool,
    forget: bool,
    as_json: bool,
) -> None:
    """Learn how much each feature counts in a search. Labels that you give are remembered."""
    if folders + tags + forget + (labels is not None) > 1:
        raise click.UsageError("Choose one of --folders, --tags, --labels and --forget.")
    with cbir.Collection(folder) as collection:
        learned = collection.learn_weights(
            labels, from_folders=folders, from_tags=tags, forget=forget, replace=replace
        )
    if as_json:
        print_json({"weights": learned})
    else:
        print_table((f"{weight:.3f}", name) for name, weight in learned.items())
