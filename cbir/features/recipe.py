"""How one picture's vectors are packed into bytes, with the name and version of what made each."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np


class Part(NamedTuple):
    """A family as it is stored. Two vectors are comparable only if their parts are equal."""

    name: str
    version: str
    dtype: str
    size: int


Vectors = Mapping[Part, np.ndarray]


@dataclass(frozen=True)
class Recipe:
    """The parts of a packed record, in order."""

    parts: tuple[Part, ...]

    @classmethod
    def of(cls, parts: Iterable[Part]) -> "Recipe":
        return cls(tuple(sorted(parts)))

    @classmethod
    def from_json(cls, text: str) -> "Recipe":
        return cls(tuple(Part(*part) for part in json.loads(text)))

    @cached_property
    def _layout(self) -> np.dtype:
        return np.dtype([(part.name, part.dtype, (part.size,)) for part in self.parts])

    def to_json(self) -> str:
        return json.dumps(self.parts)

    def pack(self, vectors: Vectors) -> bytes:
        return b"".join(vectors[part].astype(part.dtype).tobytes() for part in self.parts)

    def unpack(self, records: bytes) -> dict[Part, np.ndarray]:
        """One `(records, size)` array for each part, from records joined end to end."""
        table = np.frombuffer(records, self._layout)
        return {part: table[part.name] for part in self.parts}
