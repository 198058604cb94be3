"""Content-based image search. Names load on first use, so that importing the package is free."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cbir.collection import Collection, Status
    from cbir.errors import CbirError, UnreadablePictureError
    from cbir.evaluation.retrieval import evaluate_retrieval
    from cbir.extraction import describe
    from cbir.features.registry import families
    from cbir.search.hits import Hit

_HOMES = {
    "CbirError": "errors",
    "Collection": "collection",
    "Hit": "search.hits",
    "Status": "collection",
    "UnreadablePictureError": "errors",
    "describe": "extraction",
    "evaluate_retrieval": "evaluation.retrieval",
    "families": "features.registry",
}
__all__ = [
    "CbirError",
    "Collection",
    "Hit",
    "Status",
    "UnreadablePictureError",
    "describe",
    "evaluate_retrieval",
    "families",
]


def __getattr__(name: str) -> Any:
    if name in ("indexer", "web"):
        return importlib.import_module(f"cbir.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'cbir' has no attribute {name!r}")
    return getattr(importlib.import_module(f"cbir.{_HOMES[name]}"), name)
