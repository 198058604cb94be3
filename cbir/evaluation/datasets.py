"""Pictures with their vectors, read from a folder that need not be indexed."""

import logging
import os
from collections.abc import Callable
from dataclasses import dataclass

from cbir._util.files import PathLike, printable
from cbir._util.progress import Progress
from cbir._util.threads import map_in_threads
from cbir.collection import Collection
from cbir.errors import CbirError, UnreadablePictureError
from cbir.features.profiles import Profile
from cbir.features.recipe import Vectors
from cbir.images.picture_files import pictures_in

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Dataset:
    """Each picture has one row of every table. They are in order of content hash, not of name."""

    paths: list[str]
    vectors: Vectors


def read_folder(
    folder: PathLike,
    profile: Profile,
    collection: Collection,
    on_progress: Progress,
    choose: Callable[[list[str]], list[str]] = list,
) -> Dataset:
    """The pictures below the folder, or those that `choose` keeps of their paths.

    An unreadable one is reported and left out. The collection, if it exists, lends its vectors.
    """
    extractor = collection.extractor(profile)
    paths = [os.fsdecode(path) for path in pictures_in([folder], collection.owns)]
    paths = choose(paths) if paths else paths

    def read(path: str) -> tuple[bytes, str, Vectors] | None:
        try:
            found = extractor.extract_path(path)
        except (OSError, UnreadablePictureError) as error:
            log.warning("%s", error)
            return None
        return found.sha256, path, found.vectors

    pictures = []
    for done, picture in enumerate(map_in_threads(read, paths), 1):
        on_progress(done, len(paths))
        if picture:
            pictures.append(picture)
    if not pictures:
        raise CbirError(f"{printable(folder)} has no pictures; check the path.")
    pictures.sort(key=lambda picture: picture[:2])
    return Dataset([p[1] for p in pictures], extractor.stack(p[2] for p in pictures))
