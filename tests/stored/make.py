"""Store all that a release writes, for every later one to open.

Run `python tests/stored/make.py NUMBER` with that release installed, and commit the folder that it
makes. Only that release's own code may make its folder again.

Beside the pictures, `stored.tar.xz` holds the following. Packed, they cannot be opened in place,
which would migrate them, and the arrays that they share take room only once.

- `collection` has the `default` profile, both kinds of label, a failure and a missing file.
- `custom` was indexed with `own.vocabulary` and `own.hash`, and then given `ranked.json`.
- `organised`, from 0.2.0 on, has everything else that a collection can hold.
- `scenes.model` was trained with the `default` profile, and `pyramid.model` with the vocabulary.
- `answers.json` has the similarities and probabilities that the release itself gave.

The collections believe their pictures to be in `/pictures`.
"""

import json
import lzma
import os
import shutil
import sqlite3
import sys
import tarfile
import zipfile
from contextlib import chdir, closing
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import ExifTags, Image, ImageDraw

import cbir
from cbir.cli import main as command_line
from cbir.store import segments

#: Few enough for these collections to have a segment file.
SEGMENT_ROWS = (8,)
SIZE_PX = (128, 96)
EACH = 3
#: The ground and the ink of each class.
COLOURS = {
    "lines": ((240, 220, 120), (170, 40, 30)),
    "shapes/boxes": ((30, 40, 90), (150, 200, 250)),
    "shapes/discs": ((225, 240, 225), (30, 130, 60)),
}
XMP = (
    '<x:xmpmeta xmlns:x="adobe:ns:meta/" xmlns:dc="http://purl.org/dc/elements/1.1/"'
    ' xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#"><rdf:RDF><rdf:Description>'
    "<dc:subject><rdf:Bag><rdf:li>été</rdf:li></rdf:Bag></dc:subject>"
    "</rdf:Description></rdf:RDF></x:xmpmeta>"
)
RATING = 'xmlns:xmp="http://ns.adobe.com/xap/1.0/" xmp:Rating="4"'


def draw(path: Path, label: str, seed: int, **metadata: object) -> None:
    random = np.random.default_rng([seed, *label.encode()])
    ground, ink = COLOURS[label]
    picture = Image.new("RGB", SIZE_PX, ground)
    pen = ImageDraw.Draw(picture)
    shape = {"lines": pen.line, "shapes/boxes": pen.rectangle, "shapes/discs": pen.ellipse}[label]
    for _ in range(45):
        corner, side = random.integers(-5, SIZE_PX), random.integers(5, 22)
        shade = np.clip(np.add(ink, random.integers(-70, 70)), 0, 255)
        shape([*corner.tolist(), *(corner + side).tolist()], tuple(shade.tolist()), width=3)
    path.parent.mkdir(parents=True, exist_ok=True)
    picture.save(path, quality=60, **metadata)


def draw_all(release: Path) -> None:
    for label in COLOURS:
        draw(release / "queries" / f"{label}.jpg", label, EACH)
        for seed in range(EACH):
            draw(release / "pictures" / label / f"{seed}.jpg", label, seed)
    exif = Image.Exif()
    exif[ExifTags.IFD.Exif] = {ExifTags.Base.DateTimeOriginal: "2020:05:17 12:00:00"}
    exif[ExifTags.IFD.GPSInfo] = {1: "N", 2: (48.0, 30.0, 0.0), 3: "E", 4: (2.0, 15.0, 0.0)}
    draw(release / "pictures" / "lines" / "0.jpg", "lines", 0, exif=exif, xmp=XMP.encode())


def run(collection: str | None, *words: object) -> None:
    """Commands, because they change less between releases than the modules do."""
    options = ["-c", collection] if collection else []
    assert not command_line([*map(str, words), *options], standalone_mode=False), words


def fill_default(out: Path) -> None:
    run("collection", "train", "pictures", "-o", out / "scenes.model")
    Path("pictures/empty.jpg").touch()
    with cbir.Collection("collection") as collection:
        cbir.indexer.index(collection, "pictures")
        collection.learn_weights(from_folders=True)
        predictions = cbir.classify_collection(cbir.load_model(out / "scenes.model"), collection)
        answers = {
            "probabilities": sorted(round(float(one.probability), 4) for one in predictions),
            "similarities": {hit.id: round(hit.similarity, 4) for hit in collection.search(1, k=9)},
            "weights": collection.status().weights,
        }
        Path("pictures/lines/2.jpg").unlink()
        cbir.indexer.index(collection)
    (out / "answers.json").write_text(json.dumps(answers, indent=1, sort_keys=True) + "\n")


def fill_custom(out: Path) -> None:
    vocabulary, ranked = ["--vocabulary", out / "own.vocabulary"], out / "ranked.json"
    for kind in ("vocabulary", "hash"):
        run(None, "learn", kind, "pictures", "-o", out / f"own.{kind}")
    own_hash = ["--hash", out / "own.hash"]
    run("custom", "index", "pictures", "--profile", "classic", *vocabulary, *own_hash)
    run("custom", "rank", "-o", ranked)
    run("custom", "index", "--profile", ranked)
    pyramid = ["--features", "spm", "--profile", "classic", "-o", out / "pyramid.model"]
    run("custom", "train", "pictures", *pyramid, *vocabulary)


