"""List the files below a folder: each once, in the byte order of their paths, with `stat` alone."""

import logging
import os
import stat
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from cbir._util.files import printable
from cbir.sources.addresses import as_folder, split_name

log = logging.getLogger(__name__)

# What operating systems and network drives leave among pictures, besides hidden folders.
CLUTTER = {
    b"@eadir",
    b"__macosx",
    b"$recycle.bin",
    b"#recycle",
    b"#snapshot",
    b"system volume information",
    b"thumbs.db",
}
# A photo manager's library holds several previews of each picture, beside the pictures themselves.
LIBRARIES = (
    b".photoslibrary",
    b".photolibrary",
    b".aplibrary",
    b".migratedphotolibrary",
    b".lrdata",
)
LIBRARY_ORIGINALS = {b"originals", b"masters"}
SEPARATOR = os.sep.encode()
JUNCTION_TAG = 0xA0000003

Skip = Callable[[bytes], bool]


class Stamp(NamedTuple):
    """Changes whenever a file does. The change time catches edits that restore the other one."""

    size: int
    modified_ns: int
    changed_ns: int

    @classmethod
    def of(cls, status: os.stat_result) -> "Stamp":
        # Damaged dates occur, and must still fit a 64-bit column.
        return cls(status.st_size, status.st_mtime_ns % 2**63, status.st_ctime_ns % 2**63)


class File(NamedTuple):
    path: bytes
    stamp: Stamp


def _holds_previews(parent: bytes, name: bytes) -> bool:
    return parent.lower().endswith(LIBRARIES) and name.lower() not in LIBRARY_ORIGINALS


def is_preview(path: bytes) -> bool:
    parent, name = split_name(path)
    return parent != path and (_holds_previews(parent, name) or is_preview(parent))


def _is_passed_over(parent: bytes, name: bytes, *, is_folder: bool) -> bool:
    if is_folder and _holds_previews(parent, name):
        return True
    return name.startswith(b"." if is_folder else b"._") or name.lower() in CLUTTER


def is_within(path: bytes, root: bytes) -> bool:
    return path == root or path.startswith(as_folder(root))


def is_reached_from(path: bytes, roots: set[bytes], *, is_folder: bool = False) -> bool:
    """Whether a walk of one of the roots comes to this path."""
    while path not in roots:
        parent, name = split_name(path)
        if parent == path or _is_passed_over(parent, name, is_folder=is_folder):
            return False
        path, is_folder = parent, True
    return True


def is_mount_point(folder: bytes) -> bool:
    """Whether it, or what it links to, is on another device than its parent."""
    try:
        return os.stat(folder).st_dev != os.stat(os.path.dirname(folder)).st_dev
    except OSError:
        return False


def _warn(folder: bytes, error: OSError) -> None:
    log.warning("Cannot look into %s: %s", printable(folder), error.strerror)


class Walker:
    """Walks resolved roots. A link is followed only to what no root or earlier link leads to.

    `skip` is asked about each file's resolved path, and `exclude` about each file and folder as
    it is reached. `on_error` hears of each folder that cannot be listed in full. `links` are those
    that an earlier walker followed to folders; each keeps its target until its root is walked.
    """

    def __init__(
        self,
        roots: Iterable[bytes],
        skip: Skip = lambda path: False,
        exclude: Skip = lambda path: False,
        on_error: Callable[[bytes, OSError], None] = _warn,
        links: Iterable[tuple[bytes, bytes]] = (),
    ) -> None:
        roots = set(roots)
        #: The resolved target of each link that was followed to a folder.
        self.links = {link: target for link, target in links if target not in roots}
        #: The folders that were reached on another device than their parent.
        self.mount_points: set[bytes] = set()
        self._claimed = roots | set(self.links.values())
        self._skip, self._exclude, self._on_error = skip, exclude, on_error

    def files(self, root: bytes) -> Iterator[File]:
        for link in [link for link in self.links if is_reached_from(link, {root})]:
            self._claimed.discard(self.links.pop(link))
        if self._exclude(root):
            return
        if os.path.isdir(root):
            if is_mount_point(root):
                self.mount_points.add(root)
            yield from self._walk(root, root, os.stat(root).st_dev)
        elif os.path.isfile(root) and not self._skip(root):
            yield File(root, Stamp.of(os.stat(root)))

    def _walk(self, folder: bytes, real_folder: bytes, device: int) -> Iterator[File]:
        try:
            with os.scandir(folder) as listing:
                names = sorted(_sort_key(entry) for entry in listing)
        except OSError as error:
            self._on_error(folder, error)
            return
        prefix, real_prefix = os.path.join(folder, b""), os.path.join(real_folder, b"")
        for key in names:
            name = key.removesuffix(SEPARATOR)
            is_folder = name != key
            path, real = prefix + name, real_prefix + name
            if _is_passed_over(folder, name, is_folder=is_folder) or self._exclude(path):
                continue
            try:
                status = os.lstat(path)
                if stat.S_ISLNK(status.st_mode) or (is_folder and _is_junction(status)):
                    real = os.path.realpath(path)
                    if not os.path.exists(real) or not self._claim(real, real_folder, is_folder):
                        continue
                    status = os.stat(real)
                    if is_folder:
                        self.links[path] = real
                elif real != path and real in self._claimed:
                    continue
            except FileNotFoundError:
                continue
            except OSError as error:
                self._on_error(folder, error)
                continue
            if is_folder:
                if status.st_dev != device:
                    self.mount_points.add(path)
                yield from self._walk(path, real, status.st_dev)
            elif stat.S_ISREG(status.st_mode) and not self._skip(real):
                yield File(path, Stamp.of(status))

    def _claim(self, target: bytes, from_folder: bytes, is_folder: bool) -> bool:
        loops = is_within(from_folder, target)
        if loops or is_reached_from(target, self._claimed, is_folder=is_folder):
            return False
        self._claimed.add(target)
        return True


def _is_junction(status: os.stat_result) -> bool:
    """Windows' other kind of link to a folder."""
    return getattr(status, "st_reparse_tag", None) == JUNCTION_TAG


def _sort_key(entry: os.DirEntry[bytes]) -> bytes:
    """A folder sorts as the paths inside it do."""
    is_folder = os.path.isdir(entry.path) if entry.is_symlink() else entry.is_dir()
    return entry.name + SEPARATOR if is_folder else entry.name
