"""Pass tags from a picture to its edited version, at the same path or at another."""

import logging
import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from cbir._util.files import printable
from cbir._util.threads import map_in_threads
from cbir.errors import UnreadablePictureError
from cbir.features.fingerprint import BITS, FINGERPRINT, FREQUENCIES
from cbir.labels.likeness import Likeness, Version, likeness
from cbir.learning.space import unit_rows
from cbir.sources.addresses import address_of, split_name
from cbir.sources.folders import is_within
from cbir.store import succession
from cbir.store.browsing import metadata_of
from cbir.store.catalogue import Catalogue
from cbir.store.deletion import in_chunks
from cbir.store.drives import absent_drives
from cbir.store.locations import State
from cbir.store.succession import Replacement, Sighting

log = logging.getLogger(__name__)

#: The setting that holds the last picture to have been compared with those that are lost.
FOLLOWED = "tags_followed_id"
#: Candidates need this cosine, of their embeddings or of their fingerprints.
LEAST_COSINE = 0.5
#: A name or a date that more pictures share says nothing.
MOST_NAMESAKES = 4
SAMPLED_PAGES = 5

Table = Callable[[Sequence[int]], np.ndarray]


def follow_edits(catalogue: Catalogue) -> None:
    """For the writer. All that it goes by is stored, so the next run finishes a stopped one."""
    found, passed = succession.replacements(catalogue), 0
    edits = [one for one in found if one.old_id != one.new_id]
    verdicts = map_in_threads(lambda one: _compare(catalogue, one), edits) if edits else ()
    for one, verdict in zip(edits, verdicts, strict=True):
        name = printable(address_of(one.path))
        if verdict != Likeness.DIFFERENT:
            succession.inherit(catalogue, one, is_certain=verdict == Likeness.EDITED)
            if verdict == Likeness.EDITED:
                passed += 1
            elif catalogue.tags.of([one.old_id]):
                log.warning("%s looks edited, and keeps its tags; check that they fit.", name)
        elif succession.note_different(catalogue, one):
            log.warning(
                "%s looks like another picture, so the tags of the one before are held back; "
                "see `cbir tag held`.",
                name,
            )
    for one in found:
        if one.old_id == one.new_id:
            succession.note_different(catalogue, one)
    if passed:
        log.info("Edited files that keep their tags: %d", passed)


def follow_moved_edits(catalogue: Catalogue) -> None:
    """Look among the new pictures for edited versions of tagged ones that have vanished."""
    followed, last_id = catalogue.setting(FOLLOWED) or 0, catalogue.state()[1]
    if last_id <= followed:
        return
    if lost := succession.lost(catalogue):
        unplugged = absent_drives(catalogue)
        away = [s for s in unplugged if not catalogue.locations.counts(s)[State.MOVED]]
        lost = [one for one in lost if not any(is_within(one.path or b"", s) for s in away)]
    if lost and (new := succession.findable_after(catalogue, followed)):
        pairs = sorted(
            {
                (
                    Replacement(old.path or found.path or b"", old.content_id, found.content_id),
                    found,
                )
                for old, found in _candidates(catalogue, lost, new)
                if old.content_id < found.content_id
            }
        )
        verdicts = map_in_threads(lambda pair: _compare(catalogue, pair[0], strict=True), pairs)
        for (one, found), verdict in zip(pairs, verdicts, strict=True):
            if verdict == Likeness.EDITED:
                succession.inherit(catalogue, one)
                name = printable(address_of(found.path or b""))
                log.info("%s gets the tags of its earlier version, which has vanished.", name)
    catalogue.put_setting(FOLLOWED, last_id)


def _compare(catalogue: Catalogue, one: Replacement, *, strict: bool = False) -> Likeness:
    """Without a path in common, only a moment of capture in common settles a doubt."""
    old, new = (
        Version(catalogue.thumbnail(id_) or b"", metadata_of(catalogue, id_).taken)
        for id_ in (one.old_id, one.new_id)
    )
    try:
        verdict = likeness(old, new)
        if verdict != Likeness.DIFFERENT and _have_other_pages(catalogue, one):
            return Likeness.DIFFERENT
    except UnreadablePictureError:  # A thumbnail was damaged.
        return Likeness.DIFFERENT
    if strict and verdict == Likeness.DOUBTFUL and old.taken and old.taken == new.taken:
        return Likeness.EDITED
    return verdict