def fill_organised(out: Path) -> None:
    """With two families, as what is fitted to all of them takes megabytes."""
    pictures, name = Path("pictures"), "organised"
    few = {"format": 1, "name": "few", "families": {"hsv_moments": None, "tamura": None}}
    Path("few.json").write_text(json.dumps(few))
    run(name, "train", pictures, "--profile", "few.json", "-o", "kept.model")
    pages = [Image.open(f"queries/{label}.jpg") for label in COLOURS]
    pages[0].save(pictures / "pages.tif", save_all=True, append_images=pages[1:])
    rated = XMP.replace("<rdf:Description>", f"<rdf:Description {RATING}>")
    (pictures / "lines/1.xmp").write_text(rated.replace("été", "hiver"), encoding="utf-8")
    shutil.copy(pictures / "lines/0.jpg", pictures / "distinct.jpg")
    shutil.copy(pictures / "lines/2.jpg", pictures / "zz kept.jpg")
    with zipfile.ZipFile(pictures / "album.zip", "w") as archive:
        draw(Path("member.jpg"), "lines", 10)
        archive.write("member.jpg")
    for seed, file in enumerate(("overwritten.jpg", "removed.jpg", "excluded.jpg"), 11):
        draw(pictures / file, "shapes/discs", seed)
    run(name, "index", pictures, "--profile", "few.json", "--exclude", "excluded.*")

    boxes = sorted(pictures.glob("shapes/boxes/*"))
    rows = [f"{path.resolve()},{path.parent.name}" for path in pictures.glob("shapes/*/*")]
    Path("labels.csv").write_text("\n".join(["path,label", *rows]))
    run(name, "learn", "weights", "--labels", "labels.csv")
    run(name, "tag", "add", "people/Zoë", pictures / "lines/0.jpg", pictures / "overwritten.jpg")
    run(name, "tag", "reject", "lines", pictures / "lines/2.jpg")
    draw(pictures / "overwritten.jpg", "lines", 14)
    run(name, "remove", "--yes", pictures / "removed.jpg")
    run(name, "index")
    run(name, "duplicates", "--keep", pictures / "zz kept.jpg")
    pair = ["--distinct", pictures / "distinct.jpg", "--distinct", pictures / "lines/0.jpg"]
    run(name, "duplicates", *pair)
    run(name, "teach", "dark", *boxes[:2], "--no", pictures / "lines/0.jpg", "--apply")
    run(name, "classify", "kept.model", "--keep")
    run(name, "add", "queries/shapes/discs.jpg", "--tag", "added")
    run(name, "tag", "add", "mistake", boxes[0])


def hide_folder(catalogue: Path, folder: bytes) -> None:
    """Take this machine's folder off every path, and keep it in no free page either."""
    with closing(sqlite3.connect(catalogue, isolation_level=None)) as database:
        tables = database.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
        for (table,) in tables:
            for _, column, *_ in database.execute(f"PRAGMA table_info({table})").fetchall():
                for (old,) in database.execute(f'SELECT "{column}" FROM {table}').fetchall():
                    new = old.replace(folder, b"") if isinstance(old, bytes) else old
                    if isinstance(old, str):
                        new = old.replace(folder.decode(), "").replace(folder.hex(), "")
                    if new != old:
                        update = f'UPDATE {table} SET "{column}" = ? WHERE "{column}" = ?'
                        database.execute(update, (new, old))
        database.execute("VACUUM")


def keep(name: str, out: Path) -> None:
    """Without the lock files."""
    hide_folder(Path(name, "catalogue.sqlite"), os.fsencode(Path.cwd()))
    shutil.copytree(name, out / name, ignore=shutil.ignore_patterns("*.lock", "*.pid"))


def pack(out: Path, archive: Path, private: list[str]) -> None:
    # The filter's options suit arrays of four-byte numbers.
    filters = [{"id": lzma.FILTER_LZMA2, "lc": 2, "lp": 2}]
    with lzma.open(archive, "w", filters=filters) as file, tarfile.open(None, "w", file) as tar:
        for path in sorted(path for path in out.rglob("*") if path.is_file()):
            content, entry = path.read_bytes(), tarfile.TarInfo(path.relative_to(out).as_posix())
            assert not any(os.fsencode(folder) in content for folder in private), path
            entry.size = len(content)
            tar.addfile(entry, BytesIO(content))


def main(number: str) -> None:
    release = Path(__file__).resolve().with_name(number)
    release.mkdir()  # Refuses to write over one.
    draw_all(release)
    segments.SEGMENT_ROWS = SEGMENT_ROWS
    fillers = {"collection": fill_default, "custom": fill_custom}
    if number != "0.1.0":
        fillers["organised"] = fill_organised
    with TemporaryDirectory() as scratch:
        (out := Path(scratch, "out")).mkdir()
        for name, fill in fillers.items():
            with chdir(shutil.copytree(release, Path(scratch, name))):
                fill(out)
                keep(name, out)
        pack(out, release / "stored.tar.xz", [Path(scratch).name, str(release)])


if __name__ == "__main__":
    main(*sys.argv[1:])
