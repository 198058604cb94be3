"""Compare the files of a source with the catalogue, without opening any."""

import json
import os
import tempfile
from collections.abc import Iterable, Iterator
from typing import Any

from cbir.folders import File, Stamp, is_reached_from
from cbir.store.locations import Failure, State, within

from .writer import Writer


class Backlog:
    """The files to read. It spills to disk, so memory does not grow with the archive."""

    IN_MEMORY_BYTES = 1 << 20

    def __init__(self) -> None:
        self._lines = tempfile.SpooledTemporaryFile(self.IN_MEMORY_BYTES, "w+")  # noqa: SIM115
        self.count = 0

    def add(self, path: bytes) -> None:
        self._lines.write(json.dumps(os.fsdecode(path)) + "\n")
        self.count += 1

    def __iter__(self) -> Iterator[bytes]:
        self._lines.seek(0)
        return (os.fsencode(json.loads(line)) for line in self._lines)

    def close(self) -> None:
        self._lines.close()


def scan(root: bytes, files: Iterable[File], writer: Writer, backlog: Backlog) -> None:
    """Note what is unchanged or gone, and put what is new or changed in the backlog."""
    for file, row in _paired(files, writer.catalogue.locations.rows(within(root))):
        if file is None:
            # What lies in a hidden folder was indexed as a source of its own.
            if is_reached_from(row.path, {root}):
                writer.note_gone(row.path, row.state)
        elif row is None or row.state == State.MOVED:
            backlog.add(file.path)
        elif file.stamp != Stamp(row.size, row.modified_ns, row.changed_ns):
            writer.note_seen(row.path, row.state)
            backlog.add(file.path)
        elif row.state == State.FAILED:
            writer.note_failure(Failure(os.fsdecode(row.path), row.reason))
        elif row.state != State.IGNORED:
            writer.note_unchanged(row.path, row.state)
    writer.flush_states()


def _paired(files: Iterable[File], rows: Iterator[Any]) -> Iterator[tuple[File | None, Any]]:
    """Merge two streams that are sorted by path; a side that lacks the path gives None."""
    row = next(rows, None)
    for file in files:
        while row is not None and row.path < file.path:
            yield None, row
            row = next(rows, None)
        if row is not None and row.path == file.path:
            yield file, row
            row = next(rows, None)
        else:
            yield file, None
    while row is not None:
        yield None, row
        row = next(rows, None)
