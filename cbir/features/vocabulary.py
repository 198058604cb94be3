"""Visual words: the file that holds them, and each descriptor's nearest one."""

import io
from dataclasses import dataclass

import numpy as np

from cbir.errors import CbirError
from cbir.features.dense_sift import DESCRIPTOR_SIZE

WORDS = 512
#: Words come in runs of this many alike ones, so `word // GROUP` is a coarser vocabulary.
GROUP = 4
FORMAT = 1


@dataclass(frozen=True)
class Vocabulary:
    #: `(WORDS, DESCRIPTOR_SIZE)` float32
    centres: np.ndarray

    def words(self, descriptors: np.ndarray) -> np.ndarray:
        """The number of the centre nearest to each descriptor."""
        closeness = descriptors @ self.centres.T
        closeness -= np.square(self.centres).sum(axis=1) / 2
        return closeness.argmax(axis=1)

    def to_bytes(self) -> bytes:
        """An .npz file."""
        file = io.BytesIO()
        np.savez(file, format=FORMAT, centres=self.centres.astype(np.float16))
        return file.getvalue()

    @classmethod
    def from_bytes(cls, content: bytes) -> "Vocabulary":
        try:
            with np.load(io.BytesIO(content), allow_pickle=False) as file:
                # Bounds what a compressed file can unpack to.
                if sum(entry.file_size for entry in file.zip.infolist()) > 16 << 20:
                    raise ValueError("too large")
                version, centres = int(file["format"]), file["centres"]
            if version != FORMAT or centres.shape != (WORDS, DESCRIPTOR_SIZE):
                raise ValueError("another format")
            if centres.dtype != np.float16 or not np.isfinite(centres).all():
                raise ValueError("not numbers")
        except Exception as error:  # NumPy, zipfile and zlib each have several kinds.
            raise CbirError(
                "The vocabulary is damaged or not one that this release reads; "
                "write it again with `cbir learn vocabulary`."
            ) from error
        return cls(centres.astype(np.float32))
