"""Take one value as a list, and a long list in pieces."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeVar, cast

Items = TypeVar("Items", bound=Sequence[Any])


def one_or_many(given: Any) -> Iterable[Any]:
    """An iterable as it is, and anything else in a list of its own.

    A string, bytes, a path, a mapping, an open file and an array of pixels each count as one value.
    """
    is_one = (
        isinstance(given, str | bytes | os.PathLike | Mapping)
        or hasattr(given, "read")
        or getattr(given, "ndim", 1) != 1
        or not isinstance(given, Iterable)
    )
    return [given] if is_one else given


def chunks(items: Items, size: int) -> Iterator[Items]:
    """Slices of this length, of which the last may be shorter."""
    return (cast(Items, items[at : at + size]) for at in range(0, len(items), size))
