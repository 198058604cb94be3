"""Pictures with their vectors, read from a folder that need not be indexed."""

import logging
import os
from collections.abc import Callable
from dataclasses import dataclass

from cbir.collection import Collection
from cbir.errors import CbirError, UnreadablePictureError
from cbir.features.profiles import Profile
from cbir.features.recipe import Vectors
from cbir.files import PathLike, printable
from cbir.folders import Walker, is_picture
from cbir.threads import map_in_threads

log = logging.getLogger(__name__)

Progress = Callable[[int, int], None]


@dataclass(frozen=True)
class Examples:
    """Each picture has one row of every table. They are in order of content hash, not of name."""

    paths: list[str]
    vectors: Vectors


def read_folder(
    folder: PathLike, profile: Profile, collection: Collection, on_progress: Progress
) -> Examples:
    """Every picture below the folder. An unreadable one is reported and left out.

    The collection, if it exists, lends the vectors that it has.
    """
    root = os.fsencode(os.path.realpath(folder))
    if not os.path.isdir(root):
        raise CbirError(f"{printable(folder)} is not a folder; check the path.")
    extractor = collection.extractor(profile)
    walker = Walker([root], collection.store().owns) if collection.exists() else Walker([root])
    paths = [file.path for file in walker.files(root)]

    def read(path: bytes) -> tuple[bytes, str, Vectors] | None:
        try:
            with open(path, "rb") as file:
                found = extractor.describe_file(file) if is_picture(path, file) else None
        except (OSError, UnreadablePictureError) as error:
            log.warning("Cannot read %s: %s", printable(os.fsdecode(path)), error)
            return None
        return (found.sha256, os.fsdecode(path), found.vectors) if found else None

    pictures = []
    for done, picture in enumerate(map_in_threads(read, paths), 1):
        on_progress(done, len(paths))
        if picture:
            pictures.append(picture)
    if not pictures:
        raise CbirError(f"{printable(folder)} has no pictures; check the path.")
    pictures.sort(key=lambda picture: picture[:2])
    return Examples([p[1] for p in pictures], extractor.stack(p[2] for p in pictures))
