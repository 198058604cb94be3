"""Read files on all cores, and hand what they hold to the writer in timely batches."""

import os
import time
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from io import BytesIO
from typing import BinaryIO, NamedTuple, Protocol
from zipfile import ZipInfo

from cbir._util.threads import QUEUED_PER_WORKER
from cbir.errors import (
    CbirError,
    InternalError,
    MissingDecoderError,
    OutOfMemoryError,
    UnreadablePictureError,
)
from cbir.features.extraction import WORKING_SIDE_PX, Extractor
from cbir.images import HEADER_BYTES, thumbnail
from cbir.images.kinds import skipped_kind
from cbir.images.layout import layout_of
from cbir.images.picture_files import has_picture_suffix, is_indexable
from cbir.images.places import Footprint, Item, Layout, Part, Place
from cbir.images.sidecars import Sidecar, is_sidecar, read_sidecar
from cbir.sources.addresses import in_bucket, is_member, split_member
from cbir.sources.archives import (
    IN_MEMORY_BYTES,
    LARGEST_MEMBER_BYTES,
    check_member_size,
    read_member,
    spooled,
)
from cbir.sources.folders import Stamp
from cbir.sources.reading import REQUEST_BYTES, open_file
from cbir.store.details import EmbeddedMetadata
from cbir.store.locations import UNSTAMPED, State
from cbir.store.transaction import Extracted

BATCH_S = 0.5
# Moved files need no extraction and come fast; this bounds a batch's memory and its SQL.
BATCH_FILES = 500
# No more is unpacked from a compressed tar while this much of it waits for a worker.
CARRIED_BYTES = 64 << 20
# Room for a zip member's header, so that one request fetches it and the content.
HEADER_ROOM_BYTES = 1024
NO_MEMORY = "there is not enough memory to describe the picture"
CHANGED = "it changed while it was being read"
#: Matches no file, so a failure that was not the file's own fault is tried again on the next run.
RETRY = Stamp(-1, -1, UNSTAMPED)


@dataclass(frozen=True)
class PartJob:
    """Some of the items of a content that is stored."""

    content_id: int
    sha256: bytes
    number: int
    part: Part
    #: Those of its items that are stored, with vectors that may still serve.
    stored_keys: list[bytes]


class ReadItem(NamedTuple):
    key: bytes
    place: Place
    footprint: Footprint | None
    extracted: Extracted


@dataclass(frozen=True)
class Job:
    """One file, object or member, with all that another process needs to read it."""

    path: bytes
    stamp: Stamp
    archive_bytes: int | None = None
    #: Where in its archive a member lies.
    entry: ZipInfo | int | None = None
    #: A member that could only be read in passing, or what has been fetched from a bucket.
    content: bytes = b""
    #: Where that content lies in a compressed tar, while a worker of the cluster holds it.
    unpacked_at: int | None = None
    #: What to read of it, if not its first picture.
    part: PartJob | None = None


@dataclass(frozen=True)
class ReadResult:
    """What reading one file gave."""

    path: bytes
    stamp: Stamp
    state: State
    reason: str | None = None
    sha256: bytes | None = None
    #: None if the collection has this content and all its vectors.
    extracted: Extracted | None = None
    embedded: EmbeddedMetadata | None = None
    sidecar: Sidecar | None = None
    #: For a file of several items: what they are, and the job with which to open it again.
    layout: Layout | None = None
    job: Job | None = None
    #: For the job of a part. There may be items even if there is a reason why not all are.
    part: PartJob | None = None
    items: list[ReadItem] = field(default_factory=list)
    #: Whether the reason lies in cbir, and not in the file.
    is_fault: bool = False

    @classmethod
    def of_error(cls, path: bytes, error: OSError) -> "ReadResult":
        if isinstance(error, FileNotFoundError):
            return cls(path, RETRY, State.MISSING)
        return cls(path, RETRY, State.FAILED, error.strerror or str(error))


@contextmanager
def open_job(job: Job) -> Iterator[BinaryIO | None]:
    """The seekable file, or None if it is not a picture."""
    if not (is_member(job.path) or job.content):
        with open_file(job.path, job.stamp.size) as file:
            if not is_indexable(job.path, file):
                yield None
            elif in_bucket(job.path) and not job.part and job.stamp.size <= LARGEST_MEMBER_BYTES:
                file.seek(0)  # Hashing and decoding would each download it.
                with spooled(file, job.stamp.size) as copy:
                    yield copy
            else:
                yield file
    elif job.entry is None:
        if wanted := is_indexable(job.path, BytesIO(job.content)):
            check_member_size(job.stamp.size)
        yield BytesIO(job.content) if wanted else None
    else:
        size, container = job.stamp.size, split_member(job.path)[0]
        with open_file(container, job.archive_bytes, size + HEADER_ROOM_BYTES) as archive:
            if not has_picture_suffix(job.path):
                with read_member(archive, job.entry, min(size, HEADER_BYTES)) as start:
                    if not is_indexable(job.path, start):
                        yield None
                        return
            with read_member(archive, job.entry, size) as file:
                yield file


def fetched(job: Job, largest_bytes: int = IN_MEMORY_BYTES) -> Job:
    """With its content if that is in a bucket, so that all who open the job share one download."""
    size, is_named = job.stamp.size, is_indexable(job.path, BytesIO())
    if not in_bucket(job.path) or job.content or job.part or size > largest_bytes:
        return job
    if is_member(job.path):
        with open_job(job) if is_named else nullcontext() as file:
            return replace(job, content=file.read(), entry=None) if file else job
    if not is_named and size > REQUEST_BYTES:
        return job
    with open_file(job.path, size) as file:
        return replace(job, content=file.read())


