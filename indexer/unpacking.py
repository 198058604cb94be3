"""Unpack compressed tars on a cluster's workers, where their members stay until they are read.

Such a tar can only be read in order, so one worker unpacks it whole, and several tars are unpacked
at once. One that is too large or gives any trouble is left to the coordinator, which streams it.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any
from weakref import WeakValueDictionary

from cbir._util.files import printable
from cbir.errors import CbirError, UnreadablePictureError
from cbir.sources.addresses import archive_kind, split_member
from cbir.sources.archives import Member, list_members
from cbir.sources.folders import File
from cbir.sources.reading import open_file

from .extract import Job
from .members import Unpacked, may_be_picture, member_content

#: What a worker holds of one tar.
LARGEST_BYTES = 1 << 30
#: A tar's members, and by offset the contents of those that are worth reading.
Contents = tuple[list[Member], dict[int, bytes]]


class Unpacker:
    """The coordinator's side. `submit` is Dask's, and `ahead` says how many tars may wait."""

    def __init__(self, submit: Callable[..., Any], ahead: Callable[[], int]) -> None:
        self._submit, self._ahead = submit, ahead
        # The planner keeps a future for as long as its members may be needed.
        self._held: WeakValueDictionary[bytes, Any] = WeakValueDictionary()

    def each(self, files: Iterable[File]) -> Iterator[tuple[File, Unpacked | None]]:
        """Each file, with what a worker has unpacked of it."""
        waiting: deque[tuple[File, Any]] = deque()
        for file in files:
            is_wanted = archive_kind(file.path) == b"tar" and file.stamp.size <= LARGEST_BYTES
            waiting.append((file, self._submit(partial(_unpack, file)) if is_wanted else None))
            if len(waiting) > self._ahead():
                yield self._finished(*waiting.popleft())
        while waiting:
            yield self._finished(*waiting.popleft())

    def futures(self, jobs: list[Job]) -> dict[bytes, Any]:
        """What `with_contents` needs for these jobs, by archive."""
        paths = {split_member(job.path)[0] for job in jobs if job.unpacked_at is not None}
        return {path: self._held[path] for path in paths}

    def _finished(self, file: File, future: Any) -> tuple[File, Unpacked | None]:
        if future is None:
            return file, None
        # The coordinator then meets the same trouble, and reports it.
        with suppress(Exception):
            if listing := self._submit(_listing, future).result():
                self._held[file.path] = future
                return file, Unpacked(listing[0], listing[1], future)
        return file, None


def with_contents(jobs: list[Job], held: dict[bytes, Contents | None]) -> list[Job]:
    """On a worker: the jobs, with the contents of those members that were unpacked."""

    def filled(job: Job, offset: int) -> Job:
        path = split_member(job.path)[0]
        with suppress(KeyError):  # Dask unpacks a tar again if the worker that held it dies.
            if contents := held[path]:
                return replace(job, content=contents[1][offset], unpacked_at=None)
        raise CbirError(f"{printable(path)} could not be read again; run the command once more.")

    return [job if job.unpacked_at is None else filled(job, job.unpacked_at) for job in jobs]


def _unpack(file: File) -> Contents | None:
    members, contents, size = [], {}, 0
    with suppress(OSError, UnreadablePictureError), open_file(file.path, file.stamp.size) as opened:
        for member in list_members(opened, b"tar"):
            size += member.size
            if member.entry is not None or not member.stream or size > LARGEST_BYTES:
                return None
            if may_be_picture(member.name):
                members.append(member._replace(stream=None))
                if (content := member_content(member, member.stream)) is not None:
                    contents[member.offset] = content
        return members, contents
    return None


def _listing(contents: Contents | None) -> tuple[list[Member], set[int]] | None:
    return contents and (contents[0], set(contents[1]))
