"""The request parameters that the pages and the API share, and the calls that they lead to."""

from dataclasses import replace
from typing import Any, get_args

from flask import abort
from werkzeug.datastructures import FileStorage

from cbir._util.options import FLAG, PICTURE, TEXT, Option, choice, whole
from cbir.images import Picture, PictureLike
from cbir.matching.geometry import GeometryModel
from cbir.matching.two_views import LONGEST_SIDE_PX, Match, match
from cbir.search.filters import FILTERS
from cbir.search.hits import Hits
from cbir.search.options import OPTIONS, K
from cbir.search.overview import Overview

from . import fields, limits, served
from .fields import FILE, FILE_OR_REFERENCE, ID, Reference

OFFSET = replace(OPTIONS["offset"], type=whole(0, 10**9))
FRAGMENT = Option(FLAG, "Only the part of a page that a script inserts.", name="fragment")
BY_DATE = Option(FLAG, "The latest to be taken come first.", name="by_date", default=False)

IMAGES = Option(FILE, "An example picture.", name="image", repeated=True)
IDS = Option(ID, "A stored picture as an example.", name="id", repeated=True)
UPLOADS = Option(TEXT, "An upload's key as an example.", name="upload", repeated=True)

PAIR = tuple(
    Option(FILE_OR_REFERENCE, f"The {which} picture.", name=name, required=True)
    for name, which in (("a", "first or left"), ("b", "second or right"))
)
MODEL = Option(
    choice(*get_args(GeometryModel)), "The geometry to fit.", name="model", default="homography"
)


def paging(default_k: int) -> tuple[Option, Option]:
    """The fields `k` and `offset`."""
    return replace(K, type=whole(1, limits.RESULTS), default=default_k), OFFSET


def browse_fields(default_k: int) -> list[Option]:
    return [*paging(default_k), *FILTERS.values()]


def search_fields(default_k: int) -> list[Option]:
    return [IMAGES, IDS, UPLOADS, *_search_options(default_k).values()]


def filters() -> dict[str, Any]:
    return fields.values(FILTERS.values())


def overview(**changes: Any) -> Overview:
    """Of the pictures that pass the request's filters, with some replaced. None removes one."""
    return served.collection().overview(**filters() | changes)


def references() -> list[Reference]:
    """The examples that have a URL."""
    return [*dict.fromkeys(fields.value(UPLOADS)), *fields.value(IDS)]


def is_search() -> bool:
    queries = (IMAGES, IDS, UPLOADS, *(OPTIONS[name] for name in ("good", "text", "colour")))
    return any(map(fields.value, queries))


def search(default_k: int) -> Hits:
    """Run the search that the request describes."""
    if not is_search():
        abort(400, "Send a multipart field `image`, or an `id`, `upload`, `text` or `colour`.")
    examples = [*fields.value(IMAGES), *references()]
    options = fields.values(_search_options(default_k).values())
    marks = options["good"] + options["bad"]
    if len(examples) > limits.EXAMPLES:
        abort(400, f"A search takes {limits.EXAMPLES} example pictures at most.")
    if len(marks) > limits.MARKS:
        abort(400, f"A search takes {limits.MARKS} marked pictures at most.")
    if sum(isinstance(mark, str) for mark in marks) > limits.EXAMPLES:
        abort(400, f"A search takes {limits.EXAMPLES} marked uploads at most.")
    if options["offset"] + options["k"] > limits.RESULTS:
        abort(400, f"`offset` and `k` may add up to {limits.RESULTS:,} at most.")
    for name, option in OPTIONS.items():
        if option.type is PICTURE:
            options[name] = list(map(_example, options[name]))
    return served.collection().search(list(map(_example, examples)), **options)


def match_pair() -> tuple[Match, list[str]]:
    """Match the two pictures that the request names. Gives the sides that had only a thumbnail."""
    a, b = sources = [_source(_example(fields.value(side))) for side in PAIR]
    thumbnails = [
        side.name
        for side, source in zip(PAIR, sources, strict=True)
        if isinstance(source, Picture)
        and max(source.width, source.height) < min(max(source.original_size), LONGEST_SIDE_PX)
    ]
    return match(a, b, fields.value(MODEL)), thumbnails


def _search_options(default_k: int) -> dict[str, Option]:
    return OPTIONS | {field.name: field for field in paging(default_k)}


def _example(given: Reference | FileStorage) -> Any:
    """A stored picture's id, or the bytes of any other."""
    if isinstance(given, FileStorage):
        return given.read()
    return given if isinstance(given, int) else served.current().uploads.read(given)


def _source(example: int | bytes) -> PictureLike:
    if isinstance(example, int):
        return served.collection().picture(example, LONGEST_SIDE_PX)
    return example
