"""Read files on all cores, and hand what they hold to the writer in timely batches."""

import os
import time
from collections.abc import Generator, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass
from itertools import islice

from cbir.errors import CbirError, MissingDecoderError, UnreadablePictureError
from cbir.extraction import Extractor
from cbir.features.recipe import Vectors
from cbir.folders import Stamp, is_picture
from cbir.images import thumbnail
from cbir.store.details import Embedded
from cbir.store.locations import State
from cbir.threads import QUEUED_PER_WORKER, worker_pool

BATCH_S = 0.5
# Moved files need no extraction and come fast; this bounds a batch's memory and its SQL.
BATCH_FILES = 500
#: Matches no file, so a failure that was not the file's own fault is tried again on the next run.
RETRY = Stamp(-1, -1, -1)


@dataclass(frozen=True)
class Extracted:
    vectors: Vectors
    size_px: tuple[int, int]
    thumbnail: bytes


@dataclass(frozen=True)
class Outcome:
    """What reading one file gave."""

    path: bytes
    stamp: Stamp
    state: State
    reason: str | None = None
    sha256: bytes | None = None
    #: None if the collection has this content and all its vectors.
    extracted: Extracted | None = None
    embedded: Embedded | None = None


def read_file(path: bytes, extractor: Extractor) -> Outcome:
    try:
        with open(path, "rb") as file:
            stamp = Stamp.of(os.fstat(file.fileno()))
            if not is_picture(path, file):
                return Outcome(path, stamp, State.IGNORED)
            try:
                found = extractor.describe_file(file)
            except UnreadablePictureError as error:
                stamp = RETRY if isinstance(error, MissingDecoderError) else stamp
                return Outcome(path, stamp, State.FAILED, str(error))
            except (CbirError, OSError):
                raise
            except Exception as error:  # One odd picture must not keep the rest from being indexed.
                return Outcome(path, RETRY, State.FAILED, f"describing it raised {error!r}")
            embedded = Embedded.read(file)
            if Stamp.of(os.fstat(file.fileno()))[:2] != stamp[:2]:
                return Outcome(path, RETRY, State.FAILED, "it changed while it was being read")
    except FileNotFoundError:
        return Outcome(path, RETRY, State.MISSING)
    except OSError as error:
        return Outcome(path, RETRY, State.FAILED, error.strerror or str(error))
    extracted = None
    if picture := found.picture:
        extracted = Extracted(found.vectors, picture.original_size, thumbnail(picture))
    return Outcome(path, stamp, State.PRESENT, None, found.sha256, extracted, embedded)


def read_files(
    paths: Iterable[bytes], extractor: Extractor, workers: int
) -> Generator[list[Outcome], None, None]:
    """Outcomes as they come, so that one slow file holds up no other."""
    remaining = iter(paths)
    running: set[Future[Outcome]] = set()
    with worker_pool(workers) as pool:
        while True:
            batch: list[Outcome] = []
            deadline = time.monotonic() + BATCH_S
            while len(batch) < BATCH_FILES and (time_left := deadline - time.monotonic()) > 0:
                room = workers * QUEUED_PER_WORKER - len(running)
                running |= {pool.submit(read_file, p, extractor) for p in islice(remaining, room)}
                if not running:
                    yield batch
                    return
                done, running = wait(running, time_left, FIRST_COMPLETED)
                batch += [future.result() for future in done]
            yield batch
