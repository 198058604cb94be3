"""The feature families, by name. A new family is one decorated function in this package."""

import importlib
import pkgutil
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Literal

import numpy as np

from cbir.images.picture import Picture

Vector = np.ndarray
Extractor = Callable[[Picture], Vector]
Kind = Literal["colour", "texture", "layout", "meaning"]
#: How vectors are made comparable: a histogram is square-rooted, measures in unlike units are
#: standardised one by one, and a network's embedding is taken as it is.
Values = Literal["histogram", "measures", "embedding"]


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
) -> Callable[[Extractor], Extractor]:
    """Register a function from a picture to `size` finite values, which are stored as float16."""

    def register(extract: Extractor) -> Extractor:
        _registered[name] = Family(name, kind, size, values, version, profiles, extract)
        return extract

    return register


@cache
def families() -> dict[str, Family]:
    """Every family, in order of kind and name."""
    package = importlib.import_module("cbir.features")
    for module in pkgutil.iter_modules(package.__path__):
        importlib.import_module(f"cbir.features.{module.name}")
    return dict(sorted(_registered.items(), key=lambda item: (item[1].kind, item[0])))
