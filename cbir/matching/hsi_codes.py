"""HSI descriptors as learned binary codes, and the file that holds the hash."""

import hashlib
import io
from functools import cache, lru_cache
from importlib.resources import files

import numpy as np

from cbir._util.npz import read_arrays
from cbir.errors import CbirError
from cbir.images.picture import Picture
from cbir.learning.pair_hash import PairHash
from cbir.matching.hsi import SIZE, hsi
from cbir.matching.keypoints import Descriptors, Keypoints

BITS = 256
#: Change it with the detector or the descriptor: codes and hash files then mean something else.
FORMAT = 1
# Several times a real file, so that a crafted one cannot fill the memory.
LARGEST_BYTES = 2**20


def describe(picture: Picture, keypoints: Keypoints, hash_file: bytes | None = None) -> Descriptors:
    """32-byte codes, the most dependable bits first, by the shipped hash or that of a file."""
    return Descriptors(*read_hash(hash_file).encode(hsi(picture, keypoints)))


def codes(picture: Picture, keypoints: Keypoints, hash_file: bytes | None) -> np.ndarray:
    """The values of `describe` alone, which are all that a collection stores."""
    from cbir.matching.kernels.description import sign_codes

    learned = read_hash(hash_file)
    return sign_codes(hsi(picture, keypoints), learned.projection, learned.thresholds)


@lru_cache(maxsize=8)
def hash_version(hash_file: bytes | None = None) -> str:
    """Codes can be compared only if they were made with the same version."""
    content = _shipped() if hash_file is None else hash_file
    return f"{FORMAT}-{hashlib.sha256(content).hexdigest()[:16]}"


@lru_cache(maxsize=8)
def read_hash(hash_file: bytes | None = None) -> PairHash:
    """The hash in what `cbir learn hash` wrote, or the shipped one."""
    content = _shipped() if hash_file is None else hash_file
    try:
        stored = read_arrays(io.BytesIO(content), LARGEST_BYTES)
        arrays = stored["projection"], stored["thresholds"]
        layout = int(stored["format"]), *((array.shape, array.dtype) for array in arrays)
        if layout != (FORMAT, ((SIZE, BITS), np.float32), ((BITS,), np.float32)):
            raise ValueError("another format")
    except Exception as error:  # NumPy, zipfile and zlib each have several kinds.
        raise CbirError(
            "The hash file is damaged or not one that this release reads; "
            "write it again with `cbir learn hash`."
        ) from error
    return PairHash(*map(np.ascontiguousarray, arrays))


def hash_to_bytes(learned: PairHash) -> bytes:
    file = io.BytesIO()
    np.savez_compressed(
        file, format=FORMAT, projection=learned.projection, thresholds=learned.thresholds
    )
    return file.getvalue()


@cache
def _shipped() -> bytes:
    return (files("cbir.data") / "hsi_hash.npz").read_bytes()
