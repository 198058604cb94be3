"""From the arguments of `index` to a run."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from dataclasses import replace

from cbir._util.files import PathLike, read_small
from cbir._util.lists import one_or_many
from cbir._util.progress import Progress, quietly
from cbir.collection import Collection
from cbir.errors import CbirError
from cbir.features.profiles import Profile, read_vocabulary
from cbir.matching.hsi_codes import read_hash
from cbir.sources.folders import File, is_reached_from
from cbir.store.backlog import Backlog
from cbir.store.locations import Failure

from .excludes import LISTS, check_patterns, remember
from .extract import RETRY
from .options import RunOptions, Summary
from .roots import known_roots, resolve_roots, whole_location
from .run import Run


def index(
    collection: Collection,
    sources: PathLike | Iterable[PathLike] = (),
    *,
    files: PathLike | Iterable[PathLike] | None = None,
    exclude: str | Sequence[str] = (),
    forget_excludes: bool = False,
    profile: PathLike | None = None,
    vocabulary: PathLike | None = None,
    hash_file: PathLike | None = None,
    detail: bool | None = None,
    second_pass: bool = True,
    workers: int | None = None,
    scheduler: str | None = None,
    on_progress: Progress = quietly,
    on_failure: Callable[[Failure], None] = RunOptions.on_failure,
    is_ready: Callable[[File], bool] = RunOptions.is_ready,
) -> Summary:
    """Bring a collection up to date with its sources. On return, everything is searchable.

    Parameters
    ----------
    collection : Collection
        It is created if it does not exist.
    sources : path or list of path, optional
        Folders, files, archives or `s3://` URLs. Default: all that the collection knows.
    files : iterable of path, optional
        A list of any length, whose entries do not become sources.
    exclude : str or list of str, optional
        Patterns to leave out. They are remembered for these sources.
    forget_excludes : bool, optional
        Drop the patterns that were remembered before.
    profile : str or path, optional
        A name or a file. Default: the collection's own, or `default` for a new one.
    vocabulary, hash_file : path, optional
        From `learn_vocabulary` and `learn_hash`. Default: the collection's own.
    detail : bool, optional
        Also look inside pictures, for small objects and small crops, at several times the cost.
        Default: as before, and not in a new collection.
    second_pass : bool, optional
        False returns once all can be searched by example, and leaves words to a later run.
    workers : int, optional
        The number of threads. Default: one for each core.
    scheduler : str, optional
        The address of a Dask cluster, to use in place of threads.
    on_progress : callable, optional
        Called with the work done and the total. A second pass counts from zero again.
    on_failure : callable, optional
        Called with a `Failure` for each unreadable file.
    is_ready : callable, optional
        Called with each new file. One that it refuses is left for another run.

    Returns
    -------
    Summary

    Raises
    ------
    CbirError
        If there is nothing to index, or a source, the profile or a network cannot be read.
    InternalError
        If cbir itself failed on some pictures. The others are indexed, unless it fails on all.
    """
    chosen = None if profile is None else Profile.load(profile)
    words = None if vocabulary is None else read_vocabulary(vocabulary)
    bits = None if hash_file is None else read_small(hash_file)
    if bits is not None:
        read_hash(bits)  # Refuses a damaged one.
    patterns = list(one_or_many(exclude))
    check_patterns(patterns)
    with closing(Backlog()) as listed:
        roots, has_list = _select(collection, sources, files, listed)
        store = collection.store(create=True)
        with store.writing():
            current = store.profile
            chosen = chosen or current
            words = words or chosen.vocabulary or current.vocabulary
            chosen = replace(chosen, vocabulary=words, hash=bits or chosen.hash or current.hash)
            chosen = replace(
                chosen, detail=chosen.detail or current.detail if detail is None else detail
            )
            run_options = RunOptions(workers, scheduler, on_progress, on_failure, is_ready)
            with closing(Run(store, chosen, run_options)) as run:
                run.add_sources(roots, has_list=has_list)
                targets = [*roots, LISTS] if has_list else roots
                remember(store.catalogue, targets, patterns, forget=forget_excludes)
                # Finding what lacks a family looks at every picture, which a list must not cost.
                backfill = files is None or chosen != current or run.has_new_family()
                backfill |= bool(store.catalogue.items.waiting())
                paths = (file.path for file in listed)
                return run.update(roots, paths, backfill=backfill, second_pass=second_pass)


def _select(
    collection: Collection,
    sources: PathLike | Iterable[PathLike],
    files: PathLike | Iterable[PathLike] | None,
    listed: Backlog,
) -> tuple[list[bytes], bool]:
    """The roots to scan, and whether there is a list, whose other files are put in `listed`."""
    catalogue = collection.store().catalogue if collection.exists() else None
    known = set(catalogue.locations.sources() if catalogue else ())
    if catalogue and (added := collection.store().added).restore():
        known.add(added.root)  # The collection may have moved.
    roots = resolve_roots(one_or_many(sources), known)
    paths: Iterable[bytes]
    if files is not None:
        paths, covered = map(whole_location, one_or_many(files)), set(roots)
    elif roots:
        return roots, False
    elif catalogue and catalogue.setting("has_lists"):
        roots = known_roots(known)
        paths = (row.path for row in catalogue.locations.rows(members=False))
        covered = known | set(roots)
    elif known:
        return known_roots(known), False
    else:
        raise CbirError("There is nothing to index; name a folder of pictures.")
    for path in paths:
        if not (covered and is_reached_from(path, covered)):
            listed.add(File(path, RETRY))
    return roots, True