def read_file(job: Job, extractor: Extractor) -> ReadResult:
    try:
        return _read_part(job, job.part, extractor) if job.part else _read_whole(job, extractor)
    except InternalError as error:
        reason = str(error)
    except CbirError:
        raise
    except MemoryError:
        return ReadResult(job.path, RETRY, State.FAILED, NO_MEMORY, part=job.part)
    except Exception as error:
        reason = str(InternalError.of("reading a file", error))
    return ReadResult(job.path, RETRY, State.FAILED, reason, part=job.part, is_fault=True)


def _read_whole(job: Job, extractor: Extractor) -> ReadResult:
    path, stamp = job.path, job.stamp
    is_local = not (in_bucket(path) or is_member(path))
    try:
        stamp = Stamp.of(os.stat(path)) if is_local else stamp
        with open_job(job := job if is_local else fetched(job)) as file:
            if file is None:
                if kind := skipped_kind(path):
                    return ReadResult(path, stamp, State.SKIPPED, kind.name)
                return ReadResult(path, stamp, State.IGNORED)
            if is_sidecar(path):
                return ReadResult(path, stamp, State.SIDECAR, sidecar=read_sidecar(path, file))
            found = extractor.extract_file(file)
            embedded = EmbeddedMetadata.read(file)
            layout = layout_of(file, found.size_px, found.sha256)
            if is_local and Stamp.of(os.fstat(file.fileno()))[:2] != stamp[:2]:
                return ReadResult(path, RETRY, State.FAILED, CHANGED)
    except MissingDecoderError as error:
        return ReadResult(path, stamp, State.SKIPPED, error.kind)
    except OutOfMemoryError:
        return ReadResult(path, RETRY, State.FAILED, NO_MEMORY)
    except UnreadablePictureError as error:
        return ReadResult(path, stamp, State.FAILED, str(error))
    except OSError as error:
        return ReadResult.of_error(path, error)
    extracted = None
    if picture := found.picture:
        extracted = Extracted(found.vectors, picture.original_size, thumbnail(picture))
    result = ReadResult(path, stamp, State.PRESENT, None, found.sha256, extracted, embedded)
    return replace(result, layout=layout, job=replace(job, stamp=stamp)) if layout else result


def _read_part(job: Job, work: PartJob, extractor: Extractor) -> ReadResult:
    def described(item: Item) -> ReadItem:
        key, picture = item.place.key(work.sha256), item.picture
        stored = extractor.look_up_hash(key).vectors if key in work.stored_keys else {}
        vectors = extractor.extract(picture, stored)
        extracted = Extracted(vectors, picture.original_size, thumbnail(picture))
        return ReadItem(key, item.place, item.footprint, extracted)

    stamp, reason, items = job.stamp, None, []
    try:
        with open_job(job) as file:
            try:
                for item in work.part.read(file, WORKING_SIDE_PX) if file else ():
                    items.append(described(item))
            except (MissingDecoderError, OutOfMemoryError) as error:  # Not the file's fault.
                stamp, reason = RETRY, str(error)
            except UnreadablePictureError as error:
                reason = str(error)
        is_local = not (in_bucket(job.path) or is_member(job.path))
        if is_local and Stamp.of(os.stat(job.path))[:2] != job.stamp[:2]:
            stamp, reason = RETRY, CHANGED
    except (OSError, UnreadablePictureError) as error:
        stamp, reason = RETRY, getattr(error, "strerror", None) or str(error)
    return ReadResult(job.path, stamp, State.PRESENT, reason, part=work, items=items)


class Readers(Protocol):
    """Runs `read_file`, here or on a cluster."""

    def feed(self, jobs: Iterator[Job]) -> bool:
        """Start as many jobs as there is room for. False once all are finished."""

    def collect(self, timeout_s: float) -> list[ReadResult]:
        """Wait for some of them."""


class ThreadReaders:
    def __init__(self, pool: Executor, workers: int, extractor: Extractor) -> None:
        self._pool, self._extractor = pool, extractor
        self._room = workers * QUEUED_PER_WORKER
        #: The bytes that each job carries.
        self._running: dict[Future[ReadResult], int] = {}

    def feed(self, jobs: Iterator[Job]) -> bool:
        running = self._running
        while len(running) < self._room and sum(running.values()) < CARRIED_BYTES:
            if (job := next(jobs, None)) is None:
                break
            carried = 0 if job.part else len(job.content)  # A file's parts share its bytes.
            running[self._pool.submit(read_file, job, self._extractor)] = carried
        return bool(running)

    def collect(self, timeout_s: float) -> list[ReadResult]:
        done = wait(self._running, timeout_s, FIRST_COMPLETED).done
        for future in done:
            del self._running[future]
        return [future.result() for future in done]


def read_files(jobs: Iterator[Job], readers: Readers) -> Iterator[list[ReadResult]]:
    """Results as they come, so that one slow file holds up no other."""
    while True:
        batch: list[ReadResult] = []
        deadline = time.monotonic() + BATCH_S
        while len(batch) < BATCH_FILES and (time_left := deadline - time.monotonic()) > 0:
            if not readers.feed(jobs):
                yield batch
                return
            batch += readers.collect(time_left)
        yield batch
