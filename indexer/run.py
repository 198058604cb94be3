"""One run of the indexer."""

import logging
import os
import time
from collections.abc import Callable, Iterable
from contextlib import closing
from dataclasses import dataclass, replace

from cbir.collection import Collection
from cbir.errors import CbirError
from cbir.extraction import Extractor
from cbir.features.profiles import Profile, read_small, read_vocabulary
from cbir.files import PathLike, printable
from cbir.folders import Walker, is_reached_from
from cbir.matching.hsi_codes import read_hash
from cbir.store.locations import Failure, State, within
from cbir.threads import core_count

from .extract import read_files
from .scan import Backlog, scan
from .writer import Writer

log = logging.getLogger(__name__)

# During a long run, searchers get a stored generation and segments this often.
REFRESH_S = 60


@dataclass(frozen=True)
class Summary:
    """Counts of the files under the sources of one run."""

    indexed: int
    unchanged: int
    moved: int
    missing: int
    failed: int


def index(
    collection: Collection,
    sources: PathLike | Iterable[PathLike] = (),
    *,
    profile: PathLike | None = None,
    vocabulary: PathLike | None = None,
    hash_file: PathLike | None = None,
    workers: int | None = None,
    on_progress: Callable[[int, int], None] = lambda done, total: None,
    on_failure: Callable[[Failure], None] = lambda failure: None,
) -> Summary:
    """Bring a collection up to date with folders or files; by default, with all that it knows.

    `profile` is a name or a file, and `vocabulary` and `hash_file` come from `cbir learn`.
    Without them a collection keeps its own, and a new one gets the defaults.
    `on_failure` hears of every unreadable file. On return, everything is searchable.
    """
    chosen = None if profile is None else Profile.load(profile)
    words = None if vocabulary is None else read_vocabulary(vocabulary)
    bits = None if hash_file is None else read_small(hash_file)
    if bits is not None:
        read_hash(bits)  # Refuses a damaged one.
    roots = _roots(collection, [sources] if isinstance(sources, str | os.PathLike) else sources)
    store = collection.store(create=True)
    with store.writing():
        current = store.profile
        chosen = replace(
            chosen or current, vocabulary=words or current.vocabulary, hash=bits or current.hash
        )
        if chosen != current:
            if store.catalogue.content_count():
                # A working collection keeps its profile if the new one's model cannot be had.
                Extractor(chosen.families()).prepare()
            store.set_profile(chosen)
        writer = Writer(store.catalogue, on_failure)
        writer.add_sources(roots)
        extractor = Extractor(store.extracted_families(), store.catalogue.find)

        def work_off(backlog: Backlog, writer: Writer, *, refresh: bool) -> None:
            done, refreshed_at = 0, time.monotonic()
            on_progress(done, backlog.count)
            with closing(read_files(backlog, extractor, workers or core_count())) as batches:
                for batch in batches:
                    writer.commit(batch)
                    done += len(batch)
                    on_progress(done, backlog.count)
                    if refresh and time.monotonic() - refreshed_at > REFRESH_S:
                        store.refresh()
                        refreshed_at = time.monotonic()

        with closing(Backlog()) as backlog:
            walker = Walker(store.catalogue.locations.sources(), skip=store.owns)
            for root in roots:
                scan(root, walker.files(root), writer, backlog)
            if backlog.count:
                work_off(backlog, writer, refresh=True)

        # Unchanged pictures that lack a family were counted above, so another writer takes them.
        with closing(Backlog()) as backlog:
            for path in store.catalogue.paths_lacking(f.part for f in extractor.families):
                backlog.add(path)
            if backlog.count:
                log.info("Bringing %d pictures up to date", backlog.count)
                work_off(backlog, Writer(store.catalogue, on_failure), refresh=False)

        store.refresh()
        counts, named = writer.counts, set(roots)
        # A hidden folder is a root of its own, and must not be counted with its parent's too.
        tops = [root for root in roots if not _has_ancestor_in(root, named)]
        missing = sum(store.catalogue.locations.counts(within(t))[State.MISSING] for t in tops)
    return Summary(
        counts["indexed"], counts["unchanged"], counts["moved"], missing, counts["failed"]
    )


def _has_ancestor_in(path: bytes, folders: set[bytes]) -> bool:
    parent = os.path.dirname(path)
    return parent != path and (parent in folders or _has_ancestor_in(parent, folders))


def _roots(collection: Collection, sources: Iterable[PathLike]) -> list[bytes]:
    """The sources as resolved paths, without those that another one contains."""
    known = set(collection.store().catalogue.locations.sources() if collection.exists() else ())
    roots = set()
    for source in sources:
        root = os.fsencode(os.path.realpath(os.path.expanduser(source)))
        # A known source that is gone may be an unplugged drive: its files count as missing.
        if not os.fspath(source) or (not os.path.exists(root) and root not in known):
            raise CbirError(f"There is no file or folder '{printable(source)}'; check the path.")
        roots.add(root)
    # A source that has moved may have left a link behind.
    roots = roots or {os.path.realpath(source) for source in known}
    if not roots:
        raise CbirError("There is nothing to index; name a folder of pictures.")
    outermost: set[bytes] = set()
    for root in sorted(roots, key=len):
        if not is_reached_from(root, outermost, is_folder=not os.path.isfile(root)):
            outermost.add(root)
    return sorted(outermost)
