"""Visual words: the file that holds them, and each descriptor's nearest one."""

import io
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cbir._util.npz import read_arrays
from cbir.errors import CbirError
from cbir.features.dense_sift import DESCRIPTOR_SIZE, mirrored

#: Word `2k + 1` is the mirror image of word `2k`. Twice as many classified scenes no better.
PAIRS = 256
FORMAT = 1
# Bounds what a compressed file may unpack to.
LARGEST_BYTES = 1 << 20


@dataclass(frozen=True)
class Vocabulary:
    #: `(2 * PAIRS, DESCRIPTOR_SIZE)` float32. Pairs with close numbers are alike.
    centres: np.ndarray

    @classmethod
    def with_mirror_images(cls, centres: np.ndarray) -> "Vocabulary":
        """From the first centre of each pair."""
        pairs = np.stack([centres, mirrored(centres)], axis=1)
        return cls(pairs.reshape(-1, DESCRIPTOR_SIZE).astype(np.float32))

    def words(self, descriptors: np.ndarray) -> np.ndarray:
        """The number of the centre nearest to each descriptor."""
        from cbir.features.kernels.words import nearest_words

        return nearest_words(np.ascontiguousarray(descriptors, np.float32), *self._folded)

    @cached_property
    def _folded(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """What `nearest_words` takes."""
        columns = np.arange(DESCRIPTOR_SIZE)
        partners = mirrored(columns)[0]
        mirror, firsts = np.stack([columns, partners])[:, columns < partners], self.centres[::2]
        a, b = firsts.T[mirror]
        halves = np.ascontiguousarray([a + b, a - b]) / 2
        return np.ascontiguousarray(mirror), halves, np.square(firsts).sum(axis=1) / -2

    def to_bytes(self) -> bytes:
        """An .npz file."""
        file = io.BytesIO()
        np.savez(file, format=FORMAT, centres=self.centres[::2].astype(np.float16))
        return file.getvalue()

    @classmethod
    def from_bytes(cls, content: bytes) -> "Vocabulary":
        try:
            arrays = read_arrays(io.BytesIO(content), LARGEST_BYTES)
            centres = arrays["centres"]
            layout = int(arrays["format"]), centres.shape, centres.dtype
            if layout != (FORMAT, (PAIRS, DESCRIPTOR_SIZE), np.float16):
                raise ValueError("another format")
        except Exception as error:  # NumPy, zipfile and zlib each have several kinds.
            raise CbirError(
                "The vocabulary is damaged or not one that this release reads; "
                "write it again with `cbir learn vocabulary`."
            ) from error
        return cls.with_mirror_images(centres)
