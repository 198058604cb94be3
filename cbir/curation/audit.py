"""List the doubtful pictures, from what the collection has stored. No original is opened."""

import os
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from cbir._util.lists import chunks
from cbir._util.options import FLAG, Option, choice
from cbir._util.progress import Progress, quietly
from cbir._util.threads import map_in_threads
from cbir.curation import quality
from cbir.curation.oddities import mislabelled, outliers
from cbir.curation.points import all_paths, points_of
from cbir.store.store import Store

ISSUES = ("blurry", "dark", "bright", "blank", "tiny", "outlier", "mislabelled")
ISSUE = Option(choice(*ISSUES), "Only pictures with this issue.", name="issue", repeated=True)
FROM_FOLDERS = Option(
    FLAG,
    "Check each picture against its folder, and not against its tags.",
    name="from_folders",
    default=False,
)
THUMBNAILS_PER_STEP = 256


@dataclass(frozen=True)
class Doubt:
    """A file that deserves a look.

    Attributes
    ----------
    id : int
        The picture's number in the collection.
    path : str
        The file's absolute path or address.
    issues : list of str
        Of `blurry`, `dark`, `bright`, `blank`, `tiny`, `outlier` and `mislabelled`.
    label, suggestion : str or None
        If it is `mislabelled`: its doubtful tag or folder, and that of the pictures most like it.
    """

    id: int
    path: str
    issues: list[str]
    label: str | None = None
    suggestion: str | None = None


def audit(
    store: Store, issues: object = (), *, from_folders: bool, on_progress: Progress = quietly
) -> list[Doubt]:
    """In order of path."""
    wanted, points, paths = ISSUE.parse([issues]), points_of(store), all_paths(store)
    sizes = {id_: (width, height) for id_, width, height, _ in store.catalogue.present_contents()}
    ids = [id_ for id_ in points.ids.tolist() if id_ in sizes]
    if not ids:
        return []
    found: defaultdict[int, list[str]] = defaultdict(list)
    sizes_px = np.array([sizes[id_] for id_ in ids], float)
    for issue, has_it in quality.faults(_measures(store, ids, on_progress), sizes_px).items():
        for id_ in np.compress(has_it, ids).tolist():
            found[id_].append(issue)
    # A spoilt picture is like no other for that reason alone, and its neighbours say nothing.
    for id_ in points.ids[outliers(points, found)].tolist():
        found[id_].append("outlier")
    if from_folders:
        # The slashes of a path are no levels of a tag.
        given = {id_: {os.path.dirname(p).replace("/", "\0") for p in paths[id_]} for id_ in ids}
    else:
        given = store.catalogue.tags.given()
    doubted = mislabelled(points, {id_: given[id_] for id_ in given.keys() - found.keys()})
    for id_ in doubted:
        found[id_].append("mislabelled")
    doubts = (
        Doubt(id_, path, own, *(name.replace("\0", "/") for name in doubted.get(id_, ())))
        for id_, own in found.items()
        if id_ in sizes and (not wanted or set(own) & set(wanted))
        for path in paths[id_]
    )
    return sorted(doubts, key=lambda doubt: doubt.path)


def _measures(store: Store, ids: list[int], on_progress: Progress) -> np.ndarray:
    def of(chunk: list[int]) -> list[np.ndarray]:
        return list(map(quality.measure, store.catalogue.thumbnails(chunk)))

    rows: list[np.ndarray] = []
    for step in map_in_threads(of, chunks(ids, THUMBNAILS_PER_STEP)):
        rows += step
        on_progress(len(rows), len(ids))
    return np.array(rows)
