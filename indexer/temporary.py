"""A collection that lasts for one `with` block."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from tempfile import TemporaryDirectory

from cbir._util.files import PathLike
from cbir._util.progress import Progress, quietly
from cbir.collection import Collection

from .indexing import index


@contextmanager
def temporary_collection(
    sources: PathLike | Iterable[PathLike],
    *,
    profile: PathLike | None = None,
    on_progress: Progress = quietly,
) -> Iterator[Collection]:
    """Index into a collection that is deleted at the end of the `with` block.

    Parameters
    ----------
    sources : path or list of paths
        As for `index`.
    profile : str or path, optional
        A profile's name or file.
    on_progress : callable, optional
        Called with the number of files done, and their total.

    Yields
    ------
    Collection

    Raises
    ------
    CbirError
        If a source does not exist, or the profile cannot be used.
    """
    with TemporaryDirectory() as folder, Collection(folder) as collection:
        index(collection, sources, profile=profile, on_progress=on_progress)
        yield collection
