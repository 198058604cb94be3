"""Fill a collection: sources -> scan -> extract on all cores -> one writer."""

from .run import Summary, index

__all__ = ["Summary", "index"]
