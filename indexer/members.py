"""Turn a backlog into jobs, one for each file and for each new or changed member of an archive."""

import posixpath
from collections import Counter
from collections.abc import Generator, Iterable, Iterator
from dataclasses import dataclass, field
from io import BytesIO
from typing import IO, NamedTuple
from zipfile import ZipInfo

from cbir.images import HEADER_BYTES, looks_like_picture
from cbir.images.kinds import skipped_kind
from cbir.images.picture_files import is_indexable
from cbir.images.sidecars import is_sidecar
from cbir.sources import archives
from cbir.sources.addresses import archive_kind, in_bucket, members_root, split_member
from cbir.sources.archives import DamagedArchiveError, Member
from cbir.sources.folders import File, Stamp, is_reached_from
from cbir.sources.reading import REQUEST_BYTES, open_file
from cbir.store.locations import FINDABLE, UNSTAMPED, LocationRow, State

from .excludes import Excludes
from .extract import RETRY, Job, ReadResult
from .writer import Writer

# A WebDataset shard has some of these beside every picture. They are not worth a look or a row.
CAPTIONS = (b".json", b".txt", b".cls")


class Unpacked(NamedTuple):
    """A compressed tar that a worker of the cluster holds, for as long as `future` is kept."""

    members: list[Member]
    #: The offsets of those that are worth reading.
    offsets: set[int]
    future: object


@dataclass
class _Open:
    """An archive some of whose members are not yet written."""

    #: What to write for the archive itself, once it has been listed to its end.
    result: ReadResult | None = None
    waiting: Counter[bytes] = field(default_factory=Counter)
    #: For each waiting name, the stamp of the last member to have it.
    latest: dict[bytes, Stamp] = field(default_factory=dict)
    is_complete: bool = True
    unpacked: Unpacked | None = None


class JobPlanner:
    """An archive is stamped in the transaction that writes its last member, so a run that is
    stopped leaves it to be opened again, and the members that are in are then passed over.
    """

    def __init__(self, writer: Writer, sources: set[bytes], *, remote: bool) -> None:
        self._writer, self._sources, self._remote = writer, sources, remote
        self._excludes = Excludes(writer.catalogue)
        self._open: dict[bytes, _Open] = {}
        self.member_count = 0

    def of(self, files: Iterable[tuple[File, Unpacked | None]]) -> Generator[Job, None, None]:
        for file, unpacked in files:
            if kind := archive_kind(file.path):
                yield from self._of_archive(file, kind, _Open(unpacked=unpacked))
            else:
                yield Job(*file)

    def settle(self, results: list[ReadResult]) -> list[ReadResult]:
        """What to write for these results: with the archives that they finish."""
        kept = [result for result in results if self._counts(result)]
        for path, archive in list(self._open.items()):
            if archive.result and not archive.waiting:
                del self._open[path]
                result = archive.result
                stamp = result.stamp if archive.is_complete else RETRY
                kept.append(ReadResult(path, stamp, result.state, result.reason))
        return kept

    def _counts(self, result: ReadResult) -> bool:
        """False if a later member of the same name has taken its place."""
        path = result.path
        if (archive := self._open.get(split_member(path)[0])) is None:
            return True
        latest = archive.latest[path]
        archive.waiting[path] -= 1
        if not archive.waiting[path]:
            del archive.waiting[path], archive.latest[path]
        archive.is_complete &= result.stamp != RETRY
        return result.stamp in (latest, RETRY)

    def _of_archive(self, file: File, kind: bytes, archive: _Open) -> Iterator[Job]:
        try:
            # Of a zip only the directory is wanted here, and a tar is read from end to end.
            request_bytes = HEADER_BYTES if kind == b"zip" or archive.unpacked else REQUEST_BYTES
            with open_file(file.path, file.stamp.size, request_bytes) as opened:
                if looks_like_picture(opened.read(HEADER_BYTES)):  # The content decides.
                    yield Job(*file)
                    return
                opened.seek(0)
                self._open[file.path] = archive
                held = archive.unpacked
                members = held.members if held else archives.list_members(opened, kind)
                for job in self._of_members(file, members, held):
                    archive.waiting[job.path] += 1
                    archive.latest[job.path] = job.stamp
                    self.member_count += 1
                    yield job
            archive.result = ReadResult(*file, State.ARCHIVE)
        except DamagedArchiveError as error:
            archive.result = ReadResult(*file, State.FAILED, str(error))
        except OSError as error:
            archive.result = ReadResult.of_error(file.path, error)
        self._open[file.path] = archive

    def _of_members(
        self, file: File, members: Iterable[Member], held: Unpacked | None
    ) -> Iterator[Job]:
        writer, locations = self._writer, self._writer.catalogue.locations
        own = locations.at(file.path)
        resuming = own is not None and own.changed_ns == UNSTAMPED
        unseen = {row.path: row for row in locations.rows(members_root(file.path))}
        writer.commit([ReadResult(file.path, RETRY, State.ARCHIVE)])
        root, listed = members_root(file.path), not is_reached_from(file.path, self._sources)
        try:
            for member in members:
                if not may_be_picture(member.name):
                    continue
                path, stamp = root + b"/" + member.name, _stamp(member, file.stamp)
                row = unseen.pop(path, None)
                if self._excludes.match(path, listed=listed):
                    if row:
                        writer.note_excluded(path)
                elif row is None or not self._is_done(row, stamp, resuming):
                    if held is None:
                        job = Job(path, stamp, file.stamp.size, member.entry)
                        yield from self._job(job, member)
                    elif member.offset in held.offsets:
                        yield Job(path, stamp, unpacked_at=member.offset)
        except DamagedArchiveError:
            writer.note_left(unseen.values())
            raise
        writer.note_left(unseen.values())

    def _is_done(self, row: LocationRow, stamp: Stamp, resuming: bool) -> bool:
        if row.state == State.MOVED or stamp != row.stamp:
            return False
        if row.state == State.FAILED:
            # A repaired archive has the same entry as before, for other bytes.
            if resuming:
                self._writer.note_failure(row.failure)
            return resuming
        if row.state in FINDABLE:
            self._writer.note_unchanged(row.path, row.state)
        return True

    def _job(self, job: Job, member: Member) -> Iterator[Job]:
        # Listing a tar in a bucket fetches most of it, so threads should not fetch it again.
        in_passing = member.entry is None or (in_bucket(job.path) and not self._remote)
        if not (in_passing and member.stream):
            yield job
        elif (content := member_content(member, member.stream)) is not None:
            yield Job(job.path, job.stamp, content=content)


def may_be_picture(name: bytes) -> bool:
    is_clutter = not is_reached_from(posixpath.normpath(b"/" + name), {b"/"})
    return not is_clutter and (is_sidecar(name) or not name.lower().endswith(CAPTIONS))


def member_content(member: Member, stream: IO[bytes]) -> bytes | None:
    """None if it is no picture. Of one that is too large or is skipped, only the start."""
    with archives.blaming_archive():
        start = stream.read(HEADER_BYTES)
        if not is_indexable(member.name, BytesIO(start)):
            return start if skipped_kind(member.name) else None
        return start if member.size > archives.LARGEST_MEMBER_BYTES else start + stream.read()


def _stamp(member: Member, archive: Stamp) -> Stamp:
    """A tar has no checksum of a member's content, so any change to it casts doubt on them all."""
    if isinstance(member.entry, ZipInfo):
        return Stamp(member.size, member.modified_ns, member.entry.CRC)
    version = archive.modified_ns + archive.changed_ns + archive.size + member.offset
    return Stamp(member.size, member.modified_ns, version % 2**63)
