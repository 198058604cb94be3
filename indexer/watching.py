"""Keep a collection current, by scanning only the paths that the system says have changed."""

import logging
import os
import stat
import threading
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import fields
from functools import lru_cache
from typing import Any

from cbir._util.files import PathLike
from cbir._util.lists import one_or_many
from cbir.collection import Collection
from cbir.errors import CbirError
from cbir.sources.addresses import address_of, in_bucket
from cbir.sources.folders import File, is_reached_from, is_within
from cbir.store.second_pass import deferred_families

from .events import events
from .excludes import Excludes
from .indexing import index
from .options import RunOptions, Summary
from .roots import known_roots, outermost, resolve_roots
from .run import Run

log = logging.getLogger(__name__)

#: A file is taken to be whole once it has not changed for this long.
SETTLE_S = 2.0
#: Buckets and single files send no events, so they are scanned this often.
POLL_S = 60.0
#: A second pass looks up this often, to give way to changes.
LISTEN_S = 2.0
TOLD_FAILURES = 10_000


def watch(
    collection: Collection,
    sources: PathLike | Iterable[PathLike] = (),
    *,
    on_summary: Callable[[Summary], None] = lambda summary: None,
    stop: threading.Event | None = None,
    **options: Any,
) -> None:
    """Index, and then index each change until told to stop.

    Parameters
    ----------
    collection : Collection
        It is created if it does not exist.
    sources : path or list of path, optional
        Default: all that the collection knows.
    on_summary : callable, optional
        Called with the `Summary` of the first run, and of each that changes something.
    stop : threading.Event, optional
        Set it to return.
    **options
        Those of `index`.

    Raises
    ------
    CbirError
        If there is nothing to watch, and as `index` does.
    """
    named = list(one_or_many(sources))
    known = set(collection.store().catalogue.locations.sources() if collection.exists() else ())
    if not (roots := resolve_roots(named, known) or known_roots(known)):
        raise CbirError("There is nothing to watch; name a folder of pictures.")
    pending = _Pending()
    shared = {
        field.name: options[field.name] for field in fields(RunOptions) if field.name in options
    }
    # Each failure is told once, however often its folder is scanned.
    on_failure = lru_cache(TOLD_FAILURES)(shared.pop("on_failure", RunOptions.on_failure))
    wants_second_pass = options.get("second_pass", True)
    options |= {"on_failure": on_failure, "second_pass": False}
    run_options = RunOptions(**shared, on_failure=on_failure, is_ready=pending.is_ready)
    with closing(_changes(roots, stop or threading.Event())) as changes:
        # Listening starts first, so that nothing slips in between the scan and it.
        next(changes, None)
        on_summary(index(collection, named, **options, is_ready=pending.is_ready))
        log.info("Watching for changes; Ctrl-C stops")
        store, told, is_news = collection.store(), None, False
        listened_at, may_be_deferred = time.monotonic(), wants_second_pass

        def listen() -> bool:
            """False once watching is to end."""
            nonlocal listened_at
            paths, listened_at = next(changes, None), time.monotonic()
            pending.add(path for path in paths or () if not store.owns(path))
            return paths is not None

        def is_needed() -> bool:
            return time.monotonic() - listened_at > LISTEN_S and (not listen() or pending.has_due())

        while listen():
            if not (due := pending.take_due()):
                if may_be_deferred := may_be_deferred and bool(deferred_families(store.catalogue)):
                    with store.writing(), closing(Run(store, store.profile, run_options)) as run:
                        run.second_pass([], until=is_needed)
                continue
            may_be_deferred = wants_second_pass
            if store.is_replaced():  # The collection was deleted, and perhaps made again.
                collection.follow()
                again = map(address_of, roots)
                on_summary(index(collection, again, **options, is_ready=pending.is_ready))
                store = collection.store()
            excludes = Excludes(store.catalogue)
            if due := outermost(p for p in _to_scan(due, roots) if not excludes.match(p)):
                with store.writing(), closing(Run(store, store.profile, run_options)) as run:
                    summary = run.update(due)
                # Scanning the same folders again finds the same files missing or unreadable.
                if any(amiss := (summary.missing, summary.failed, summary.skipped)):
                    is_news, told = told != (due, amiss), (due, amiss)
                if summary.indexed or summary.moved or run.redescribed or (any(amiss) and is_news):
                    on_summary(summary)


class _Pending:
    """The paths that have changed, and when each was last seen to."""

    def __init__(self) -> None:
        self._changed_at: dict[bytes, float] = {}

    def add(self, paths: Iterable[bytes]) -> None:
        self._changed_at |= dict.fromkeys(paths, time.monotonic())

    def is_ready(self, file: File) -> bool:
        """A folder that is scanned may hold a file that is still being written."""
        age_s = time.time() - file.stamp.changed_ns / 1e9
        if in_bucket(file.path) or not -SETTLE_S < age_s < SETTLE_S:
            return True
        self.add([file.path])
        return False

    def has_due(self) -> bool:
        before = time.monotonic() - SETTLE_S
        return any(moment < before for moment in self._changed_at.values())

    def take_due(self) -> list[bytes]:
        before = time.monotonic() - SETTLE_S
        due = [path for path, moment in self._changed_at.items() if moment < before]
        for path in due:
            del self._changed_at[path]
        return due


def _to_scan(paths: list[bytes], roots: list[bytes]) -> Iterator[bytes]:
    named = set(roots)
    for path in paths:
        if is_reached_from(path, named, is_folder=os.path.isdir(path)):
            if in_bucket(path) or os.path.realpath(path) == path:
                yield path
            else:  # Only a whole walk can tell whether a link leads to something new.
                yield from (root for root in roots if is_within(path, root))


def _changes(roots: list[bytes], stop: threading.Event) -> Generator[list[bytes], None, None]:
    """The paths that changed in each tick, which is mostly none."""
    folders, polled_at = _folders(roots), time.monotonic()
    while not stop.is_set():
        with closing(events(list(folders), stop)) as heard:
            for paths in heard:
                yield paths
                if time.monotonic() - polled_at > POLL_S:
                    polled_at = time.monotonic()
                    yield [root for root in roots if root not in folders]
                if _folders(roots) != folders:
                    break
        # A drive came or went, or events were lost.
        folders = _folders(roots)
        if not stop.is_set():
            yield [root for root in roots if not in_bucket(root)]


def _folders(roots: list[bytes]) -> dict[bytes, tuple[int, int]]:
    """The roots that can be listened to, each with what tells it from another at its path."""
    found = {}
    for root in roots:
        with suppress(OSError, UnicodeError):
            root.decode()  # watchfiles takes no other names.
            if not in_bucket(root) and stat.S_ISDIR((status := os.stat(root)).st_mode):
                found[root] = status.st_dev, status.st_ino
    return found
