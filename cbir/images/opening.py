"""Open a picture that a user named, so that any error names it too."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

from cbir.errors import UnreadablePictureError
from cbir.files import PathLike, printable


@contextmanager
def open_picture(source: PathLike | bytes) -> Iterator[BinaryIO]:
    """A seekable file, from a path or from a file's bytes."""
    name = "the picture" if isinstance(source, bytes) else printable(source)
    try:
        file = io.BytesIO(source) if isinstance(source, bytes) else open(source, "rb")  # noqa: SIM115
    except OSError as error:
        raise UnreadablePictureError(f"Cannot read {name}: {error.strerror}.") from error
    try:
        with file:
            yield file if file.seekable() else io.BytesIO(file.read())
    except UnreadablePictureError as error:
        raise UnreadablePictureError(f"Cannot read {name}: {error}.") from error
