"""Index some pictures, search them, and save a contact sheet. `make demo` runs this."""

import shlex
import shutil
import subprocess
import sys
from importlib.resources import files
from pathlib import Path

import click

import cbir

OUTPUT = Path("demo")
CBIR = Path(sys.executable).with_name("cbir")
SAMPLE_QUERY = "motorcycle_left.png"


def copy_samples(folder: Path) -> Path:
    """The pictures that come with scikit-image and scikit-learn."""
    folder.mkdir(parents=True, exist_ok=True)
    for shipped in (files("skimage") / "data", files("sklearn") / "datasets" / "images"):
        for path in Path(str(shipped)).iterdir():
            if path.suffix in (".png", ".jpg") and not (folder / path.name).exists():
                shutil.copy(path, folder)
    return folder


def run(*arguments: object) -> None:
    words = list(map(str, arguments))
    click.echo(f"$ cbir {shlex.join(words)}")
    if code := subprocess.run([CBIR, *words]).returncode:
        sys.exit(code)


@click.command()
@click.argument("images", required=False, type=click.Path(path_type=Path))
@click.option("--profile", default="default")
def main(images: Path | None, profile: str) -> None:
    folder, sheet = OUTPUT / ("collection" if images else "sample-collection"), OUTPUT / "hits.jpg"
    source = images or copy_samples(OUTPUT / "pictures")
    run("index", source, "-c", folder, "--profile", profile)
    with cbir.Collection(folder) as collection:
        queries = (
            [entry.path for entry in collection.browse(1)]
            if images
            else [str(source / SAMPLE_QUERY)]
        )
    if not queries:
        raise click.ClickException(f"{source} has no pictures; name another folder.")
    run("search", queries[0], "-c", folder, "--sheet", sheet)
    click.echo(f"\nThe hits are in {sheet}. For the web page, run:\n  {CBIR} serve -c {folder}")


if __name__ == "__main__":
    main()
