"""Keep a file's items from crowding the hits: tiles merge, and few pages or frames are shown."""

import math
from collections import Counter
from collections.abc import Mapping
from itertools import product
from operator import mul

import numpy as np

from cbir._util.kernels import kernel
from cbir.images.places import Box
from cbir.search.candidates import CandidateFilter
from cbir.search.neighbours import POOL_SIZE
from cbir.search.parts import VerifiedMatch
from cbir.search.ranking import Ranking, nearest, rank
from cbir.search.vectors import SHORTLIST_SIZE, QueryVector
from cbir.store.snapshot import Snapshot

#: A file gives this many pages or frames, or its share of a screen if there are few files.
MOST_OF_A_FILE = 3
SCREEN = 20
#: Boxes are one place if they share this much of the smaller, as diagonal neighbours do.
MERGED_SHARE = 0.2
#: A box does not hide one inside it that is smaller by more than this: a town is not its harbour.
MERGED_AREA_RATIO = 5
#: A tile that is less similar than the best by this share has about a third of its vote.
VOTE_SHARE = 0.08
#: More are ranked than are wanted, as places may yet merge once their boxes have moved.
SPARE = 10
#: Only this many of the best items are thinned for the pool, so that one shortlist fills it.
PATIENCE = SHORTLIST_SIZE - POOL_SIZE


def rank_places(
    snapshot: Snapshot,
    query_vector: QueryVector,
    count: int,
    accept: CandidateFilter,
    unfiltered: CandidateFilter,
) -> Ranking:
    """As `rank`, with enough that `count` are left once it is `thinned`."""
    if not accept.has_items:
        return rank(snapshot, query_vector, count, accept, accept.among, unfiltered=unfiltered)
    among, wanted = accept.among_items, count + SPARE
    scoring = _Spread(unfiltered, PATIENCE)
    quick = _Spread(accept, PATIENCE)
    groups = (quick if among is None else scoring).groups
    ranking = rank(
        snapshot, query_vector, wanted, quick, among, unfiltered=scoring, files_of=groups
    )
    if not quick.is_spent or quick.distinct(ranking.ids) >= wanted:
        return ranking
    deeper = nearest(snapshot, query_vector, wanted, _Spread(accept), among)[0]
    ids = np.union1d(ranking.ids, deeper)
    return rank(
        snapshot, query_vector, len(ids), accept, ids, unfiltered=scoring, files_of=scoring.groups
    )


