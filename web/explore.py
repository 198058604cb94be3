"""The main page: browse the collection, or search it."""

from typing import Any

from flask import Blueprint, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from werkzeug.exceptions import BadRequest

from cbir._util.options import Option, whole
from cbir.errors import CbirError, UnknownPictureError
from cbir.search.colour_names import BASIC_COLOURS
from cbir.search.filters import FILTERS
from cbir.search.options import OPTIONS
from cbir.search.overview import Folder

from . import display, fields, items, limits, parameters, served
from .errors import explained
from .operations import operation

blueprint = Blueprint("explore", __name__)

TILES = 60
MARKS = ("good", "bad")
GONE = Option(whole(0), "How many marks were dropped with their pictures.", name="gone")


@blueprint.get("/")
def browse() -> ResponseReturnValue:
    return search()


@blueprint.get("/search")
def search() -> ResponseReturnValue:
    if fields.value(parameters.FRAGMENT):
        return render_template("fragments/tiles.html", marks=_marks(), **_tiles())
    status = served.status()
    if status is None:
        return render_template("welcome.html")
    if url := _without_vanished_marks():
        return redirect(url)
    region = fields.value(OPTIONS["region"])
    examples = [
        display.shown(named, region) for named in parameters.references()[: limits.EXAMPLES]
    ]
    page: dict[str, Any] = {
        "status": status,
        "examples": examples,
        "searching": parameters.is_search(),
        "filters": FILTERS,
        "filtered": [name for name in FILTERS if display.given(name)],
        "region": region,
        "weights": fields.value(OPTIONS["weights"]),
        "colours": fields.value(OPTIONS["colour"]),
        "basic_colours": list(BASIC_COLOURS),
        "marks": _marks(),
        "gone": fields.value(GONE),
    }
    try:
        page |= _tiles()
        display.refuse_past_the_end(page["tiles"])
        if file := items.searched_file():
            return render_template("explore.html", **page, file=file)
        return render_template("explore.html", **page, **({} if page["searching"] else _overview()))
    except (CbirError, BadRequest) as error:  # The controls stay, so the search can be corrected.
        message, code = explained(error)
        page["tiles"] = []
        return render_template(
            "explore.html", **page, error=message, suggested=_folders_meant()
        ), code


@blueprint.post("/search")
@operation(only_reads=True)
def upload() -> ResponseReturnValue:
    """Serves browsers that run no scripts."""
    keys = [served.current().uploads.add(file.read()) for file in request.files.getlist("image")]
    return redirect(url_for(".search", upload=keys), 303)


def _tiles() -> dict[str, Any]:
    k, offset = map(fields.value, parameters.paging(TILES))
    tiles: list[Any]
    if parameters.is_search():
        tiles = parameters.search(TILES)
        more = len(tiles) == k and offset + 2 * k <= limits.RESULTS
    elif file := items.searched_file():
        tiles = items.as_tiles(file, k, offset)
        more = offset + k < file.items
    else:
        tiles = served.collection().browse(k, offset, by_date=True, **parameters.filters())
        more = len(tiles) >= k
    return {
        "tiles": tiles,
        "more": display.amended(offset=offset + k) if more else None,
    }


def _overview() -> dict[str, Any]:
    """The timeline's links replace the dates, so it is counted without them."""
    shown, filters = parameters.overview(), parameters.filters()
    first, last = (str(filters[name] or "")[:4] for name in ("after", "before"))
    undated = parameters.overview(after=None, before=None) if first or last else shown
    years = undated.timeline()
    year = next(iter(years)) if len(years) == 1 else first if first == last else ""
    months = {m: count for m, count in undated.timeline(months=True).items() if m[:4] == year}
    trail, folders = shown.folder_trail(), shown.folders()
    if not trail and len(folders) == 1:  # One source alone would tell nothing.
        trail, folders = folders, parameters.overview(folder=folders[0].path).folders()
    return {
        "count": shown.pictures,
        "years": years,
        "year": year,
        "months": months,
        "trail": trail,
        "folders": folders,
    }


def _folders_meant() -> list[tuple[str, Folder]]:
    """For each folder that the collection lacks, the ones like it."""
    collection, found = served.collection(), []
    for typed in display.given("folder")[: limits.EXAMPLES]:
        try:
            collection.overview(folder=typed)
        except CbirError:
            found += [(typed, folder) for folder in collection.overview().folders_like(typed)]
    return found


def _marks() -> dict[str, list[fields.Reference]]:
    return {name: fields.value(OPTIONS[name]) for name in MARKS}


def _without_vanished_marks() -> str | None:
    """The search's URL without the marks on pictures that have been pruned, if there are any."""
    marks = _marks()
    if (count := sum(map(len, marks.values()))) > limits.MARKS:
        return None
    kept = {name: list(filter(_exists, marked)) for name, marked in marks.items()}
    gone = count - sum(map(len, kept.values()))
    return display.amended(**kept, gone=gone) if gone else None


def _exists(reference: fields.Reference) -> bool:
    try:
        return bool(display.shown(reference))
    except UnknownPictureError:
        return False
