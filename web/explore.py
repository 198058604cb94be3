"""The main page: browse the collection, or search it."""

from typing import Any

from flask import Blueprint, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from werkzeug.exceptions import BadRequest

from cbir.errors import CbirError

from . import asking, display, fields, limits, served
from .errors import explained

blueprint = Blueprint("explore", __name__)

TILES = 60


@blueprint.get("/")
def browse() -> ResponseReturnValue:
    return search()


@blueprint.get("/search")
def search() -> ResponseReturnValue:
    if fields.flag("fragment"):
        return render_template("fragments/tiles.html", **_tiles())
    status = served.status()
    if status is None:
        return render_template("welcome.html")
    examples = [display.shown(named) for named in asking.references()[: limits.EXAMPLES]]
    page: dict[str, Any] = {
        "status": status,
        "examples": examples,
        "searching": asking.is_search(),
        "filtered": [name for name in asking.FILTERS if fields.text(name)],
        "region": asking.region(),
        "weights": asking.weights(),
    }
    try:
        return render_template("explore.html", **page, **_tiles())
    except (CbirError, BadRequest) as error:  # The controls stay, so the question can be mended.
        message, code = explained(error)
        return render_template("explore.html", **page, error=message), code


@blueprint.post("/search")
def upload() -> ResponseReturnValue:
    """Serves browsers that run no scripts."""
    keys = [served.current().uploads.add(file.read()) for file in request.files.getlist("image")]
    return redirect(url_for(".search", upload=keys), 303)


def _tiles() -> dict[str, Any]:
    k, offset = fields.k(TILES), fields.offset()
    tiles: list[Any]
    if asking.is_search():
        tiles = asking.search(TILES)
        more = len(tiles) == k and offset + 2 * k <= limits.RESULTS
    else:
        tiles = served.collection().browse(k, offset, **asking.filters())
        more = len(tiles) >= k
    return {
        "tiles": tiles,
        "more": display.amended(offset=offset + k) if more else None,
        "marks": {name: asking.marks(name) for name in ("good", "bad")},
    }
