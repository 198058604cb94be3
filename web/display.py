"""Shape results for the templates."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode

from flask import Flask, abort, request, url_for
from markupsafe import Markup, escape

from cbir._util.files import printable
from cbir._util.text import counted
from cbir.features.registry import families
from cbir.images.places import surroundings
from cbir.search.filters import FILTERS
from cbir.sources.addresses import folder_of, name_of

from . import fields, limits, parameters, reasons, served
from .fields import Reference
from .images import picture_url, thumbnail_url
from .operations import operation_of

#: Fields that belong to one view of a page, and that its links leave behind.
PASSING = dict.fromkeys(("offset", "fragment", "gone"))


@dataclass(frozen=True)
class Shown:
    """A stored or uploaded picture, with its original's size."""

    reference: Reference
    name: str
    width: int
    height: int
    #: In a very large picture, the part that is shown. The size above is then its own.
    box: Sequence[int] | None = None

    @property
    def field(self) -> str:
        return "id" if isinstance(self.reference, int) else "upload"


def shown(named: Reference, region: Sequence[float] | None = None) -> Shown:
    if isinstance(named, str):
        return Shown(named, "your picture", *served.current().uploads.picture(named).original_size)
    details = served.collection().details(named)
    name, size = file_name(details.paths[0]), (details.width, details.height)
    if not details.box:
        return Shown(named, name, *size)
    box = surroundings(region, size) if region else details.box
    return Shown(named, name, box[2], box[3], box)


def amended(endpoint: str | None = None, /, **changes: Any) -> str:
    """This request's URL from its first page on, with fields replaced. None removes one.

    With the `endpoint` of an API route, it is that route's URL, with the fields that it takes.
    """
    values = request.args.to_dict(flat=False) | PASSING | changes
    if endpoint:
        values = {name: v for name, v in values.items() if operation_of(endpoint).takes(name)}
    query = urlencode({name: value for name, value in values.items() if value}, doseq=True)
    path = url_for(endpoint) if endpoint else request.script_root + request.path
    return f"{path}?{query}" if query else path


def given_filters() -> dict[str, Any]:
    """The filters as they were typed, in the form that a URL and a JSON body both take."""
    typed = ((name, values) for name in FILTERS if (values := given(name)))
    return {name: values if FILTERS[name].repeated else values[0] for name, values in typed}


def filtered_url(endpoint: str, /, **values: Any) -> str:
    """Another URL that keeps this request's filters."""
    return url_for(endpoint, **values, **given_filters(), inside=given("inside"))


def paged(items: Sequence[Any], size: int) -> tuple[Sequence[Any], str | None]:
    """The items of the page that `offset` names, and the URL of the next ones."""
    end = fields.value(parameters.OFFSET) + size
    refuse_past_the_end(page := items[end - size : end])
    return page, amended(offset=end) if end < len(items) else None


def refuse_past_the_end(page: Sequence[Any]) -> None:
    """An empty page would say that there is nothing at all."""
    if not page and fields.value(parameters.OFFSET):
        abort(404, "This page is past the last one; the list may have become shorter.")


def given(name: str) -> list[str]:
    """A field's values as they were typed, without the empty ones."""
    return [value for value in request.args.getlist(name) if value.strip()]


def without(name: str, value: object, **changes: Any) -> str:
    """As `amended`, with one value of a repeated field removed."""
    kept = [other for other in request.args.getlist(name) if other != str(value)]
    return amended(**{name: kept}, **changes)


def file_name(path: str) -> str:
    return printable(name_of(path))


def kind_of(name: str) -> str:
    """A family's kind. Any other share of a score is a kind of its own."""
    return families()[name].kind if name in families() else name


def by_kind(shares: dict[str, float]) -> dict[str, float]:
    totals: dict[str, float] = defaultdict(float)
    for name, share in shares.items():
        totals[kind_of(name)] += share
    return totals


def bar_lengths(shares: dict[str, float]) -> dict[str, float]:
    """The positive shares, shortened by the negative ones so that they add up to the score."""
    positive = {name: share for name, share in shares.items() if share > 0}
    total = max(sum(shares.values()), 0)
    return {name: total * share / sum(positive.values()) for name, share in positive.items()}


def sentence(message: str) -> Markup:
    """A message of the library's, with what it quotes in backticks set as code."""
    return Markup(re.sub("`([^`]+)`", r"<code>\1</code>", str(escape(printable(message)))))


def register(app: Flask) -> None:
    app.jinja_env.trim_blocks = app.jinja_env.lstrip_blocks = True
    app.jinja_env.globals["limits"] = limits
    app.add_template_filter(reasons.write, "reasons")
    app.add_template_filter(bar_lengths)
    for function in (
        amended,
        filtered_url,
        given,
        given_filters,
        without,
        picture_url,
        thumbnail_url,
        served.may_write,
    ):
        app.add_template_global(function)
    for filter_ in (printable, folder_of, file_name, kind_of, by_kind, sentence, counted):
        app.add_template_filter(filter_)
