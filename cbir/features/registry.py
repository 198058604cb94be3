"""The feature families, by name. A new family is one decorated function in this package."""

import importlib
import pkgutil
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Literal

import numpy as np

from cbir.features.recipe import Part
from cbir.images.picture import Picture
from cbir.learning.space import Values

Vector = np.ndarray
Extractor = Callable[[Picture], Vector]
Kind = Literal["colour", "texture", "layout", "meaning"]


@dataclass(frozen=True)
class Family:
    """One way to describe a picture as a vector of fixed length."""

    name: str
    kind: Kind
    size: int
    values: Values
    #: Changes whenever the vectors do, so that old and new ones are never compared.
    version: str
    profiles: tuple[str, ...]
    extract: Extractor
    #: Loads what `extract` needs, so that a missing model stops a run before it starts.
    prepare: Callable[[], None]

    @property
    def part(self) -> Part:
        return Part(self.name, self.version, "<f2", self.size)

    @property
    def summary(self) -> str:
        """The first line of the extractor's docstring."""
        return (self.extract.__doc__ or "").partition("\n")[0]


_registered: dict[str, Family] = {}


def family(
    name: str,
    *,
    kind: Kind,
    size: int,
    values: Values,
    version: str = "1",
    profiles: tuple[str, ...] = ("default", "classic"),
    prepare: Callable[[], None] = lambda: None,
) -> Callable[[Extractor], Extractor]:
    """Register a function from a picture to `size` finite values, which are stored as float16."""

    def register(extract: Extractor) -> Extractor:
        _registered[name] = Family(name, kind, size, values, version, profiles, extract, prepare)
        return extract

    return register


@cache
def families() -> dict[str, Family]:
    """Every family, in order of kind and name."""
    package = importlib.import_module("cbir.features")
    for module in pkgutil.iter_modules(package.__path__):
        importlib.import_module(f"cbir.features.{module.name}")
    return dict(sorted(_registered.items(), key=lambda item: (item[1].kind, item[0])))
