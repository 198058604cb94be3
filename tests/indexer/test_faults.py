"""A fault of cbir's own is never held against a picture, and never passes for success."""

import dataclasses
import shutil
import sys

import pytest
from click.testing import CliRunner
from PIL import Image
from sourcing import contents, pack

import cbir
from cbir.cli import main
from cbir.features.registry import families
from cbir.indexer import faults, index


@pytest.fixture
def trip(monkeypatch):
    """Has a family raise at the pictures that are narrower than some width. Lists those it saw."""
    family, seen = families()["tamura"], []

    def trip(error, below_px=9999):
        def extract(picture):
            seen.append(picture)
            if picture.original_size[0] < below_px:
                raise error
            return family.extract(picture)

        monkeypatch.setitem(families(), "tamura", dataclasses.replace(family, extract=extract))
        return seen

    return trip


@pytest.mark.parametrize("error", [RuntimeError("no locator"), PermissionError(13, "Denied")])
@pytest.mark.parametrize("command", ["index", "features", "rank"])
def test_a_command_fails_and_blames_no_file(photos, trip, error, command):
    trip(error)
    for label in "ab":  # `rank` looks at the labels before it reads a picture.
        shutil.copytree(photos, photos / label, ignore=shutil.ignore_patterns("a", "b"))
    given = photos / "0.png" if command == "features" else photos
    result = CliRunner().invoke(main, [command, str(given), "--profile", "classic"])
    assert result.exit_code == 1
    assert "cbir failed while computing tamura" in result.stderr
    assert "Cannot read" not in result.stderr


@pytest.mark.parametrize("kind", ["file", "member", "page"])
def test_the_rest_is_indexed_and_the_odd_one_on_the_next_run(
    collection, photos, make_picture, trip, tmp_path, kind
):
    small = make_picture(tmp_path / "apart" / "small.png", 9, side_px=16)
    if kind == "member":
        pack(photos / "small.zip", contents(small.parent))
    elif kind == "page":
        first = Image.open(make_picture(tmp_path / "first.png", 8))
        first.save(photos / "small.tif", save_all=True, append_images=[Image.open(small)])
    else:
        small.rename(photos / "small.png")
    trip(ZeroDivisionError(), below_px=20)
    with pytest.raises(cbir.InternalError, match=r"small.*ZeroDivisionError"):
        index(collection, photos, profile="classic")
    assert collection.status().failures == []
    assert len(collection.search(photos / "0.png")) == 4 + (kind == "page")
    seen = trip(None, below_px=0)
    seen.clear()
    index(collection)
    assert [picture.original_size for picture in seen] == [(16, 16)]


def test_a_fault_at_every_picture_stops_the_run_early(
    collection, photos, make_picture, trip, monkeypatch
):
    monkeypatch.setattr(faults, "MOST_IN_A_ROW", 2)
    monkeypatch.setattr("cbir.indexer.extract.BATCH_FILES", 2)
    for seed in range(4, 40):
        make_picture(photos / f"{seed}.png", seed)
    seen = trip(RuntimeError())
    with pytest.raises(cbir.InternalError):
        index(collection, photos, profile="classic", workers=1)
    assert len(seen) < 30


def test_a_library_that_cannot_be_loaded_does_not_condemn_its_files(indexed, photos, monkeypatch):
    Image.open(photos / "0.png").save(photos / "scan.tif")
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "cbir.images.read_tiff", None)
        patch.delattr("cbir.images.read_tiff", raising=False)
        with pytest.raises(cbir.InternalError, match="TIFF decoder"):
            index(indexed)
    assert index(indexed).indexed == 1
