"""What runs on a cluster's workers."""

import json
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache

from cbir._util.threads import keep_libraries_to_one_thread
from cbir.errors import CbirError, UnreadablePictureError
from cbir.features.extraction import Extractor, content_hash
from cbir.features.profiles import Profile
from cbir.features.recipe import Content, VectorSpec
from cbir.features.registry import Family
from cbir.store.extraction import extracted_families

from . import extract
from .extract import CARRIED_BYTES, Job, ReadResult, fetched, open_job
from .unpacking import Contents, with_contents


@dataclass(frozen=True)
class ExtractionSpec:
    """The vectors that a collection wants."""

    profile_json: str
    specs: frozenset[VectorSpec]
    #: The names of the families to extract now, if not all.
    chosen: frozenset[str] | None = None

    @classmethod
    def of(cls, profile: Profile) -> "ExtractionSpec":
        specs = frozenset(family.spec for family in extracted_families(profile))
        return cls(json.dumps(profile.to_dict()), specs)

    def check(self) -> None:
        different = self.specs ^ {family.spec for family in _families(self.profile_json)}
        if names := sorted({spec.name for spec in different}):
            raise CbirError(
                f"A worker has another version of {', '.join(names)}; "
                "install the same release of cbir on every machine."
            )


def fetch_batch(jobs: list[Job], archives: list[bytes], *unpacked: Contents | None) -> list[Job]:
    """The result stays on the cluster. Reading what could not be fetched will report the cause."""
    held = with_contents(jobs, dict(zip(archives, unpacked, strict=True)))
    for place, job in enumerate(held):
        with suppress(OSError, UnreadablePictureError):
            held[place] = fetched(job, 2 * CARRIED_BYTES)
    return held


def hash_batch(jobs: list[Job]) -> list[bytes]:
    """The hashes of the pictures among them. Reading the others will report the cause."""
    hashes = []
    for job in jobs:
        if job.part:
            hashes += job.part.stored_keys
            continue
        with suppress(OSError, UnreadablePictureError), open_job(job) as file:
            if file:
                hashes.append(content_hash(file))
    return hashes


def read_batch(
    spec: ExtractionSpec, jobs: list[Job], known: dict[bytes, Content]
) -> list[ReadResult]:
    spec.check()
    families = _families(spec.profile_json)
    chosen = (f for f in families if spec.chosen is None or f.name in spec.chosen)
    extractor = Extractor(chosen, known.get)
    return [extract.read_file(job, extractor) for job in jobs]


@lru_cache(maxsize=4)
def _families(profile_json: str) -> list[Family]:
    families = extracted_families(Profile.from_dict(json.loads(profile_json)))
    keep_libraries_to_one_thread()
    return families
