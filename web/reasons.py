"""Carry why a hit matched in the link to its details, which then need no second search."""

from typing import Any
from urllib.parse import urlencode

from cbir.search.hits import Hit

from . import asking, fields

SHARE = "share."


def write(hit: Hit) -> str:
    """A query string."""
    values = {
        "query": next(iter(asking.references()), None),
        "score": hit.score,
        "inliers": hit.inliers,
        "outline": ",".join(str(value) for corner in hit.outline or () for value in corner),
        **{SHARE + name: share for name, share in hit.shares.items()},
    }
    return urlencode({name: value for name, value in values.items() if value})


def read() -> dict[str, Any]:
    return {
        "query": asking.reference("query"),
        "score": fields.number("score") or 0,
        "inliers": fields.whole("inliers"),
        "outline": fields.numbers("outline", "X,Y,X,Y,X,Y,X,Y"),
        "shares": fields.named_numbers(SHARE),
    }