def merged_boxes(
    snapshot: Snapshot,
    query_vector: QueryVector,
    ranking: Ranking,
    accept: CandidateFilter,
    verified: Mapping[int, VerifiedMatch],
) -> dict[int, Box]:
    """Where each tile's place lies, which is seldom just where the tile was cut.

    It is where the query was verified. Otherwise the tiles that overlap it vote, each by its
    similarity.
    """
    if not accept.has_items:
        return {}
    tiles = {
        id_: box
        for id_ in accept.places
        if (item := accept.items.get(id_)) and (box := item.place.box)
    }
    if not tiles:
        return {}
    similarities = snapshot.embeddings(np.array([*tiles])) @ query_vector.weighted(snapshot)
    seen = {
        (accept.items[id_].content_id, *box): similarity
        for (id_, box), similarity in zip(tiles.items(), similarities.tolist(), strict=True)
    }
    boxes = {}
    for id_ in filter(tiles.__contains__, ranking.ids.tolist()):
        file, (x, y, width, height) = accept.items[id_].content_id, tiles[id_]
        if id_ in verified:
            boxes[id_] = bounds(verified[id_].outline, tiles[id_])
            continue
        corners = product(
            (x - width // 2, x, x + width // 2), (y - height // 2, y, y + height // 2)
        )
        votes = {at: seen[key] for at in corners if (key := (file, *at, width, height)) in seen}
        best = max(votes.values())
        weights = [
            math.exp((own - best) / (VOTE_SHARE * abs(best) + 1e-6)) for own in votes.values()
        ]
        left, top = (
            round(sum(map(mul, edges, weights)) / sum(weights))
            for edges in zip(*votes, strict=True)
        )
        boxes[id_] = left, top, width, height
    return boxes


def thinned(ranking: Ranking, accept: CandidateFilter, boxes: Mapping[int, Box]) -> Ranking:
    """The final order and boxes decide what stays."""
    if not accept.has_items:
        return ranking
    spread = _Spread(accept)
    spread.judge(ids := ranking.ids.tolist(), boxes)
    return ranking[np.array([spread.verdicts.get(id_, True) for id_ in ids], bool)]


class _Spread:
    """Stands in for a `CandidateFilter` that is shown ids best first, and admits fewer.

    Once it has judged `patience` items, it admits the rest.
    """

    def __init__(self, accept: CandidateFilter, patience: int | None = None) -> None:
        self._accept, self._patience = accept, patience
        files = accept.file_count(SCREEN)
        self._most = max(MOST_OF_A_FILE, SCREEN // files) if files > 1 else np.inf
        self.verdicts: dict[int, bool] = {}
        self._counts: Counter[int] = Counter()
        #: The content id and box of each tile that was admitted.
        self._tiles = np.empty((0, 5), np.int64)

    def __call__(self, ids: list[int]) -> set[int]:
        accepted = self._accept(ids)
        self.judge([id_ for id_ in ids if id_ in accepted and id_ not in self.verdicts], {})
        return {id_ for id_ in accepted if self.verdicts.get(id_, True)}

    @property
    def is_spent(self) -> bool:
        return len(self.verdicts) == self._patience

    def distinct(self, ids: np.ndarray) -> int:
        """How many of these were admitted on their merits."""
        return sum(self.verdicts.get(id_, id_ not in self._accept.items) for id_ in ids.tolist())

    def groups(self, ids: np.ndarray) -> np.ndarray:
        """Items with one number say nothing new about each other. Distinct places in a map do."""

        def group(id_: int) -> int:
            item = self._accept.items.get(id_)
            is_distinct = item is None or (item.place.box and self.verdicts.get(id_))
            return id_ if item is None or is_distinct else item.content_id

        return np.array([*map(group, ids.tolist())])

    def judge(self, ids: list[int], boxes: Mapping[int, Box]) -> None:
        items = [item for id_ in ids if (item := self._accept.items.get(id_))]
        room = None if self._patience is None else self._patience - len(self.verdicts)
        tile_ids, rows = [], []
        for item in items[:room]:
            if box := item.place.box:
                tile_ids.append(item.id)
                rows.append((item.content_id, *boxes.get(item.id, box)))
            else:
                self._counts[item.content_id] += 1
                self.verdicts[item.id] = self._counts[item.content_id] <= self._most
        if rows:
            tiles = np.vstack([self._tiles, rows])
            kept = _distinct(tiles, len(self._tiles))
            self.verdicts.update(zip(tile_ids, kept[len(self._tiles) :].tolist(), strict=True))
            self._tiles = tiles[kept]


def bounds(outline: list[list[float]], tile: Box) -> Box:
    """In the file's pixels, of an outline that is in a tile's."""
    (left, top), (right, bottom) = np.rint([np.min(outline, 0), np.max(outline, 0)]).tolist()
    return int(left) + tile[0], int(top) + tile[1], int(right - left), int(bottom - top)


@kernel
def _distinct(tiles: np.ndarray, settled: int) -> np.ndarray:
    """Which tiles merge into none that stays before them. The first `settled` all stay."""
    kept = np.ones(len(tiles), np.bool_)
    for later in range(settled, len(tiles)):
        file, x, y, width, height = tiles[later]
        for earlier in range(later):
            if not kept[earlier] or tiles[earlier, 0] != file:
                continue
            _, left, top, across, down = tiles[earlier]
            shared = max(min(x + width, left + across) - max(x, left), 0) * max(
                min(y + height, top + down) - max(y, top), 0
            )
            own, other = width * height, across * down
            if shared > MERGED_SHARE * min(own, other) and other <= MERGED_AREA_RATIO * own:
                kept[later] = False
                break
    return kept
