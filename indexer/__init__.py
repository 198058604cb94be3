"""Fill a collection: sources -> scan -> extract on all cores, or on a cluster -> one writer.

Names load on first use, so that help and completion for `cbir index` wait for no library.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .run import Summary, index
    from .watching import watch

_HOMES = {"Summary": "run", "index": "run", "watch": "watching"}
__all__ = ["Summary", "index", "watch"]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f".{_HOMES[name]}", __name__), name)
