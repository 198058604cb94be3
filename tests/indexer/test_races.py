"""`add` and `remove` take no writer's lock, so they can come between any two steps of a writer."""

import hashlib
import os
from functools import partialmethod

import pytest

import cbir
from cbir.indexer import add, index
from cbir.indexer.writer import Writer
from cbir.sources.folders import Walker
from cbir.store import pruning
from cbir.store.locations import Locations

pytestmark = pytest.mark.databases


@pytest.fixture
def before(monkeypatch):
    """`before(owner, name, act)` acts once, ahead of the first call whose last argument is true."""

    def arrange(owner, name, act):
        real = getattr(owner, name)

        def late(*arguments):
            if arguments[-1]:
                monkeypatch.setattr(owner, name, real)
                act()
            return real(*arguments)

        monkeypatch.setattr(owner, name, late)

    return arrange


@pytest.fixture
def other(indexed):
    with cbir.Collection() as other:
        yield other


@pytest.fixture
def gone(indexed, photos):
    """The bytes of `0.png`, which is missing."""
    content = (photos / "0.png").read_bytes()
    (photos / "0.png").unlink()
    index(indexed)
    return content


def is_found(collection, content):
    best = collection.search(content)[0]
    return best.similarity > 0.999 and not best.missing


def test_a_picture_is_added_again_as_prune_forgets_it(indexed, other, gone, before):
    before(pruning, "lock_contents", lambda: add(other, gone))
    assert indexed.prune().pictures == 0
    assert is_found(indexed, gone) and indexed.check().problems == []


def test_a_kept_file_is_put_back_as_prune_forgets_it(indexed, other, photos, gone, before):
    kept = add(indexed, gone)
    add(indexed, photos / "1.png")
    os.remove(kept.path)
    index(indexed)
    before(pruning, "lock_contents", lambda: add(other, gone))
    assert kept.path not in indexed.prune().missing
    assert is_found(indexed, gone)


def test_prune_forgets_a_picture_as_it_is_added_again(indexed, other, gone, before):
    before(Writer, "commit", other.prune)
    add(indexed, gone, tags="back")
    assert is_found(indexed, gone) and indexed.tags.counts() == {"back": 1}


def test_a_picture_is_removed_as_prune_forgets_it(indexed, other, photos, gone, before):
    before(pruning, "lock_contents", lambda: other.remove(photos / "0.png"))
    assert not indexed.prune().forgotten
    assert indexed.status().pictures == 3 and indexed.check().sound


@pytest.mark.parametrize("is_added", [False, True])
def test_a_picture_is_removed_as_it_gains_a_family(
    indexed, other, photos, make_picture, tmp_path, before, is_added
):
    doomed = (
        add(indexed, make_picture(tmp_path / "new.png", 9)).path if is_added else photos / "0.png"
    )
    for name in set(os.listdir(photos)) - {"0.png"}:
        indexed.remove(photos / name)
    if is_added:
        indexed.remove(photos / "0.png")
    before(Writer, "commit", lambda: other.remove(doomed))
    index(indexed, detail=True)
    index(indexed)
    assert indexed.browse() == []


def test_a_picture_that_is_added_during_a_scan_is_not_missing(
    indexed, other, photos, make_picture, tmp_path, monkeypatch
):
    contents = [make_picture(tmp_path / f"{seed}.png", seed).read_bytes() for seed in range(9, 14)]
    contents.sort(key=lambda content: hashlib.sha256(content).digest())
    for content in contents[:-1]:
        add(indexed, content)
    files = Walker.files

    def add_after_listing(self, root):
        for number, file in enumerate(files(self, root)):
            if not number and root == indexed.store().added.root:
                add(other, contents[-1])
            yield file

    monkeypatch.setattr(Walker, "files", add_after_listing)
    monkeypatch.setattr(Locations, "rows", partialmethod(Locations.rows, page=2))
    assert index(indexed).missing == 0
    assert is_found(indexed, contents[-1])
