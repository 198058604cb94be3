"""Forget the files that are gone. Nothing else ever forgets one."""

import os
import stat
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

import sqlalchemy as sa

from cbir._util.files import PathLike, printable
from cbir.errors import CbirError
from cbir.sources.addresses import address_of, in_bucket, location_of, split_member
from cbir.sources.folders import is_within
from cbir.store.catalogue import Catalogue
from cbir.store.deletion import delete_contents, in_chunks
from cbir.store.drives import absent_drives, doubtful_folders
from cbir.store.fitting import is_outgrown
from cbir.store.former_paths import is_unsettled
from cbir.store.items import is_further_item
from cbir.store.locations import GONE, State, within
from cbir.store.locks import lock_contents, lock_tags
from cbir.store.schema import contents, locations, sources
from cbir.store.settings import note_changed_files
from cbir.store.store import Store
from cbir.store.succession import held


@dataclass(frozen=True)
class PruneReport:
    """What `Collection.prune` forgot, or would forget.

    Attributes
    ----------
    missing, sources : list of str
        The files, and the sources, that are gone.
    moved : list of str
        The old paths of pictures that are now elsewhere.
    pictures : int
        Those that are left with no path. Their vectors, thumbnails and labels go.
    labelled : int
        Those among them that have a tag or a rejection from the user.
    forgotten : bool
        False after a dry run or a refusal, and if there was nothing to forget.
    absent : list of str
        The sources and folders that are kept although their files are gone, as they may be on a
        drive that is unplugged.
    held : int
        The pictures that are kept for their tags although they have no path. See `Tags.held`.
    """

    missing: list[str]
    moved: list[str]
    sources: list[str]
    pictures: int
    labelled: int
    forgotten: bool
    absent: list[str]
    held: int


@dataclass(frozen=True)
class _Plan:
    #: With the state of each.
    paths: dict[bytes, str]
    sources: list[bytes]
    content_ids: list[int]
    labelled: set[int]
    absent: list[bytes]
    held: int

    def __bool__(self) -> bool:
        return bool(self.paths or self.sources or self.content_ids)

    def report(self, *, forgotten: bool) -> PruneReport:
        missing, moved = (
            [address_of(path) for path, state in self.paths.items() if state == wanted]
            for wanted in (State.MISSING, State.MOVED)
        )
        gone = list(map(address_of, self.sources))
        counts, absent = (len(self.content_ids), len(self.labelled)), map(address_of, self.absent)
        return PruneReport(missing, moved, gone, *counts, forgotten, list(absent), self.held)


def prune(
    store: Store, under: PathLike | None, confirm: Callable[[PruneReport], bool]
) -> PruneReport:
    """Nothing is forgotten that `confirm` was not shown, or that came back while it decided."""
    catalogue = store.catalogue
    root = None if under is None else _known_root(catalogue, under)
    shown = _plan(catalogue, root)
    if not shown or not confirm(shown.report(forgotten=False)):
        return shown.report(forgotten=False)
    with store.writing():
        plan, state = _plan(catalogue, root, shown), catalogue.state()
        with catalogue.engine.begin() as connection:
            lock_contents(connection)
            lock_tags(connection)
            if _labelled(catalogue, plan.content_ids) - shown.labelled:
                raise CbirError(
                    "A picture has just been tagged, so nothing was forgotten; try again."
                )
            plan = _forget(connection, plan)
        # Otherwise the segments serve as they are, and searches pass over the rows that are gone.
        generation = catalogue.undamaged_generation() if plan.content_ids else None
        if catalogue.state() != state or (generation and is_outgrown(catalogue, generation)):
            store.refresh()
    return plan.report(forgotten=bool(plan))


def _known_root(catalogue: Catalogue, under: PathLike) -> bytes:
    """A folder that has moved may have left a link, so the path as written comes first."""
    if name := os.fspath(under):
        resolved, known = location_of(name), catalogue.locations.sources()
        for root in (os.fsencode(os.path.abspath(os.path.expanduser(name))), resolved):
            if root in known or catalogue.locations.has_any(root):
                return root
    raise CbirError(f"The collection has nothing in '{printable(name)}'; check the path.")


