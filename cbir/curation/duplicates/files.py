"""The files of each picture as they are now, each once however many names lead to it."""

import hashlib
import logging
import os
import re
import stat
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from cbir._util.files import printable
from cbir.errors import CbirError
from cbir.sources.addresses import (
    address_of,
    as_folder,
    in_bucket,
    is_member,
    split_member,
    split_name,
)
from cbir.sources.folders import Stamp
from cbir.sources.reading import open_location, stamp_of
from cbir.store.added import is_added
from cbir.store.findings import PresentFile
from cbir.store.store import Store

log = logging.getLogger(__name__)

#: Files whose dates are nearer than this were copied together, in any order.
SAME_AGE_NS = 60 * 10**9
_CAMERA_FORMATS = re.compile(rb"\.(jpe?g|hei[cf]|hif|tiff?)$", re.IGNORECASE)
#: What file managers, browsers and editors add to a name, in a few languages.
_COPIED_NAME = re.compile(
    r"(?<![a-z])(copy|copie|copia|cópia|kopie|kopia|kopi|копия|duplicate|edited)(?![a-z])"
    r"|副本|コピー|\(\d+\)$|~\d*$",
    re.IGNORECASE,
)


class File(NamedTuple):
    store: Store
    row: PresentFile
    #: Equal for all the names of one file.
    identity: object
    is_link: bool

    @property
    def path(self) -> bytes:
        return self.row.path

    @property
    def is_local(self) -> bool:
        return not (in_bucket(self.path) or is_member(self.path))

    @property
    def is_added(self) -> bool:
        return is_added(self.path, self.row.sha256)


@dataclass(eq=False)
class Content:
    """The bytes that some files share, in one collection or in both."""

    sha256: bytes
    stored: list[tuple[Store, PresentFile]]
    #: Those that still have these bytes, the one to keep first. `check_files` fills it.
    files: list[File] = field(default_factory=list)

    @property
    def row(self) -> PresentFile:
        return self.stored[0][1]

    def read(self) -> bytes | None:
        """None if no file gives these bytes now."""
        for file in self.files:
            try:
                with open_location(file.path) as opened:
                    content = opened.read()
            except (OSError, CbirError):
                continue
            if hashlib.sha256(content).digest() == self.sha256:
                return content
        return None


def present_contents(stores: Sequence[Store]) -> list[Content]:
    """In the order of the catalogues, which is the quickest to read."""
    found: dict[bytes, Content] = {}
    for store in stores:
        for row in sorted(store.catalogue.findings.present_files(), key=lambda row: row.id):
            if known := found.get(row.sha256):
                known.stored.append((store, row))
            else:
                found[row.sha256] = Content(row.sha256, [(store, row)])
    return list(found.values())


def has_bytes(location: bytes, sha256: bytes) -> bool:
    try:
        with open_location(location) as file:
            return hashlib.file_digest(file, "sha256").digest() == sha256  # type: ignore[call-overload]
    except (OSError, CbirError):
        return False


def check_files(contents: Iterable[Content]) -> None:
    """Look at each file. Only one whose size or times have changed is read."""
    lost, shared = [], 0
    for content in contents:
        looked = [(store, row, _look(store, row)) for store, row in content.stored]
        lost += [(store, row.path) for store, row, file in looked if file is None]
        names: dict[object, File] = {}
        for file in sorted(filter(None, (file for *_, file in looked)), key=_name_rank):
            shared += names.setdefault(file.identity, file).store is not file.store
        content.files = list(names.values())
    if lost:
        store, path = lost[0]
        log.warning(
            "Files that have changed or cannot be read, and were left out: %d, such as %s%s.",
            len(lost),
            printable(address_of(path)),
            "" if store.catalogue.database.is_read_only else "; run `cbir index`",
        )
    if shared:
        log.warning(
            "Files that are in both collections, and so not their own duplicates: %d", shared
        )


def _look(store: Store, row: PresentFile) -> File | None:
    container, _, member = split_member(row.path)
    known = store.catalogue.locations.at(container) if member else row
    try:
        if in_bucket(container):
            stamp, identity, is_link = stamp_of(container), (container,), False
        else:
            status = os.stat(container)
            if not (stat.S_ISREG(status.st_mode) and os.access(container, os.R_OK)):
                return None
            stamp, is_link = Stamp.of(status), os.path.islink(container)
            identity = (identity_of(container, status),)  # type: ignore[assignment]
    except (OSError, CbirError):
        return None
    is_unchanged = known and stamp == (known.size, known.modified_ns, known.changed_ns)
    if not is_unchanged and not has_bytes(row.path, row.sha256):
        return None
    return File(store, row, (*identity, member), is_link)


def identity_of(path: bytes, status: os.stat_result) -> object:
    """Two mounts of one share have different devices, so the change time stands in for that."""
    return (status.st_ino or os.path.realpath(path), status.st_mtime_ns, status.st_ctime_ns)


def _name_rank(file: File) -> tuple[object, ...]:
    return file.is_link, _is_copied_name(file), len(file.path), file.path


def _is_copied_name(file: File) -> bool:
    name = split_name(file.path)[1].decode(errors="replace")
    return bool(_COPIED_NAME.search(name.rpartition(".")[0] or name))


@dataclass(frozen=True)
class Preferences:
    """Which to keep of files whose pictures are as good as each other."""

    #: The first counts most.
    folders: Sequence[bytes] = ()

    def wish(self, file: File) -> tuple[object, ...]:
        """What comes before any guess at which is the original. The least is kept."""
        places = (n for n, f in enumerate(self.folders) if file.path.startswith(as_folder(f)))
        return file.is_link, next(places, len(self.folders)), file.is_added, not file.is_local

    def is_preferred(self, file: File) -> bool:
        return file.path.startswith(tuple(map(as_folder, self.folders)))

    def guess(self, file: File, oldest_ns: int) -> tuple[object, ...]:
        """By format, age and name. The least is most likely the original."""
        is_later = file.row.modified_ns - oldest_ns > SAME_AGE_NS
        stem = os.path.splitext(split_name(file.path)[1])[0]
        return (
            not _CAMERA_FORMATS.search(file.path),
            is_later,
            _is_copied_name(file),
            file.row.modified_ns,
            len(stem),
            file.path,
        )
