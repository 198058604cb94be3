"""The files of pictures that were added as bytes, which the collection itself keeps."""

import os
import re
import shutil
from contextlib import suppress
from pathlib import Path

import sqlalchemy as sa

from cbir._util.files import replacing
from cbir.images.sidecars import is_sidecar
from cbir.store.catalogue import Catalogue
from cbir.store.locations import FileLocation
from cbir.store.locks import lock_contents
from cbir.store.schema import added_files

FOLDER = "added"
_KEPT_PATH = re.compile(rf"[/\\]{FOLDER}[/\\][0-9a-f]{{64}}[/\\][^/\\]+$".encode())


class AddedFiles:
    """Each lies alone in a folder that is named by its hash.

    On a server the collection's folder is only a cache, so there the database has the bytes too.
    """

    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue, database = catalogue, catalogue.database
        self._has_copies = database.is_shared and not database.is_read_only
        self._folder = database.folder / FOLDER
        self.root = os.fsencode(os.path.realpath(self._folder))

    def keep(self, sha256: bytes, name: str, content: bytes) -> bytes:
        """The file's location. Bytes that are kept already keep their first name."""
        self._catalogue.database.check_writable()
        if known := self.paths(sha256):
            return known[0]
        if self._has_copies:
            with self._catalogue.database.small_write(self._catalogue.engine) as connection:
                lock_contents(connection)
                connection.execute(added_files.delete().filter_by(sha256=sha256))
                row = {"sha256": sha256, "name": name, "content": content}
                connection.execute(added_files.insert(), row)
        return self._write(sha256, name, content)

    def paths(self, sha256: bytes) -> list[bytes]:
        """The location of this content's file on this machine, if it was added."""
        folder = os.path.join(self.root, sha256.hex().encode())
        with suppress(FileNotFoundError, NotADirectoryError):
            if names := [name for name in os.listdir(folder) if _is_picture_name(name)]:
                return [os.path.join(folder, min(names))]
        if not self._has_copies:
            return []
        with self._catalogue.engine.connect() as connection:
            rows = connection.execute(sa.select(added_files).filter_by(sha256=sha256))
            return [self._write(*row) for row in rows]

    def restore(self) -> bool:
        """Put back what the cache has lost. Returns whether any picture was added."""
        with self._catalogue.engine.connect() as connection:
            hashes = connection.scalars(sa.select(added_files.c.sha256)).all()
        for sha256 in hashes:
            self.paths(sha256)
        return any(self._folder.glob("[0-9a-f]" * 64))

    def holds(self, path: bytes, sha256: bytes) -> bool:
        return os.path.dirname(path) == os.path.join(self.root, sha256.hex().encode())

    def discard(self, sha256: bytes) -> None:
        with self._catalogue.database.small_write(self._catalogue.engine) as connection:
            connection.execute(added_files.delete().filter_by(sha256=sha256))
        with suppress(FileNotFoundError, NotADirectoryError):
            shutil.rmtree(self._folder / sha256.hex())

    def _write(self, sha256: bytes, name: str, content: bytes) -> bytes:
        folder = Path(os.fsdecode(self.root)) / sha256.hex()
        for private in (folder.parent, folder):
            private.mkdir(mode=0o700, parents=True, exist_ok=True)
        with replacing(folder / name) as file:
            file.write(content)
        return os.fsencode(folder / name)


def is_added(path: bytes, sha256: bytes) -> bool:
    """Whether a collection keeps this file. It may be another, from which this one was copied."""
    return os.path.dirname(path).endswith(os.fsencode(os.sep.join(["", FOLDER, sha256.hex()])))


def is_kept(path: bytes) -> bool:
    """Whether this is the file of an added picture, and is there now."""
    return bool(_KEPT_PATH.search(path)) and os.path.isfile(path)


def copies_of(catalogue: Catalogue, picture_id: int, places: list[FileLocation]) -> list[bytes]:
    """Where to try reading it. An added one may be here, though it was indexed elsewhere."""
    sha256 = catalogue.sha256(catalogue.items.at(picture_id).content_id)
    return [*AddedFiles(catalogue).paths(sha256), *(place.path for place in places)]


def _is_picture_name(name: bytes) -> bool:
    """Rather than a draft's or a sidecar's."""
    return not (name.startswith(b".") or is_sidecar(name))
