import faiss
import numpy as np
import pytest

from cbir.matching.keypoints import Descriptors
from cbir.store import part_index


def _filed(ids, rows):
    index = part_index.new_index()
    part_index.add_pictures(index, ids, rows)
    return index


@pytest.mark.parametrize("first_bytes", [3, 256])  # Long lists in a sparse table, and a full one.
@pytest.mark.parametrize("shared_bytes", [0, 10**9])
def test_the_scan_finds_what_faiss_finds(first_bytes, shared_bytes, monkeypatch):
    monkeypatch.setattr(part_index, "SHARED_BYTES", shared_bytes)
    random = np.random.default_rng(0)
    rows = random.integers(1, 256, (100, 300, 36), np.uint8)
    rows[..., 0] = random.integers(0, first_bytes, rows.shape[:2])
    query = Descriptors(rows[:, 0, :32].copy(), random.random((100, 256), np.float32))
    indexes = [_filed(range(a + 1, b + 1), rows[a:b]) for a, b in ((0, 40), (40, 100))]
    lists = [faiss.serialize_index_binary(i) for i in (*indexes, part_index.new_index())]
    found = part_index.nearest_codes([*map(part_index.InvertedLists, lists)], query, 12)

    flips = (np.arange(1 << 14)[:, None] >> np.arange(13, -1, -1)) & 1
    margins = query.margins[:, :14]
    margins = np.where(margins > np.sort(margins)[:, [part_index.DOUBTFUL_BITS - 1]], 99, margins)
    own = query.values[:, :2].copy().view(">u2").astype(int) >> 2
    visited = own ^ np.argsort(margins @ flips.T, axis=1)[:, : part_index.VISITED_LISTS]
    codes, unused = query.values[:, part_index.KEPT].copy(), np.zeros(visited.shape, np.int32)
    distances, _ = _filed(range(1, 101), rows).search_preassigned(codes, 12, visited, unused)
    assert (found.distances == np.minimum(distances, part_index.CHANCE_BITS + 1)).all()
    assert ((found.content_ids > 0) == (distances <= part_index.CHANCE_BITS)).all()
    assert (found.content_ids[:, 0] == np.arange(1, 101)).all()
    assert (found.geometry[:, 0] == rows[:, 0, 32:]).all()


def test_lists_that_reach_past_their_buffer_are_refused():
    rows = np.ones((1, 300, 36), np.uint8)
    with pytest.raises(ValueError, match="do not fill"):
        part_index.InvertedLists(faiss.serialize_index_binary(_filed(range(1, 2), rows))[:-8])
