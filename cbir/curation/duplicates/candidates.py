"""The pairs of pictures that may be related, from what the catalogues hold. No file is read."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from io import BytesIO
from itertools import groupby

import numpy as np

from cbir._util.progress import Progress
from cbir._util.threads import map_in_threads
from cbir.curation.duplicates import fingerprints, screening
from cbir.curation.duplicates.files import Content
from cbir.curation.duplicates.memory import Memory
from cbir.curation.duplicates.placement import FRAME_TOLERANCE, SAME_FRAME, whole_frame
from cbir.curation.duplicates.screening import Candidate, Scope, screen, thumbnail_of
from cbir.curation.duplicates.verdicts import CROP_OVERHANG
from cbir.features.fingerprint import FINGERPRINT
from cbir.features.registry import Family
from cbir.matching import stored_codes
from cbir.store.store import Store

PICTURES_AT_ONCE = 256
#: The bytes of two frames from one camera differ by less than this share.
FRAME_BYTES_SHARE = 0.1
_MIRROR = np.array([[-1, 0, 1], [0, 1, 0], [0, 0, 1.0]])
_PAIR = np.dtype([("keys", "<u8", 2), ("placement", "<f8", (3, 3)), ("rest", "<f4", 2)])

Pair = tuple[int, int]


def find_candidates(
    stores: Sequence[Store], contents: Sequence[Content], scope: Scope, on_progress: Progress
) -> dict[Pair, Candidate]:
    """By their rows in `contents`. Of two collections, only the pairs that span both.

    They are kept, and a later run examines only the pictures that are new or have lost a partner.
    """
    bits = {store: 1 << number for number, store in enumerate(stores)}
    sides = np.array([sum({bits[store] for store, _ in c.stored}) for c in contents], np.uint64)
    keys = np.frombuffer(b"".join(c.sha256[:8] for c in contents), "<u8") ^ sides
    rows = dict(zip(keys.tolist(), range(len(keys)), strict=True))
    memory = Memory(stores[0], "candidates")
    name = hashlib.sha256(ascii((scope, [store.name for store in stores[1:]])).encode()).digest()
    pairs: dict[Pair, Candidate] = {}
    is_new = np.ones(len(keys), bool)
    if kept := memory.get(name):
        arrays = np.load(BytesIO(kept))
        is_new = ~np.isin(keys, arrays["examined"])
        for ends, placement, (distance, in_crowd) in arrays["pairs"].tolist():
            if len(found := [rows[key] for key in ends.tolist() if key in rows]) == 2:
                pairs[found[0], found[1]] = Candidate(placement, float(distance), bool(in_crowd))
            else:
                is_new[found] = True
    if is_new.any():
        pairs |= _Search(contents, sides, scope, len(stores) > 1, on_progress).run(is_new, pairs)
        table = [(keys[list(pair)], c.placement, c[1:]) for pair, c in pairs.items()]
        np.savez(file := BytesIO(), examined=keys, pairs=np.array(table, _PAIR))
        memory.put(name, file.getvalue())
        memory.save()
    return pairs


class _Search:
    def __init__(
        self,
        contents: Sequence[Content],
        sides: np.ndarray,
        scope: Scope,
        across: bool,
        on_progress: Progress,
    ) -> None:
        self._contents, self._scope, self._on_progress = contents, scope, on_progress
        self._across = across
        #: The rows that are asked, and those among which their partners are sought.
        first, second = (np.flatnonzero(sides & np.uint64(bit)) for bit in (1, 2))
        self._rounds = [(first, second), (second, first)] if across else [(first, first)]
        self._in_crowd = np.zeros(len(contents), bool)
        self._placements: dict[Pair, list[np.ndarray]] = defaultdict(list)

    def run(self, is_new: np.ndarray, known: dict[Pair, Candidate]) -> dict[Pair, Candidate]:
        everything = np.arange(len(self._contents))
        table = np.vstack([self._vectors(rows, FINGERPRINT) for rows in _chunks(everything)])
        for step in (self._pair_frames, self._pair_parts)[: 1 + any(self._scope)]:
            for asked, stored in self._rounds:
                if is_new[asked].any() and len(stored):
                    step(asked[is_new[asked]], stored, table)
        waiting = sorted(p for p in self._placements if p not in known and p[::-1] not in known)
        batches = [waiting[start : start + 64] for start in range(0, len(waiting), 64)]
        found: dict[Pair, Candidate] = {}
        for done, screened in enumerate(map_in_threads(self._screen, batches)):
            self._on_progress(64 * done, len(waiting))
            found |= screened
        return found

    def _greys(self, rows: Iterable[int]) -> list[np.ndarray]:
        contents = [self._contents[row] for row in rows]
        return list(map(screening.grey_thumbnails_of(contents).__getitem__, contents))

    def _screen(self, pairs: list[Pair]) -> dict[Pair, Candidate]:
        rows = {row for pair in pairs for row in pair}
        found, greys = {}, dict(zip(rows, self._greys(rows), strict=True))
        for pair in pairs:
            first, second = greys[pair[0]], greys[pair[1]]
            in_crowd = bool(self._in_crowd[list(pair)].all())
            are_frames = in_crowd and self._are_frames(pair)
            if are_frames and not np.array_equal(first, second):
                continue
            best = None
            for placement in self._placements[pair][:3]:
                tried = screen(first, second, placement, self._scope, in_crowd)
                if tried and (best is None or tried.distance < best.distance - 0.03):
                    found[pair] = best = tried
                if best and best.distance < 0.15:
                    break
        return found

    def _are_frames(self, pair: Pair) -> bool:
        """In a crowd only copies are sought, and one as large as its source has equal pixels."""
        first, second = (self._contents[row].row for row in pair)
        is_same_size = (first.width, first.height) == (second.width, second.height)
        is_as_heavy = abs(first.size - second.size) < FRAME_BYTES_SHARE * first.size
        return is_same_size and is_as_heavy and not (self._across or self._scope.bursts)

    def _propose(self, first: int, second: int, placement: np.ndarray) -> None:
        if first > second:
            first, second, placement = second, first, np.linalg.inv(placement)
        known = self._placements[first, second] if first != second else [placement]
        # A whole frame is only tried as it is, so it does not stand for a slight crop.
        tolerances = (
            FRAME_TOLERANCE if whole_frame(other, 0) is not None else 0.04 for other in known
        )
        if all(np.abs(placement - k).max() >= t for k, t in zip(known, tolerances, strict=True)):
            known.append(placement)

    def _pair_frames(self, asked: np.ndarray, stored: np.ndarray, table: np.ndarray) -> None:
        index = fingerprints.FingerprintIndex(table[stored])
        near = index.nearest(table[asked])
        is_crowded = near[:, -1] >= 0
        if is_crowded.any():
            crowd = stored[index.nearest(table[stored])[:, -1] >= 0]
            crowd = np.union1d(crowd, stored[near[is_crowded]])
            self._pair_crowd(asked[is_crowded], crowd)
        variants = [(near, SAME_FRAME)]
        if self._scope.crops:
            turned = fingerprints.turned(table[asked])
            variants += [(index.nearest(other)[:, :2], placement) for other, placement in turned]
        for found, placement in variants:
            queries, places = np.nonzero((found >= 0) & ~is_crowded[:, None])
            for pair in zip(
                asked[queries].tolist(), stored[found[queries, places]].tolist(), strict=True
            ):
                if pair[0] != pair[1]:
                    self._propose(*pair, placement)

    def _pair_crowd(self, asked: np.ndarray, crowd: np.ndarray) -> None:
        rows = np.union1d(asked, crowd)
        self._in_crowd[rows] = True
        sketches = fingerprints.sketches(rows, self._greys)
        stored, queries = (sketches[np.searchsorted(rows, some)] for some in (crowd, asked))
        count = fingerprints.CROWD_NEIGHBOURS + (not self._across)  # Each finds itself.
        for row, places in zip(
            asked.tolist(), fingerprints.nearest_sketches(stored, queries, count), strict=True
        ):
            for other in crowd[places[places >= 0]].tolist():
                self._propose(row, other, SAME_FRAME)

    def _pair_parts(self, asked: np.ndarray, stored: np.ndarray, _: np.ndarray) -> None:
        from cbir.curation.duplicates import mirrored_codes, shared_parts  # They import Numba.

        hash_file = self._contents[stored[0]].stored[0][0].profile.hash
        family = stored_codes.codes_family(hash_file)
        bit_map = mirrored_codes.fit_bit_map(hash_file, shared_parts.KEPT.stop)
        sizes = np.array([(c.row.width, c.row.height) for c in self._contents], float)
        overhang = screening.BURST_OVERHANG if self._scope.bursts else CROP_OVERHANG

        def codes(rows: np.ndarray) -> np.ndarray:
            return stored_codes.as_rows(self._vectors(rows, family))

        def search(rows: np.ndarray) -> list[tuple[int, int, np.ndarray]]:
            asking = codes(rows)[:, : index.asked]
            found = index.placements(rows, asking, sizes, overhang)
            if self._scope.crops and (is_lone := ~self._in_crowd[rows]).any():
                lone = rows[is_lone]
                flipped = mirrored_codes.mirrored(asking[is_lone], sizes[lone], bit_map)
                placed = index.placements(lone, flipped, sizes, overhang, are_guessed=True)
                found += [(own, other, placement @ _MIRROR) for own, other, placement in placed]
            return found

        index = shared_parts.CodeIndex(len(stored))
        index.fill(
            map_in_threads(codes, _chunks(stored)),
            zip(_chunks(stored), map_in_threads(codes, _chunks(stored)), strict=True),
        )
        for done, found in enumerate(map_in_threads(search, _chunks(asked))):
            self._on_progress(done * PICTURES_AT_ONCE, len(asked))
            for own, other, placement in found:
                if not (self._in_crowd[own] and self._in_crowd[other]):
                    self._propose(own, other, placement)

    def _vectors(self, rows: np.ndarray, family: Family) -> np.ndarray:
        """What a collection did not store is made from its thumbnails."""
        contents, tables = [self._contents[row] for row in rows], []
        for store, some in groupby(contents, lambda content: content.stored[0][0]):
            ids = [content.row.id for content in some]
            tables.append(store.catalogue.vectors(ids, [family.spec])[family.spec])
        table = np.vstack(tables)
        for place in np.flatnonzero(~table.any(axis=1)):
            table[place] = family.extract(thumbnail_of(contents[place]))
        return table


def _chunks(rows: np.ndarray) -> Iterator[np.ndarray]:
    return (rows[at : at + PICTURES_AT_ONCE] for at in range(0, len(rows), PICTURES_AT_ONCE))
