"""Made-up pictures, and collections that never touch the user's own."""

import os
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import cbir
from cbir.indexer import index


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    monkeypatch.setenv("CBIR_COLLECTION", str(tmp_path / "collection"))


@pytest.fixture(scope="session")
def make_picture():
    """`make_picture(path, seed)` writes a PNG of soft blobs. Equal seeds give equal bytes."""

    def make(path: Path, seed: int, side_px: int = 64) -> Path:
        random = np.random.default_rng(seed)
        cells = random.integers(3, 12)
        blobs = random.normal(random.uniform(40, 215, 3), 50, (cells, cells, 3))
        picture = Image.fromarray(blobs.clip(0, 255).astype(np.uint8))
        path.parent.mkdir(parents=True, exist_ok=True)
        picture.resize((side_px, side_px), Image.Resampling.BICUBIC).save(path, "PNG")
        return path

    return make


@pytest.fixture
def photos(tmp_path, make_picture):
    """A folder with 0.png to 3.png."""
    for seed in range(4):
        make_picture(tmp_path / "photos" / f"{seed}.png", seed)
    return tmp_path / "photos"


@pytest.fixture
def collection(isolated):
    """The default collection, not yet made."""
    with cbir.Collection() as collection:
        yield collection


@pytest.fixture
def indexed(collection, photos):
    """The default collection, holding `photos`."""
    index(collection, photos, profile="classic")
    return collection


@pytest.fixture
def odd_paths(tmp_path, make_picture):
    """Pictures in one folder, whose names need care."""
    names = [b"caf\xe9", "写真 ü".encode(), b'a "b"\n\x1b[31m', b"<img src=x onerror=f()>'"]
    return [
        make_picture(tmp_path / "odd" / os.fsdecode(name + b".png"), seed)
        for seed, name in enumerate(names)
    ]