def _have_other_pages(catalogue: Catalogue, one: Replacement) -> bool:
    """Documents may share a cover, and clips a first frame. Most of a sample must differ."""
    old, new = (
        [item.id for item in catalogue.items.inside(id_) if not item.place.box][1:]
        for id_ in (one.old_id, one.new_id)
    )
    pairs = list(zip(old, new, strict=False))
    sample = pairs[:: len(pairs) // SAMPLED_PAGES + 1]
    verdicts = [
        likeness(*(Version(catalogue.thumbnail(id_) or b"", None) for id_ in pair))
        for pair in sample
    ]
    return 2 * verdicts.count(Likeness.DIFFERENT) > len(verdicts)


def _candidates(
    catalogue: Catalogue, lost: list[Sighting], new: list[Sighting]
) -> Iterator[tuple[Sighting, Sighting]]:
    for key in (_stem, lambda one: one.taken):
        groups: dict[object, tuple[list[Sighting], list[Sighting]]] = defaultdict(lambda: ([], []))
        for side, sightings in enumerate((lost, new)):
            for one in sightings:
                groups[key(one)][side].append(one)
        for shared, (olds, news) in groups.items():
            if shared and len(olds) * len(news) <= MOST_NAMESAKES:
                yield from ((old, found) for old in olds for found in news)

    def prints(ids: Sequence[int]) -> np.ndarray:
        packed = catalogue.vectors(ids, [FINGERPRINT.spec])[FINGERPRINT.spec]
        return np.unpackbits(packed[:, : BITS // 8], axis=1).astype(np.float32) * 2 - 1

    yield from _mutually_nearest(lost, new, prints, _orientations)
    if generation := catalogue.undamaged_generation():
        yield from _mutually_nearest(
            lost, new, lambda ids: generation.embed(catalogue.vectors(ids, generation.specs))
        )


def _stem(one: Sighting) -> bytes:
    return os.path.splitext(split_name(one.path)[1])[0].lower() if one.path else b""


def _orientations(prints: np.ndarray) -> list[np.ndarray]:
    """Mirroring a picture negates its odd frequencies, and transposing it swaps their axes."""
    square = prints.reshape(-1, FREQUENCIES, FREQUENCIES)
    odd = (-1) ** np.arange(FREQUENCIES, dtype=np.float32)
    return [
        (side * sign).reshape(len(prints), -1)
        for side in (square, square.transpose(0, 2, 1))
        for sign in (1, odd, odd[:, None], odd * odd[:, None])
    ]


def _mutually_nearest(
    lost: list[Sighting],
    new: list[Sighting],
    table: Table,
    variants: Callable[[np.ndarray], list[np.ndarray]] = lambda rows: [rows],
) -> Iterator[tuple[Sighting, Sighting]]:
    """So there are no more pairs to compare than pictures on the smaller side."""

    def rows_of(sightings: Sequence[Sighting]) -> np.ndarray:
        return unit_rows(table([one.content_id for one in sightings]).astype(np.float32))

    few, many = sorted((lost, new), key=len)
    kept = np.concatenate([rows_of(chunk) for chunk in in_chunks(few)])
    best, partners = np.full(len(few), LEAST_COSINE), dict[int, Sighting | None]()
    for chunk in in_chunks(many):
        cosines = np.full((len(few), len(chunk)), -1, np.float32)
        for rows in variants(rows_of(chunk)):
            np.maximum(cosines, kept @ rows.T, out=cosines)
        columns, rivals = cosines.argmax(axis=1), cosines.argmax(axis=0)
        for row in np.flatnonzero(cosines.max(axis=1) > best).tolist():
            best[row] = cosines[row, columns[row]]
            partners[row] = chunk[columns[row]] if rivals[columns[row]] == row else None
    for row, partner in partners.items():
        if partner:
            yield (few[row], partner) if few is lost else (partner, few[row])
