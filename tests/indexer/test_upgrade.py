"""What a collection of 0.1.0 gains on its next run."""

from io import BytesIO

import imagecodecs
import numpy as np
import pytest
import sqlalchemy as sa
from annotating import bag, xmp
from PIL import Image, ImageDraw
from sourcing import pack, run

from cbir import Collection
from cbir.features import extraction
from cbir.images import redrawing, samples
from cbir.store import schema
from cbir.store.database import upgrade


@pytest.mark.databases
def test_metadata_and_white_art(collection, photos, monkeypatch):
    for name, ink in (("white", "white"), ("black", "black")):
        art = Image.new("RGBA", (96, 64))
        ImageDraw.Draw(art).ellipse((20, 5, 76, 59), None, ink, 5)
        art.save(photos / f"{name}.png")
    packet = xmp(bag("lr:hierarchicalSubject", "Nature|Birds"), 'xmp:Rating="3"').encode()
    Image.open(photos / "0.png").save(photos / "birds.jpg", xmp=packet)
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr(samples, "on_backdrop", lambda on_white, opacity: on_white)
        run(collection, photos)
    with collection.store().catalogue.engine.begin() as connection:
        connection.execute(schema.keywords.delete())
        connection.execute(schema.details.update().values(version=0, rating=sa.null()))
    (white,) = collection.files(folder=photos / "white.png")
    collection.tags.add("logo", white.id)

    decoded, decode = [], redrawing.decode
    with monkeypatch.context() as patch:
        patch.delattr(extraction, "decode")
        patch.setattr(
            redrawing, "decode", lambda *given: decoded.append(given[1:]) or decode(*given)
        )
        assert run(collection) == run(collection) == {"unchanged": 7}
    assert len(list(filter(None, decoded))) == 2  # Only the two that are transparent.
    assert [entry.path for entry in collection.files(keyword="birds", rating=3)] == [
        str(photos / "birds.jpg")
    ]
    assert np.ptp(Image.open(BytesIO(collection.thumbnail(white.id))).convert("L")) > 150
    hit = collection.search(Image.open(photos / "white.png"), label="logo")[0]
    assert hit.similarity > 0.99


def test_what_was_refused_or_ignored_is_looked_at_again(collection, photos):

    picture = Image.open(photos / "0.png")
    picture.save(unended := BytesIO(), "JPEG")
    files = {
        "a.jpg": unended.getvalue()[:-2],
        "a.xmp": xmp(bag("dc:subject", "Sea")).encode(),
        "b.jxl": imagecodecs.jpegxl_encode(np.array(picture), effort=1),
    }
    for name, content in files.items():
        (photos / name).write_bytes(content)
    pack(photos / "c.zip", files)
    run(collection, photos)
    with collection.store().catalogue.engine.connect() as connection:
        rows = connection.execute(sa.select(schema.locations)).mappings().all()

    # The same stamps, in a catalogue of 0.1.0 that could read none of these.
    (folder := photos.with_name("old")).mkdir()
    engine = sa.create_engine(f"sqlite:///{folder / 'catalogue.sqlite'}")
    with engine.begin() as connection:
        upgrade(connection, "0003")
        states = {b".jpg": "failed", b".xmp": "ignored", b".jxl": "ignored", b".zip": "archive"}
        old = [
            {**row, "content_id": None, "state": state}
            for row in rows
            if (state := states.get(row["path"][-4:]))
        ]
        connection.execute(schema.locations.insert(), old)
    engine.dispose()
    with Collection(folder) as upgraded:
        assert run(upgraded, photos) == {"indexed": 8}
        assert len(list(upgraded.files(keyword="sea"))) == 2


@pytest.mark.parametrize(("label", "name"), [("black / white", "black/white"), ("/", "-")])
def test_a_released_label_can_be_named(tmp_path, label, name):
    engine = sa.create_engine(f"sqlite:///{tmp_path / 'catalogue.sqlite'}")
    with engine.begin() as connection:
        upgrade(connection, "0003")
        connection.exec_driver_sql("INSERT INTO contents VALUES (1, x'00', 1, 1)")
        connection.exec_driver_sql("INSERT INTO labels VALUES (1, 'user', ?, NULL)", (label,))
    engine.dispose()
    with Collection(tmp_path) as upgraded:
        assert upgraded.tags.rename(name, "plain").pictures == 1
