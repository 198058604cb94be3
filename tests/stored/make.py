"""Store a collection and a model of this release, for all later ones to open.

Run `python tests/stored/make.py` when releasing, and commit the folder that it makes. A folder
that has been released is never made again.
"""

import json
import os
import shutil
import sqlite3
import zipfile
from contextlib import closing
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import ExifTags, Image, ImageDraw

import cbir
from cbir.features.profiles import Profile

#: Where the stored collection believes its pictures to be.
SOURCE = "/pictures"
SIZE_PX = (128, 96)
EACH = 3
#: What is fitted to all the families takes megabytes, so the generation and the model use these.
FEW_FAMILIES = ["hsv_moments", "tamura"]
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


def fill(folder: Path, pictures: Path, model: Path) -> None:
    """All the default vectors, both kinds of label, a failure, and a missing file."""
    profile = pictures.with_name("few.json")
    profile.write_text(json.dumps(Profile("few", dict.fromkeys(FEW_FAMILIES)).to_dict()))
    with cbir.Collection(folder) as collection:
        cbir.train(pictures, model, features=FEW_FAMILIES, collection=collection)
        (pictures / "empty.jpg").touch()
        cbir.indexer.index(collection, pictures)
        cbir.indexer.index(collection, profile=profile)
        collection.learn_weights(from_folders=True)
        cbir.classify_collection(cbir.load_model(model), collection)
        (pictures / "lines" / "2.jpg").unlink()
        cbir.indexer.index(collection)


def hide_path(catalogue: Path, pictures: Path) -> None:
    """Put `SOURCE` in place of this machine's path, and keep that in no free page either."""
    with closing(sqlite3.connect(catalogue, isolation_level=None)) as database:
        for table in ("sources", "locations"):
            for (path,) in database.execute(f"SELECT path FROM {table}").fetchall():
                neutral = SOURCE.encode() + path.removeprefix(os.fsencode(pictures))
                database.execute(f"UPDATE {table} SET path = ? WHERE path = ?", (neutral, path))
        database.execute("VACUUM")


def main() -> None:
    release = Path(__file__).with_name(version("cbir"))
    release.mkdir()
    draw_all(release)
    with TemporaryDirectory() as name:
        scratch = Path(name).resolve()
        pictures = shutil.copytree(release / "pictures", scratch / "pictures")
        fill(scratch / "collection", pictures, release / "scenes.model")
        catalogue = scratch / "collection" / "catalogue.sqlite"
        hide_path(catalogue, pictures)
        # Zipped, it cannot be opened in place, which a later release would migrate.
        with zipfile.ZipFile(release / "collection.zip", "w", zipfile.ZIP_DEFLATED) as archive:
            archive.write(catalogue, catalogue.name)


if __name__ == "__main__":
    main()
