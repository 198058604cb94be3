"""Fill a collection: sources -> scan -> extract on all cores, or on a cluster -> one writer."""

from .run import Summary, index
from .watching import watch

__all__ = ["Summary", "index", "watch"]
