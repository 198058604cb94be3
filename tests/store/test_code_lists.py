import numpy as np
import pytest
from PIL import Image

from cbir.indexer import index
from cbir.search.shortlist import shortlist
from cbir.store.code_lists import CodeLists

COUNT = 70


@pytest.fixture
def listed(collection, tmp_path, monkeypatch):
    """Two files of lists for 32 pictures each, and six pictures after them."""
    for name, value in {
        "segments.SEGMENT_ROWS": (16, 4),
        "code_lists.LISTED_ROWS": 32,
        "code_lists.LEAST_LISTED": 64,
        "code_lists.LIST_COUNT": 4,
        "code_lists.VISITED_LISTS": 1,
        "snapshot.LISTED_ROWS": 32,
        "snapshot.PICTURES_PER_CANDIDATE": 1,
    }.items():
        monkeypatch.setattr(f"cbir.store.{name}", value)
    (folder := tmp_path / "noise").mkdir()
    for number, cells in enumerate(np.random.default_rng(0).integers(0, 256, (COUNT, 3, 3, 3))):
        Image.fromarray(np.uint8(cells)).resize((32, 32)).save(folder / f"{number}.png")
    index(collection, folder, profile="classic")
    return collection


def _shortlist(collection, id_, size, factors=1):
    snapshot = collection.store().snapshot()
    embedding = snapshot.embeddings(np.array([id_]))[0]
    return shortlist(snapshot, embedding, snapshot.generation.weights * factors, size).tolist()


def test_lists_find_each_picture_and_are_mended_by_check(listed):
    snapshot = listed.store().snapshot()
    files = snapshot.code_files(snapshot.generation.weights, 10)
    assert [isinstance(file, CodeLists) for file in files] == [True, True, False, False]
    assert all(id_ in _shortlist(listed, id_, 2) for id_ in range(1, COUNT + 1))
    everything = list(range(1, COUNT + 1))
    assert len(_shortlist(listed, 1, COUNT)) < COUNT
    assert _shortlist(listed, 1, COUNT + 1) == _shortlist(listed, 1, COUNT, 2) == everything

    listed.close()
    del snapshot, files
    [path] = listed.folder.glob("segments/*/1-32.faiss")
    path.write_bytes(path.read_bytes()[:-9] + bytes(9))
    assert [lists.ids for lists in listed.store().snapshot().code_lists] == [range(33, 65)]
    assert 5 in _shortlist(listed, 5, 2)
    assert "checksum" in str(listed.check().problems)
    assert len(listed.twin().store().snapshot().code_lists) == 2


def test_filters_and_removals_hold_beyond_the_visited_lists(listed, monkeypatch):
    monkeypatch.setattr("cbir.search.ranking.POOL_SIZE", 2)
    monkeypatch.setattr("cbir.search.ranking.FEW", 0)
    monkeypatch.setattr("cbir.search.vectors.QueryVector.__init__.__defaults__", (4, None))
    first, second = listed.search(1, 2)
    listed.remove(second.id)
    assert second.id not in [hit.id for hit in listed.search(1, 2)]
    furthest = listed.search(1, COUNT)[-1]
    listed.tags.add("far", furthest.id)
    assert first.id == 1
    assert [hit.id for hit in listed.search(1, 2, label="far")] == [furthest.id]
