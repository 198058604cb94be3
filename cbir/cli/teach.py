"""`cbir teach`"""

from typing import Any

import click

import cbir
from cbir._util.files import printable
from cbir.classification.teaching import QUESTIONS, WORDS
from cbir.cli.common import collection_option, json_option, model_option, print_json
from cbir.cli.options import declared_options


@click.command("teach")
@click.argument("name", required=False)
@click.argument("examples", metavar="[EXAMPLE]...", nargs=-1)
@collection_option
@click.option(
    "--no", multiple=True, metavar="PATH", help="A picture that does not belong. May be repeated."
)
@click.option(
    "--like-group",
    metavar="PATH",
    help="Take as examples the group of `cbir groups` that has this picture.",
)
@declared_options(WORDS, QUESTIONS)
@click.option("--apply", is_flag=True, help="Tag the pictures that fit, and new ones from now on.")
@click.option("--stop", is_flag=True, help="Stop tagging new pictures. The tags so far stay.")
@model_option
@json_option
def command(
    name: str | None,
    examples: tuple[str, ...],
    folder: str | None,
    no: tuple[str, ...],
    like_group: str | None,
    options: dict[str, Any],
    apply: bool,
    stop: bool,
    as_json: bool,
) -> None:
    """Teach the tag NAME from examples, and list the pictures that it is least sure of.

    Answer by running it again, with those that belong as EXAMPLEs and the others as --no. Without
    a NAME, list the categories and models that are applied to new pictures.
    """
    teaches = examples or no or like_group or apply or options["words"]
    if (name is None and (teaches or stop)) or (stop and teaches):
        raise click.UsageError("Give a NAME, and either teach it or --stop it.")
    with cbir.Collection(folder) as collection:
        if name is None:
            _print_applied(cbir.applied_classifiers(collection), as_json)
        elif stop:
            change = cbir.stop_applying(name, collection)
            print_json(change) if as_json else click.echo(f"Done: {change.description}.")
        else:
            category = cbir.Category(name, collection, words=options["words"])
            group = collection.group_of(like_group).ids if like_group else []
            category.answer([*examples, *group], no)
            if apply:
                category.apply()
            lesson = category.lesson(0 if apply else options["k"])
            print_json(lesson) if as_json else _print_lesson(lesson, apply)


def _print_applied(applied: dict[str, list[str]], as_json: bool) -> None:
    for kind, names in zip(("category", "model"), applied.values(), strict=True):
        for name in names:
            print_json({"name": name, "kind": kind}) if as_json else click.echo(f"{kind:9} {name}")
    if not any(applied.values()):
        click.echo("Nothing is applied to new pictures.", err=True)


def _print_lesson(lesson: "cbir.Lesson", was_applied: bool) -> None:
    verb = "It tagged" if was_applied else "It would tag"
    click.echo(f"{lesson.name}: {lesson.yes} yes, {lesson.no} no. {verb} {lesson.matches:,} more.")
    if lesson.precision is None:
        click.echo("It cannot yet tell how good it is.")
    else:
        click.echo(
            f"It estimates that {lesson.precision:.0%} of those are right, "
            f"and that it finds {lesson.recall:.0%}."
        )
    if lesson.questions:
        click.echo("Do these belong?")
    for question in lesson.questions:
        click.echo(f"  {printable(question.path)}")