def _plan(catalogue: Catalogue, root: bytes | None, agreed: _Plan | None = None) -> _Plan:
    known, linked = catalogue.locations.sources(), catalogue.locations.linked_sources()

    @cache
    def was_read(archive: bytes) -> bool:
        row = catalogue.locations.at(archive)
        return row is not None and row.state == State.ARCHIVE

    def is_gone(path: bytes, state: str) -> bool:
        if in_bucket(path) or (state == State.MOVED and any(is_within(path, s) for s in linked)):
            return True
        # An archive that the last run did not read may be on a drive that is now back.
        return _is_absent(_file(path)) or (_file(path) != path and was_read(_file(path)))

    away = sorted({*absent_drives(catalogue), *doubtful_folders(catalogue, listed=root is None)})
    absent = [folder for folder in away if root is None or not is_within(root, folder)]
    rows = [
        row
        for row in catalogue.locations.rows(root, states=GONE)
        if (agreed is None or row.path in agreed.paths)
        and not any(is_within(row.path, source) for source in absent)
        and is_gone(row.path, row.state)
    ]
    if agreed:  # A picture that was tagged meanwhile was not shown as one.
        tagged = _labelled(catalogue, agreed.content_ids) - agreed.labelled
        rows = [row for row in rows if row.content_id not in tagged]
    paths = {row.path: row.state for row in rows}

    def is_spent(source: bytes) -> bool:
        """Whether it is gone, and the collection will know nothing in it."""
        own = catalogue.locations.rows(source, page=64)
        if any(row.path not in paths and row.state != State.REMOVED for row in own):
            return False
        if in_bucket(source):  # One that has never held anything may be waiting for its first.
            return any(is_within(path, source) for path in paths)
        superseded = source in linked and os.path.realpath(source) in known
        return superseded or _is_absent(source, folder_counts=True)

    candidates = known if agreed is None else agreed.sources
    spent = [s for s in candidates if (root is None or is_within(s, root)) and is_spent(s)]
    with catalogue.engine.connect() as connection:
        ids = _left_without_path(connection, Counter(filter(None, (r.content_id for r in rows))))
        if root is None:  # What an edit has replaced belongs to no folder.
            ids.update(_pathless(connection, agreed.content_ids if agreed else None))
        ids = ids if agreed is None else ids.intersection(agreed.content_ids)
        kept = held(connection).keys()
    forgotten = sorted(ids - kept)
    spared = [folder for folder in absent if root is None or is_within(folder, root)]
    spared = [folder for folder in spared if sum(is_within(folder, s) for s in spared) == 1]
    return _Plan(paths, spent, forgotten, _labelled(catalogue, forgotten), spared, len(kept))


def _forget(connection: sa.Connection, plan: _Plan) -> _Plan:
    """What was forgotten. Since the plan was made, `add` and `remove` may have changed its rows."""
    path, paths = locations.c.path, dict[bytes, str]()
    for chunk in in_chunks(list(plan.paths)):
        # The state is tested outside SQL, lest SQLite choose its index.
        rows = connection.execute(sa.select(path, locations.c.state).where(path.in_(chunk)))
        gone = {row.path: row.state for row in sorted(rows) if row.state in GONE}
        connection.execute(locations.delete().where(path.in_(list(gone))))
        paths |= gone
    spent = []
    for source in plan.sources:
        in_use = sa.exists().where(within(source), locations.c.state != State.REMOVED)
        if not connection.scalar(sa.select(in_use)):
            connection.execute(locations.delete().where(within(source)))
            connection.execute(sources.delete().filter_by(path=source))
            spent.append(source)
    ids = _pathless(connection, plan.content_ids)
    delete_contents(connection, ids)
    note_changed_files(connection)
    labelled = plan.labelled.intersection(ids)
    return replace(plan, paths=paths, sources=spent, content_ids=ids, labelled=labelled)


def _pathless(connection: sa.Connection, among: list[int] | None) -> list[int]:
    """Of these pictures, or of all."""
    placed = sa.exists().where(locations.c.content_id == contents.c.id)
    query = sa.select(contents.c.id).where(~placed, ~is_further_item(contents.c.id))
    if among is None:
        return list(connection.scalars(query))
    chunks = (query.where(contents.c.id.in_(chunk)) for chunk in in_chunks(among))
    return [id_ for chunk in chunks for id_ in connection.scalars(chunk)]


def _labelled(catalogue: Catalogue, ids: list[int]) -> set[int]:
    """Those whose tags from people would be lost with them."""
    query = sa.select(contents.c.id).where(is_unsettled(contents.c.id))
    with catalogue.engine.connect() as connection:
        chunks = (query.where(contents.c.id.in_(chunk)) for chunk in in_chunks(ids))
        return {id_ for chunk in chunks for id_ in connection.scalars(chunk)}


def _left_without_path(connection: sa.Connection, losses: Counter[int]) -> set[int]:
    counts = sa.select(locations.c.content_id, sa.func.count()).group_by(locations.c.content_id)
    return {
        content_id
        for chunk in in_chunks(list(losses))
        for content_id, count in connection.execute(counts.where(locations.c.content_id.in_(chunk)))
        if count == losses[content_id]
    }


def _file(location: bytes) -> bytes:
    return split_member(location)[0]


def _is_absent(path: bytes, *, folder_counts: bool = False) -> bool:
    """What cannot be looked at, for want of a permission or a network, may well be there."""
    try:
        return not stat.S_ISREG(os.stat(path).st_mode) and not folder_counts
    except OSError as error:
        return isinstance(error, FileNotFoundError | NotADirectoryError)
