"""`cbir prune` spares an unplugged drive and a person's answers, and costs what it removes."""

import os
from pathlib import Path
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

from cbir.cli import main
from cbir.indexer import index
from cbir.store import fitting, schema, segments


@pytest.fixture
def drive(photos, make_picture, monkeypatch):
    """A folder in `photos`. It is another device while it holds `drive.txt`."""
    folder = photos / "usb"
    for seed, name in enumerate(["a.png", "trip/b.png"], 10):
        make_picture(folder / name, seed)
    (label := folder / "drive.txt").touch()

    def on_its_device(real):
        def status_of(path, **options):
            status = real(path, **options)
            is_inside = not isinstance(path, int) and Path(os.fsdecode(path)).is_relative_to(folder)
            if not (is_inside and os.access(label, os.F_OK)):
                return status
            fields = {name: getattr(status, name) for name in dir(status) if name[:3] == "st_"}
            return SimpleNamespace(**fields | {"st_dev": status.st_dev + 1})

        return status_of

    for name in ("stat", "lstat"):
        monkeypatch.setattr(os, name, on_its_device(getattr(os, name)))
    return folder


@pytest.mark.parametrize("leaves", ["nothing", "its mount point", "a stray picture"])
def test_a_drive_inside_a_source_is_kept_until_it_is_named(
    collection, photos, drive, make_picture, leaves
):
    index(collection, photos, profile="classic")
    drive.rename(photos.with_name("unplugged"))
    if leaves != "nothing":
        drive.mkdir()
    if leaves == "a stray picture":
        make_picture(drive / "stray.png", 12)
    (photos / "0.png").unlink()
    for _ in range(2):
        assert index(collection).missing == 3
    pruning = collection.prune(photos)
    assert (pruning.missing, pruning.absent) == ([str(photos / "0.png")], [str(drive)])
    assert not collection.prune().forgotten
    assert collection.prune(drive).pictures == 2


def test_a_drive_is_remembered_while_only_another_source_is_indexed(
    collection, photos, drive, make_picture
):
    other = make_picture(photos.with_name("other") / "c.png", 12).parent
    index(collection, [photos, other], profile="classic")
    drive.rename(photos.with_name("unplugged"))
    drive.mkdir()
    index(collection, other)
    assert index(collection).missing == 2
    pruning = collection.prune()
    assert (pruning.missing, pruning.absent) == ([], [str(drive)])


def test_what_is_deleted_from_a_drive_or_leaves_an_empty_folder_goes(
    collection, photos, drive, make_picture
):
    deleted = [make_picture(photos / "album" / "only.png", 12), drive / "trip" / "b.png"]
    index(collection, photos, profile="classic")
    for path in deleted:
        path.unlink()
    index(collection)
    pruning = collection.prune()
    assert (pruning.missing, pruning.absent) == (list(map(str, deleted)), [])


def test_an_empty_folder_may_be_a_drive_that_only_the_first_release_saw(collection, photos, drive):
    index(collection, photos, profile="classic")
    with collection.store().catalogue.engine.begin() as connection:
        connection.execute(schema.details.update().values(version=0))
        connection.execute(schema.settings.delete().filter_by(name="mount_points"))
    drive.rename(photos.with_name("unplugged"))
    drive.mkdir()
    (photos / "0.png").unlink()
    index(collection)
    pruning = collection.prune()
    assert (pruning.missing, pruning.absent) == ([str(photos / "0.png")], [str(drive)])


def test_a_rejection_counts_as_a_tag(indexed, photos, make_picture):
    deleted, overwritten = photos / "0.png", photos / "1.png"
    indexed.tags.reject("cat", [deleted, overwritten])
    deleted.unlink()
    make_picture(overwritten, 9)
    index(indexed)
    pruning = indexed.prune()
    assert (pruning.pictures, pruning.labelled, pruning.held) == (1, 1, 1)
    (held,) = indexed.tags.held()
    assert (held.paths, held.tags, held.rejected) == ([str(overwritten)], [], ["cat"])
    assert f"{overwritten}: not cat" in CliRunner().invoke(main, ["tag", "held"]).stdout
    indexed.tags.discard(held)
    assert indexed.prune().pictures == 1


def test_nothing_is_rebuilt_until_a_tenth_has_gone(collection, photos, make_picture, monkeypatch):
    monkeypatch.setattr(segments, "SEGMENT_ROWS", (4,))
    for seed in range(4, 16):
        make_picture(photos / f"{seed}.png", seed)
    index(collection, photos, profile="classic")
    state, paths = (
        collection.store().catalogue.state(),
        [collection.details(i).paths[0] for i in (1, 2)],
    )
    with monkeypatch.context() as patch:
        patch.delattr(fitting, "fit")
        patch.delattr(segments.Segment, "build")
        query = Path(paths[0]).rename(photos.with_name("query.png"))
        index(collection)
        assert collection.prune().pictures == 1
        assert index(collection).unchanged == 15
        assert sorted(hit.id for hit in collection.search(query, 99)) == list(range(2, 17))
        assert collection.check().problems == []
    assert collection.store().catalogue.state() == state
    os.remove(paths[1])
    index(collection)
    collection.prune()
    assert collection.store().catalogue.generation().fitted_count == 14
