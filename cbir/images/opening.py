"""Open a picture that a user named, so that any error names it too."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

from cbir.errors import UnreadablePictureError
from cbir.files import PathLike, printable
from cbir.sources.addresses import is_url, location_of


@contextmanager
def open_picture(source: PathLike | bytes) -> Iterator[BinaryIO]:
    """A seekable file, from a path, the address of a member or an object, or a file's bytes."""
    name = "the picture" if isinstance(source, bytes) else printable(source)
    try:
        with _open(source) as file:
            yield file if file.seekable() else io.BytesIO(file.read())
    except UnreadablePictureError as error:
        raise UnreadablePictureError(f"Cannot read {name}: {error}.") from error


def _open(source: PathLike | bytes) -> BinaryIO:
    if isinstance(source, bytes):
        return io.BytesIO(source)
    try:
        if not is_url(source):
            return open(source, "rb")
        from cbir.sources.reading import open_location  # It needs this package in turn.

        return open_location(location_of(source))
    except OSError as error:
        raise UnreadablePictureError(error.strerror) from error
