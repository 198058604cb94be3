"""How one picture's vectors are packed into bytes, with the name and version of what made each."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np


class VectorSpec(NamedTuple):
    """How a family's vectors are stored. Two are comparable only if their specs are equal."""

    name: str
    version: str
    dtype: str
    size: int


Vectors = Mapping[VectorSpec, np.ndarray]


#: A spec of this version says that its family's vector was made from the thumbnail, for now.
STAND_IN = "stand-in"


def as_stand_ins(vectors: Vectors, specs: Iterable[VectorSpec]) -> Vectors:
    """With a mark for each of these specs."""
    marks = (VectorSpec(f"{spec.name}?", STAND_IN, "|u1", 1) for spec in specs)
    return {**vectors, **dict.fromkeys(marks, np.zeros(1, np.uint8))}


def final_specs(specs: Iterable[VectorSpec]) -> set[VectorSpec]:
    """Without the stand-ins and their marks."""
    own = set(specs)
    marked = {spec.name[:-1] for spec in own if spec.version == STAND_IN}
    return {spec for spec in own if spec.version != STAND_IN and spec.name not in marked}


class Content(NamedTuple):
    """A distinct picture that a collection holds, perhaps at several paths."""

    id: int
    vectors: Vectors
    size_px: tuple[int, int]
    #: Set until this release has read the file, as an earlier one may have drawn it otherwise.
    old_thumbnail: bytes | None = None


@dataclass(frozen=True)
class Recipe:
    """The specs of a packed record, in order."""

    specs: tuple[VectorSpec, ...]

    @classmethod
    def of(cls, specs: Iterable[VectorSpec]) -> "Recipe":
        return cls(tuple(sorted(specs)))

    @classmethod
    def from_json(cls, text: str) -> "Recipe":
        return cls(tuple(VectorSpec(*spec) for spec in json.loads(text)))

    @cached_property
    def _layout(self) -> np.dtype:
        return np.dtype([(spec.name, spec.dtype, (spec.size,)) for spec in self.specs])

    @property
    def record_bytes(self) -> int:
        return self._layout.itemsize

    def to_json(self) -> str:
        return json.dumps(self.specs)

    def pack(self, vectors: Vectors) -> bytes:
        return b"".join(vectors[spec].astype(spec.dtype).tobytes() for spec in self.specs)

    def unpack(self, records: bytes) -> dict[VectorSpec, np.ndarray]:
        """One `(records, size)` array for each spec, from records joined end to end."""
        table = np.frombuffer(records, self._layout)
        return {spec: table[spec.name] for spec in self.specs}
